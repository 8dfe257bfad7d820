/* The streams of a kernel with four lanes, whose chunks all have one length. */
#pragma once

#include "base/buffer.h"

/* Appends the entries to `streams`, as one stream. Returns the sum of its chunks' tags. */
uint32_t quad_stream_write(const struct buffer *entries, int32_t chunk_limit,
                           struct buffer *streams);
