#!/usr/bin/env bash
# Installs what is missing, builds, and shows tidld at work on a socket of its own.
#
#   deploy/demo.sh                       import, serve, classify, time and swap the demo networks
#   deploy/demo.sh MODEL [PARAM] PICTURE run your own: a package, a TI config, or net.bin param.bin
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
demo=$root/deploy/demo

if [ $# = 1 ] || [ $# -gt 3 ]; then
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
fi

build=${TIDLD_BUILD:-$root/build}
if [ -z "${TIDLD_BUILD:-}" ]; then
    "$root/deploy/install-deps.sh" build
    echo "Building in $build"
    [ -e "$build/CMakeCache.txt" ] || cmake -S "$root" -B "$build" -G Ninja >/dev/null
    cmake --build "$build" --parallel "$(nproc)" --target tidld_program tidlctl >/dev/null
fi
PATH=$build/bin:$PATH

work=$(mktemp -d)
daemon=
clean_up() {
    if [ -n "$daemon" ]; then
        kill "$daemon" 2>/dev/null || true
        wait "$daemon" || true
    fi
    rm -rf "$work"
}
trap clean_up EXIT

start_daemon() {
    export TIDLD_SERVER=ipc://$work/socket
    unset TIDLD_TOKEN
    tidld --store none --listen "$TIDLD_SERVER" 2>"$work/log" &
    daemon=$!
    until tidlctl info >/dev/null 2>&1; do
        kill -0 "$daemon" 2>/dev/null || {
            cat "$work/log" >&2
            exit 1
        }
        sleep 0.05
    done
}

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

import() {
    show tidlctl import "$1.onnx" -o "$work/$1" --preset unit --calibrate calibration --labels labels.txt
}

start_daemon
if [ $# -gt 0 ]; then
    show tidlctl load demo "${@:1:$#-1}"
    show tidlctl infer demo "${!#}"
    show tidlctl stats demo
    exit
fi

cd "$demo"
import residual
show tidlctl load clothes "$work/residual" --groups auto
show tidlctl infer clothes samples --top 2
show tidlctl stats clothes

echo
echo "Now the other network takes the name over, while the daemon keeps serving."
import depthwise
show tidlctl load clothes "$work/depthwise" --groups auto
show tidlctl infer clothes samples --top 1
show tidlctl list
