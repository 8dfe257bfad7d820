#!/usr/bin/env bash
# Prints the folder of a virtual environment with the tests' Python packages and those of any
# further requirements files; after --only, just theirs.
# It lives in the user's cache and is made when first needed.
set -euo pipefail
requirements=("$(dirname "$0")/requirements.txt" "$@")
[ "${1:-}" != --only ] || requirements=("${@:2}")
key=$(cat "${requirements[@]}" | sha256sum | cut -c1-12)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/tidld/python-$key
if [ ! -e "$folder/complete" ]; then
    echo "Installing Python packages into $folder" >&2
    /usr/bin/python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --no-compile "${requirements[@]/#/--requirement=}" >&2
    touch "$folder/complete"
fi
echo "$folder"
