#!/bin/sh
# Builds the firmware of both C66x DSPs, and checks each file against what Linux demands of it.
#
#     board/firmware/build.sh TOOLCHAIN OUTPUT [ADDRESS SIZE]
#
# TOOLCHAIN is what build-toolchain.sh installed. ADDRESS and SIZE, in hexadecimal with 0x, are
# those of a shared region that is not where board/memory_map.h has it.
set -eu

if [ $# -ne 2 ] && [ $# -ne 4 ]; then
    echo "usage: $0 TOOLCHAIN OUTPUT [ADDRESS SIZE]" >&2
    exit 2
fi
if [ ! -x "$1/bin/tic6x-elf-gcc" ]; then
    echo "there is no $1/bin/tic6x-elf-gcc; run: $(dirname "$0")/build-toolchain.sh $1" >&2
    exit 1
fi
PATH=$(cd "$1/bin" && pwd):$PATH
mkdir -p "$2"
output=$(cd "$2" && pwd)
region=${3:+-DSHARED_REGION_ADDRESS=$3 -DSHARED_REGION_SIZE=$4}
cd "$(dirname "$0")/../.."
version=$(sed -n 's/^project(tidld VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for header in errno stdio stdlib string strings; do
    echo '#include "board/firmware/c66x/libc.h"' >"$work/$header.h"
done

# GCC has no C66x target, and a C66x runs the C674x's code. Loops must not become calls of memcpy,
# which is itself one of them.
compile() {
    # shellcheck disable=SC2086 # $region is two options or none
    tic6x-elf-gcc -march=c674x -msdata=none -std=c11 -O2 -ffreestanding -ffp-contract=off \
        -fno-tree-loop-distribute-patterns -ffunction-sections -fdata-sections \
        -Wall -Wextra -Wno-missing-field-initializers -I. -I"$work" $region \
        -DTIDLD_VERSION="\"$version\"" "$@"
}

# The value of a macro of the memory map.
mapped() {
    echo "$1" | compile -E -P -include board/memory_map.h -x c - | tr -d '" \n'
}

# check FILE: class, machine, entry, table, and every segment inside the carveout.
check() {
    first=$(($(mapped IMAGE_ADDRESS)))
    end=$((first + $(mapped IMAGE_SIZE)))
    tic6x-elf-readelf -hSlW "$1" >"$work/headers"
    for wanted in 'Class: *ELF32' 'little endian' 'Machine:.*TMS320C6000' \
        'Entry point address: *0x[0-9a-f]*[048c]00$' "\.resource_table *PROGBITS *$(printf %x $first)"; do
        grep -q "$wanted" "$work/headers" || { echo "$1 lacks: $wanted" >&2; return 1; }
    done
    awk '$1 == "LOAD" { print $4, $6 }' "$work/headers" | while read -r address size; do
        if [ $((address)) -lt $first ] || [ $((address + size)) -gt $end ]; then
            echo "$1 has a segment at $address, outside the carveout" >&2
            exit 1
        fi
    done
}

for source in base/error.c base/pool.c engine/model/*.c engine/kernels/arithmetic.c \
    engine/kernels/reference/*.c engine/run/plan*.c board/firmware/*.c board/firmware/runtime/*.c \
    board/firmware/c66x/libc.c board/firmware/c66x/start.S; do
    compile -c "$source" -o "$work/$(echo "$source" | tr / -).o"
done
compile -E -P -x c board/firmware/c66x/link.ld -o "$work/link.ld"

for dsp in 1 2; do
    file=tidld-$(mapped DSP${dsp}_NAME).elf
    compile -DDSP=$dsp board/firmware/c66x/main.c board/firmware/c66x/platform.c "$work"/*.o \
        -nostdlib -T "$work/link.ld" -Wl,--gc-sections -Wl,--strip-debug -lgcc -o "$work/$file"
    check "$work/$file"
    # By rename: a core that is recovered while its file is missing stays offline until a reboot.
    cp "$work/$file" "$output/.$file"
    mv "$output/.$file" "$output/$file"
    tic6x-elf-size "$output/$file"
done
