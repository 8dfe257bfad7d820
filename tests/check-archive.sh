#!/usr/bin/env bash
# Checks that the armhf archive is whole, and that no file in it needs more than glibc 2.28.
#
#   tests/check-archive.sh FILE.tar.gz
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$1 fails this check${file:+ in $file}: $BASH_COMMAND" >&2' ERR
tar -C "$work" -xf "$1"
cd "$work/tidld-armhf"

for file in install firmware/tidld-4{08,10}00000.dsp.elf service/tidld.{service,conf,init} \
    files/{include/tidld.h,lib/libtidld.so,lib/pkgconfig/tidld.pc} \
    files/share/tidld/demo/{residual.onnx,package/net.bin,samples/sneaker.png}; do
    test -s "$file"
done

glibc='^(ld-linux-armhf\.so\.3|lib(c|m)\.so\.6|libpthread\.so\.0|libdl\.so\.2|lib(rt|util|anl)\.so\.1)$'
checked=()
while read -r file; do
    [[ $(readelf -h "$file" 2>/dev/null) =~ Machine:\ *ARM ]] || continue
    [[ -z $(readelf -d "$file" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | grep -Ev "$glibc" || true) ]]
    [[ $(readelf -d "$file") != *PATH* ]]
    newest=$(readelf -VW "$file" | grep -Eo 'Name: GLIBC_\S+' | sed 's/.*GLIBC_//' | sort -V | tail -n 1)
    [[ $(printf '%s\n' "$newest" 2.28 | sort -V | tail -n 1) == 2.28 ]]
    # A symbol without a version was found in no library of that glibc.
    [[ -z $(readelf --dyn-syms -W "$file" | awk '$5 == "GLOBAL" && $7 == "UND" && $8 !~ /@GLIBC_/') ]]
    checked+=("${file##*/} $newest")
done < <(find . -type f | sort)
file=
[[ ${#checked[@]} == 4 ]]
echo "${1##*/} is whole, and needs at most these releases of glibc: ${checked[*]}"
