#!/usr/bin/env bash
# The ARM tests: the armhf build, its unit tests on an emulated Cortex-A15, and the daemon on
# Debian's armhf kernel. Downloads are kept in ${XDG_CACHE_HOME:-~/.cache}/tidld.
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

cmake -B "$build" -G Ninja --toolchain deploy/cross/armhf.cmake --log-level=WARNING \
    -DCMAKE_INSTALL_PREFIX=/usr -DTIDLD_TESTS=ON -DTIDLD_WERROR=ON

# The kernel is mostly a download, so it is fetched while the compiler works.
[[ $stage == unit ]] || tests/kernel/fetch-kernel.sh >/dev/null &
fetching=$!
built=0
ninja -C "$build" || built=$?
wait "$fetching"
((built == 0))

if [[ $stage != kernel ]]; then
    ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
fi
if [[ $stage != unit ]]; then
    TIDLD_BUILD=$build "${PYTHON:-python3}" -m pytest tests/kernel
fi
