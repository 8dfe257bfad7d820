/* What becomes of a block's accumulators, in one pass or in two. */
#pragma once

#include "engine/kernels/channelwise/loops.h"
#include "engine/kernels/vector/drivers.h"
#include "engine/kernels/vector/parts.h"

/* Lines of the cache that are an odd number apart do not meet in the same sets. */
static inline size_t odd_line_bytes(size_t bytes)
{
    return (DIVIDE_UP(bytes, LINE) | 1) * LINE;
}

/* Returns where the next `bytes` of scratch begin. */
static inline size_t scratch_reserve(uint64_t *used, uint64_t bytes)
{
    uint64_t at = *used;
    *used += ROUND_UP(bytes, LINE);
    return (size_t)at;
}

/* A block's channels in the output tensor. Those in the first `skipped` lanes are another's. */
struct block_channels {
    int32_t first, count, skipped;
};

/* A rectangle of outputs. */
struct patch {
    int32_t top, left;
    struct shape shape;
};

struct block_worker {
    const struct layer_call *call;
    const struct channelwise_loops *loops;
    uint8_t *scratch;
    bool multiplies, narrows; /* a run that measures does these in two passes */
    struct narrower narrower;
    struct range seen;
    int32_t staged; /* what the scratch holds, in the kernel's own terms; at first -1 */
};

/* Runs a layer's parts. Their context is an array of workers, with `worker_bytes` of scratch each.
 */
void blocks_run(struct layer_call *call, const struct channelwise_loops *loops, size_t worker_bytes,
                int32_t parts, part_fn *run_part);

/* It may write as far as a multiple of BLOCK accumulators. */
void blocks_measure(struct block_worker *worker, int32_t *accumulators, size_t pixels);

/* Writes the outputs. `planes` is scratch of odd_line_bytes(pixels) for each lane. */
void blocks_emit(const struct block_worker *worker, const int32_t *accumulators, struct patch patch,
                 struct block_channels block, uint8_t *planes);
