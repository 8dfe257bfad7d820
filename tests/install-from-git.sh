#!/usr/bin/env bash
# Clones, builds and installs outside the checkout, then runs the demo with what was installed.
# It takes a whole build, so tests/run.sh leaves it out.
#
#   tests/install-from-git.sh [URL]    by default, this repository's last commit
set -euo pipefail
url=${1:-file://$(cd "$(dirname "$0")/.." && pwd)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet --depth 1 "$url" source
cmake -S source -B build -G Ninja >/dev/null
ninja -C build --quiet
cmake --install build --prefix "$work/prefix" >/dev/null
rm -rf build
TIDLD_BUILD=$work/prefix source/deploy/demo.sh
echo "Built, installed and ran $url"
