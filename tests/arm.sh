#!/usr/bin/env bash
# The ARM tests: the armhf build with its archive and its .deb, its unit tests on an emulated
# Cortex-A15, and the archive on two of Debian's armhf kernels. Downloads are kept in
# ${XDG_CACHE_HOME:-~/.cache}/tidld.
#
#   tests/arm.sh [unit|kernel]    both, unless one is named
set -euo pipefail
cd "$(dirname "$0")/.."

stage=${1:-all}
build=${TIDLD_ARM_BUILD:-build-armhf}
if [[ ! $stage =~ ^(all|unit|kernel)$ ]]; then
    echo "usage: tests/arm.sh [unit|kernel]" >&2
    exit 2
fi

cmake -B "$build" -G Ninja --toolchain deploy/cross/armhf.cmake --no-warn-unused-cli \
    --log-level=WARNING -DCMAKE_INSTALL_PREFIX=/usr -DTIDLD_TESTS=ON -DTIDLD_WERROR=ON

# together COMMAND COMMAND: runs both to their ends, and fails if either does.
together() {
    local status=0
    "$1" &
    "$2" || status=1
    wait $! && return $status
}

compile() {
    ninja -C "$build" --quiet
}

fetch() {
    deploy/bundle/libraries.sh >/dev/null
    [[ $stage == unit ]] || tests/kernel/fetch-kernel.sh >/dev/null
}

package() {
    TIDLD_ARM_BUILD=$build deploy/bundle.sh "$build/tidld-armhf.tar.gz"
    tests/check-archive.sh "$build/tidld-armhf.tar.gz"
    rm -f "$build"/tidld_*.deb
    (cd "$build" && cpack >/dev/null)
    tests/check-deb.sh "$build"/tidld_*.deb armhf qemu-arm -L "$(deploy/cross/sysroot.sh)"
}

unit_tests() {
    [[ $stage == kernel ]] ||
        TIDLD_TEST_PERCENT=20 ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
}

# Its report comes in one piece, between those of the unit tests.
kernel_test() {
    [[ $stage != unit ]] || return 0
    local report status=0
    report=$(TIDLD_BUILD=$build "${PYTHON:-python3}" -m pytest tests/kernel 2>&1) || status=1
    echo "$report"
    return $status
}

together fetch compile
package
together kernel_test unit_tests
