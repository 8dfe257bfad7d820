#!/usr/bin/env bash
# Counts the instructions that tidld and XNNPACK execute on an emulated Cortex-A15. Takes --help.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=deploy/cross/packages.sh
source deploy/cross/packages.sh

deploy/install-deps.sh build test arm
python_env=$(tests/python-env.sh)
xnnpack=$cache/xnnpack-armhf
if [[ ! -d $xnnpack ]]; then
    (
        lock_cache
        armhf_update
        armhf_download "$xnnpack.new" libxnnpack{0,-dev} libpthreadpool{0,-dev} libcpuinfo0
        for deb in "$xnnpack.new"/*.deb; do
            unpack_deb "$deb" "$xnnpack.new"
        done
        mv "$xnnpack.new" "$xnnpack"
    )
fi

cmake -S . -B build -G Ninja -DTIDLD_TESTS=ON >/dev/null
ninja -C build --quiet tidlctl count-instructions
cmake -B build-armhf -G Ninja --toolchain deploy/cross/armhf.cmake -DTIDLD_TESTS=ON \
    -DTIDLD_XNNPACK="$xnnpack" >/dev/null
ninja -C build-armhf --quiet tidld_program bench-layers bench-xnnpack
PYTHONPATH=tests/bench/peers:tests/system exec "$python_env/bin/python" tests/bench/a15/count.py "$@"
