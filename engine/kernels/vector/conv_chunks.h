/* Cutting a stream's entries into chunks. */
#pragma once

#include "base/buffer.h"
#include "engine/kernels/micro/micro.h"

struct chunker {
    const struct microkernels *micro;
    const struct tile_kernel *kernel;
    struct buffer entries; /* of the stream in hand, in any order; at least one word each */
    struct buffer sorted;
    struct buffer streams;
};

/*
 * Moves the entries to the end of `streams`, as one stream. Returns the sum of the tags
 * that 16-bit sums start at.
 */
uint32_t chunker_finish_stream(struct chunker *chunker);

void chunker_free(struct chunker *chunker);
