#!/usr/bin/env bash
# Checks a package without installing it, and runs its programs.
#
#   tests/check-deb.sh FILE ARCHITECTURE [EMULATOR...]
set -euo pipefail
deb=$1 architecture=$2
shift 2
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
trap 'echo "$deb fails this check: $BASH_COMMAND" >&2' ERR
dpkg-deb --raw-extract "$deb" "$root"

[[ $(dpkg-deb --field "$deb" Architecture) == "$architecture" ]]
depends=$(dpkg-deb --field "$deb" Depends)
for library in libc6 libuv1 libnanomsg5 libjpeg62-turbo; do
    [[ ", $depends" =~ ", $library"[\ ,] ]]
done

unit=$root/usr/lib/systemd/system/tidld.service
grep -qx "ExecStart=/usr/bin/tidld --config $(<"$root/DEBIAN/conffiles")" "$unit"
test -s "$root/etc/tidld/tidld.conf"
test -s "$root/usr/share/doc/tidld/copyright"
test -s "$root/usr/share/man/man8/tidld.8.gz"
test -x "$root/usr/bin/tidld-ti-worker"
test -s "$root/usr/share/tidld/demo/residual.onnx"
[[ $architecture != armhf ]] || test -s "$root/usr/lib/firmware/tidld-40800000.dsp.elf"
for program in tidld tidlctl tidld-emu; do
    [[ $("$@" "$root/usr/bin/$program" --version) == "$program $(dpkg-deb --field "$deb" Version)" ]]
done
echo "$(basename "$deb") is sound"
