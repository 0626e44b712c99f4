#!/bin/sh
# locate.sh FOLDER: prints the path of the program for this machine, searching upwards as Node would.
case $(uname -m) in
x86_64) package=@hermes-shim/linux-x64 ;;
aarch64) package=@hermes-shim/linux-arm64 ;;
*) echo "hermes-shim: it runs on x86-64 and AArch64, and this machine is $(uname -m)." >&2 && exit 1 ;;
esac
folder=$1
while :; do
    program=$folder/node_modules/$package/bin/hermes-shim
    [ ! -x "$program" ] || exec printf '%s\n' "$program"
    [ -n "$folder" ] || break
    folder=${folder%/*}
done
echo "hermes-shim: the package $package, which holds the program, is missing. It needs Linux with glibc." \
    "Install it too, or install hermes-shim again with its optional dependencies." >&2
exit 1
