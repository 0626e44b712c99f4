#!/bin/sh
# install.sh puts the program in this file's place. Where install scripts are off, this becomes the program.
hermes_shim_package=$(dirname "$(dirname "$(readlink -f "$0")")")
hermes_shim_program=$(sh "$hermes_shim_package/locate.sh" "$hermes_shim_package") || exit 125
exec "$hermes_shim_program" "$@"
