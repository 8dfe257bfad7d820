#!/usr/bin/env bash
# Prints the line coverage of each folder, from the unit tests and the system tests that are not
# heavy. Arguments go to pytest. It builds in build-coverage/, and needs what tests/run.sh installs.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$(tests/python-env.sh)/bin:$PATH
build=$PWD/build-coverage
jobs=$(nproc)

cmake -S . -B "$build" -G Ninja -DTIDLD_TESTS=ON -DCMAKE_BUILD_TYPE=Coverage \
    -DCMAKE_C_FLAGS_COVERAGE="-Og --coverage" >/dev/null
ninja -C "$build" --quiet
find "$build" -name '*.gcda' -delete

status=0
ctest --test-dir "$build" --parallel "$jobs" | tail -n 12 || status=1
TIDLD_BUILD=$build pytest tests/system -q --tb=line -n "$((jobs + 1))" -m 'not heavy' "$@" || status=1
find "$build" -name '*.gcno' -print0 | xargs -0 gcov --json-format --stdout 2>/dev/null |
    python tests/coverage_table.py "$build"
exit "$status"
