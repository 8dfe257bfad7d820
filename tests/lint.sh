#!/usr/bin/env bash
# Formatting and static checks on the whole tree. Needs the finished build in build/, and the
# tools of tests/python-env.sh on the PATH; `tests/run.sh lint` sees to both.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() {
    find . \( -path './build*' -o -name .git \) -prune -o -type f \( "$@" \) -print | sort
}

sources -name '*.[ch]' | xargs clang-format --dry-run --Werror
sources -name '*.sh' -o -path ./.ci/run | xargs shellcheck --external-sources
ruff check --quiet .
ruff format --quiet --check .
sources -name '*.py' -not -path './tests/*' | xargs mypy --config-file .mypy.ini
python tests/check_includes.py
python tests/check_symbols.py build
python tests/tidy.py build
