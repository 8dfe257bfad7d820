#!/bin/sh
# Writes a man page for each program and each command of tidlctl, from their --help.
#
#   man-pages.sh FOLDER VERSION BIN_FOLDER [EMULATOR...]
set -eu
here=$(dirname "$0")
folder=$1 version=$2 bin=$3
shift 3

# page NAME SECTION SUMMARY SEE_ALSO HELP
page() {
    printf '%s\n' "$5" | awk -f "$here/help-to-man.awk" -v name="$1" -v section="$2" \
        -v summary="$3" -v see_also="$4" -v version="$version" >"$folder/man$2/$1.$2"
}

rm -rf "$folder/man1" "$folder/man8"
mkdir -p "$folder/man1" "$folder/man8"

help=$("$@" "$bin/tidld" --help)
page tidld 8 "inference daemon for TI's TDA2 and AM57x" "tidlctl(1) tidld-emu(1)" "$help"
help=$("$@" "$bin/tidld-emu" --help)
page tidld-emu 1 "emulate a board's remote cores for tidld" "tidld(8)" "$help"

overview=$("$@" "$bin/tidlctl" --help)
pages=
while read -r command summary; do
    help=$("$@" "$bin/tidlctl" "$command" --help)
    page "tidlctl-$command" 1 "$summary" "tidlctl(1) tidld(8)" "$help"
    pages="$pages tidlctl-$command(1)"
done <<END
$(printf '%s\n' "$overview" | grep '^  [a-z]')
END
page tidlctl 1 "load, run and inspect the models of tidld" "tidld(8)$pages" "$overview"
