/* Walking a JPEG's markers without decoding it. */
#pragma once

#include "base/util.h"

enum { JPEG_START = 0xd8, JPEG_END = 0xd9, JPEG_SCAN = 0xda };

struct jpeg_segment {
    int marker;
    struct bytes body; /* after the length; empty for a marker that has none */
};

/* Finds the next marker from `*at` on, passing over coded data. False if the bytes end first. */
bool jpeg_next_segment(struct bytes data, size_t *at, struct jpeg_segment *segment);
