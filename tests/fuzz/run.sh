#!/usr/bin/env bash
# usage: tests/fuzz/run.sh [SECONDS] [TARGET...]
# Installs what is missing, builds with clang, and fuzzes the targets side by side: all of them,
# each for 600 seconds of processor time, unless told otherwise. Corpora stay in build-fuzz/, and a
# later run goes on from them. Exits with 1 if a target found something.
set -euo pipefail
cd "$(dirname "$0")/../.."
build='build-fuzz'
program=$build/tests/bin/fuzz

seconds=600
if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
fi
mapfile -t all < <(basename -s .c tests/fuzz/targets/*.c)
[ $# -gt 0 ] || set -- "${all[@]}"
for target in "$@"; do
    [ -f "tests/fuzz/targets/$target.c" ] || {
        sed -n '2,/^set /s/^# \?//p' "$0"
        echo "The targets are: ${all[*]}"
        exit 2
    } >&2
done

# libFuzzer's own limit is on wall time, of which a target that shares its core gets little.
stop_when_spent() {
    local allowed=$((seconds * $(getconf CLK_TCK))) stat
    while sleep 1 && read -ra stat 2>/dev/null <"/proc/$1/stat"; do
        ((stat[13] + stat[14] < allowed)) || kill -USR1 "$1" 2>/dev/null || true
    done
}

fuzz() {
    local folder=$build/runs/$1 kept=() fuzzer
    mkdir -p "$folder/corpus"
    [ ! -d "tests/fuzz/regressions/$1" ] || kept=("tests/fuzz/regressions/$1")
    TIMEFORMAT='seconds %0R %0U %0S'
    { time {
        # The targets' own log lines are dropped; libFuzzer and the sanitizers still report.
        "$program" --target="$1" --seeds="$folder/corpus" "$folder/corpus" "${kept[@]}" \
            -timeout=30 -malloc_limit_mb=128 -rss_limit_mb=1024 -max_len=8192 -print_funcs=0 \
            -print_final_stats=1 -close_fd_mask=3 -artifact_prefix="$folder/" &
        fuzzer=$!
        stop_when_spent $fuzzer &
        wait $fuzzer
    }; } >"$folder/log" 2>&1
}

summarise() {
    awk -v target="$1" -v outcome="$2" '
        / cov: / { for (i = 1; i < NF; i++) if ($i == "cov:") edges = $(i + 1) }
        /^stat::number_of_executed_units/ { runs = $2 }
        /^seconds / { wall = $2; cpu = $3 + $4 }
        /Test unit written to/ { input = $NF }
        END { printf "%-11s %7d %7d %11d %7d  %s %s\n", target, wall, cpu, runs, edges, outcome, input }
    ' "$build/runs/$1/log"
}

deploy/install-deps.sh build fuzz
cmake -S . -B $build -G Ninja -DCMAKE_C_COMPILER=clang -DTIDLD_TESTS=ON \
    -DTIDLD_SANITIZE=address,undefined,fuzzer-no-link >/dev/null
ninja -C $build --quiet fuzz

export ASAN_OPTIONS=${ASAN_OPTIONS:-quarantine_size_mb=32:malloc_context_size=8}
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
declare -A jobs
for target in "$@"; do
    fuzz "$target" &
    jobs[$target]=$!
done

echo "Fuzzing each for $seconds s of processor time; the logs are $build/runs/TARGET/log"
printf '%-11s %7s %7s %11s %7s\n' target 'wall s' 'CPU s' executions edges
status=0
for target in "$@"; do
    if wait "${jobs[$target]}"; then
        summarise "$target" ok
    else
        summarise "$target" FAILED
        status=1
    fi
done
[ $status = 0 ] || echo "To see a failure again: $program --target=TARGET FILE"
exit $status
