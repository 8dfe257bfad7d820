/*
 * A walk over msgpack that allocates nothing and can stop at any byte. It finds where a value ends
 * on a stream, and refuses what would make a decoder spend too much: msgpack-c allocates for
 * whatever count five bytes claim.
 */
#pragma once

#include "base/error.h"

enum { SCAN_MAX_DEPTH = 24 }; /* of arrays and maps; msgpack-c stops at 32 */

struct scan_limits {
    size_t bytes;
    uint32_t values;           /* keys included; each takes 24 bytes once decoded */
    const char *values_option; /* what raises that, for the error; may be NULL */
};

/* A zeroed one is at the start of a value. */
struct scan {
    uint64_t end;    /* bytes known to belong to the value, which may not all have arrived */
    uint64_t values; /* seen or announced, less the outermost */
    int depth;
    uint64_t left[SCAN_MAX_DEPTH]; /* values to come in each open array or map */
};

enum scan_state {
    SCAN_DONE,     /* the value is the first `end` bytes */
    SCAN_MORE,     /* call again with the same bytes and more */
    SCAN_TOO_LONG, /* past limits.bytes: ERR_TOO_LARGE */
    SCAN_TOO_MANY, /* past limits.values or SCAN_MAX_DEPTH: ERR_TOO_LARGE */
    SCAN_INVALID,  /* not msgpack: ERR_INVALID_ARGUMENT */
};

enum scan_state scan_value(struct scan *scan, struct bytes input, struct scan_limits limits,
                           struct error *err);

/*
 * Walks on through bytes that are not kept: `input` starts `offset` bytes into the value, at or
 * before `end`. A header cut short is read again, so keep the bytes from `end` on.
 */
enum scan_state scan_value_from(struct scan *scan, struct bytes input, uint64_t offset,
                                struct scan_limits limits, struct error *err);
