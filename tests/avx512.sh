#!/usr/bin/env bash
# Runs the release build's AVX-512 machine code on a processor that Bochs emulates, and compares
# its results with those of the reference kernels. Installs what is missing.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${TIDLD_BUILD:-build}
deploy/install-deps.sh build avx512
cmake -B "$build" -G Ninja -DTIDLD_TESTS=ON >/dev/null
ninja -C "$build" --quiet write-cases check-cases

program=$build/tests/bin/check-cases
sources=$PWD/tests/avx512
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# emulate CPU PROGRAM: prints what the program prints, given the cases, and what Bochs says.
emulate() (
    cat "$2" "$work/cases" >"$work/disk"
    cd "$work"
    # Whole cylinders for Bochs, and room for the ROM to read ahead.
    truncate --size=+128K disk
    truncate --size=%504K disk
    # Debian's Bochs starts in its debugger.
    printf 'continue\nquit\n' >commands
    TERM=dumb timeout --foreground --verbose --signal=KILL 1200 bochs -f "$sources/bochsrc" \
        -rc commands "cpu: model=$1, reset_on_triple_fault=0" </dev/null 2>&1
)

# expect WORDS CPU PROGRAM. Bochs's exit status is the same however the program ends.
expect() {
    local output
    output=$(emulate "$2" "$3") || true
    if [[ $output != *"$1"* ]]; then
        grep -v '^0*i\[' <<<"$output" >&2
        echo "FAILED: expected \"$1\" from ${3##*/} on $2" >&2
        exit 1
    fi
    grep '^check-cases: ' <<<"$output"
}

# Writes the program with the opcode of vpdpwssd in every 512-bit vpdpbusd.
plant_fault() {
    local offset
    cp "$program" "$1"
    objdump --disassemble --prefix-addresses --file-offsets "$program" |
        sed -n 's/.*File Offset: \(0x[0-9a-f]*\)) vpdpbusd .*zmm.*/\1/p' |
        while read -r offset; do
            printf '\x52' | dd of="$1" bs=1 seek=$((offset + 4)) conv=notrunc status=none
        done
}

cc -nostdlib -static -DINPUT_OFFSET="$(stat --format=%s "$program")" "$sources/rom.S" \
    -Wl,--oformat=binary,-Ttext=0xf0000,--build-id=none -o "$work/rom"
"$build/tests/bin/write-cases" "$work/cases"

echo "On Ice Lake, every tensor must equal the reference's:"
expect "exit status 0" corei7_icelake_u "$program"

echo "With another instruction in place of vpdpbusd, one must differ:"
plant_fault "$work/faulty"
expect "differs from the reference" corei7_icelake_u "$work/faulty"

echo "On Skylake-X, which has AVX-512 without VNNI, the engine must pick AVX2:"
expect "picked avx2" corei7_skylake_x "$program"
echo "AVX-512 passed"
