#!/bin/sh
# Puts the program in its launcher's place, so that nothing stands between the caller and the program.
set -eu
# pnpm and Yarn may have wrapped the launcher in a script that gives it to the shell.
case ${npm_config_user_agent:-} in pnpm/* | yarn/*) exit ;; esac
program=$(sh locate.sh "$(pwd -P)")
ln -f "$program" bin/hermes-shim.new 2>/dev/null || cp "$program" bin/hermes-shim.new
mv -f bin/hermes-shim.new bin/hermes-shim
# A rename does nothing if both names are already one file.
rm -f bin/hermes-shim.new
