#!/bin/sh
# Links a program for c66x-run with the firmware's code, which must have been built.
#
#     tests/c66x/link.sh PROGRAM.elf SOURCE... [GCC's options]
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=${TIDLD_BUILD:-$root/build}/firmware/work
program=$1
shift
exec "$("$root/board/firmware/toolchain.sh")/bin/tic6x-elf-gcc" -march=c674x -msdata=none -O2 \
    -ffreestanding -ffp-contract=off -fno-reciprocal-math -I"$root" -I"$work/include" "$@" \
    "$root/tests/c66x/runtime/runtime.c" -nostdlib -T "$work/link.ld" -Wl,--gc-sections \
    "$work/libfirmware.a" -lgcc -o "$program"
