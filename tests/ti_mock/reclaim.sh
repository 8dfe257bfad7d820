#!/bin/sh
# Stands in for `ti-mct-heap-check -c`: frees the mock's CMEM of each process that it cannot
# signal, as TI's tool does.
[ "$*" = -c ] || exit 2
for account in "$TI_MOCK_DIR"/cmem-*; do
    kill -0 "${account##*-}" 2>/dev/null || rm -f "$account"
done
