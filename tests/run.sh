#!/usr/bin/env bash
# Installs what is missing, builds, and runs the stages named, or `all` of them:
#   quick      the default: unit tests, and the system tests that are not heavy
#   release    unit and system tests on the optimised build
#   firmware   the C66x simulator against GCC and binutils, and the real firmware on it
#   lint       formatting and static checks
#   sanitize   the tests under AddressSanitizer and UBSan
#   threads    the concurrent tests under ThreadSanitizer
#   arm        the armhf build under qemu-arm, and on a real kernel under qemu-system-arm
set -euo pipefail
cd "$(dirname "$0")/.."
jobs=$(nproc)

build() {
    cmake -S . -B "$1" -G Ninja -DTIDLD_TESTS=ON -DTIDLD_WERROR=ON -DTIDLD_SANITIZE="${2:-}" >/dev/null
    ninja -C "$1" --quiet "${@:3}"
}

unit_tests() {
    ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}" |
        grep -v '^ *Start '
    # ctest counts programs; cmocka's own lines tell of the tests within them that were skipped.
    grep -E '^\[  SKIPPED \]' "$1/Testing/Temporary/LastTest.log" | awk '!seen[$0]++' || true
}

system_tests() {
    TIDLD_BUILD=$1 pytest tests/system -q -rs -n "$((jobs + 1))" "${@:2}"
}

stage_quick() {
    build build
    unit_tests build
    system_tests build -m 'not heavy'
}

stage_release() {
    build build
    unit_tests build
    system_tests build
}

stage_firmware() {
    deploy/install-deps.sh firmware
    build build "" all firmware
    TIDLD_BUILD=build pytest tests/c66x -q -rs -n "$jobs"
}

stage_lint() {
    deploy/install-deps.sh lint arm
    build build
    tests/lint.sh
}

stage_sanitize() {
    build build-asan address,undefined
    unit_tests build-asan
    system_tests build-asan -m 'not heavy'
}

stage_threads() {
    build build-tsan thread
    unit_tests build-tsan -R scheduler
    system_tests build-tsan -m 'concurrent and not heavy'
}

stage_arm() {
    deploy/install-deps.sh arm
    tests/arm.sh
}

[ $# -gt 0 ] || set -- quick
[ "$*" != all ] || set -- release firmware lint sanitize threads arm
for stage in "$@"; do
    declare -F "stage_$stage" >/dev/null || {
        sed -n '2,/^set /s/^# \?//p' "$0" >&2
        exit 2
    }
done

deploy/install-deps.sh build test
PATH=$(tests/python-env.sh)/bin:$PATH
for stage in "$@"; do
    echo "== $stage"
    started=$SECONDS
    "stage_$stage"
    echo "== $stage passed in $((SECONDS - started)) s"
done
