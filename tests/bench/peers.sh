#!/usr/bin/env bash
# Installs ONNX Runtime and OpenVINO, builds tidld, and races the three. Takes --help.
set -euo pipefail
cd "$(dirname "$0")/../.."
deploy/install-deps.sh build test
python_env=$(tests/python-env.sh tests/bench/peers/requirements.txt)
cmake -S . -B build -G Ninja -DTIDLD_TESTS=ON >/dev/null
ninja -C build --quiet tidld_program tidlctl bench-layers bench-describe bench-peak
exec "$python_env/bin/python" tests/bench/peers/compare.py "$@"
