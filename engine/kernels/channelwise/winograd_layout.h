/* How one layer is run. winograd.h explains the words. */
#pragma once

#include "engine/kernels/channelwise/blocks.h"
#include "engine/kernels/isa.h"

enum { MAX_PIECES = 4 }; /* along an axis */

struct winograd_axis {
    int32_t in, out; /* sizes; `out` before pooling */
    int32_t kernel, stride, dilation, origin;
    int32_t pieces, first_taps[MAX_PIECES]; /* a piece's taps are `stride` apart */
    int32_t patch, patches;                 /* outputs in each, and how many */
};

struct winograd_layout {
    const struct channelwise_loops *loops;
    struct winograd_axis y, x;
    int32_t sections, channels, outputs; /* these two of a section; the last may have fewer */
    int32_t planes, blocks;              /* of a section, rounded up */
    int32_t slab_planes;
    size_t block_bytes; /* of weights */
    double cost;        /* in the unit of the loops' costs */

    /* A worker's scratch, which begins with the places of its tiles. */
    size_t planes_at, staged_at, inputs_at, slab_at, sums_at, accumulators_at, bytes_at;
    size_t worker_bytes, starts_at, kept_at, part_kept_bytes;
    uint64_t scratch_bytes;
};

/* False if the layer's geometry does not suit. */
bool winograd_lay_out(const struct kernel_request *request, const struct channelwise_loops *loops,
                      struct winograd_layout *layout);

struct winograd_conv {
    struct winograd_layout layout;
    const uint8_t *weights;     /* by section and block */
    const int32_t *corrections; /* by output channel: what making the inputs signed took off */
};

void winograd_run(struct layer_call *call);

/* Along an axis, for so many outputs. */
static inline int32_t winograd_tiles(const struct winograd_axis *axis, int32_t outputs)
{
    int32_t cell = TILE * axis->dilation;
    return outputs / cell * axis->dilation + MIN(outputs % cell, axis->dilation);
}

static inline int32_t winograd_staged(const struct winograd_axis *axis, int32_t outputs)
{
    return ROUND_UP(outputs, TILE * axis->dilation) + (TAPS - 1) * axis->dilation;
}

/* A chunk's transformed inputs at one point. */
static inline size_t winograd_point_bytes(const struct winograd_layout *layout, int32_t tiles)
{
    return odd_line_bytes((size_t)(ROUND_UP(layout->planes, layout->loops->lanes) * tiles) *
                          sizeof(int16_t));
}

static inline struct block_channels winograd_block(const struct winograd_layout *layout,
                                                   int32_t all_outputs, int32_t index)
{
    int32_t section = index / layout->blocks,
            within = index % layout->blocks * layout->loops->lanes;
    int32_t first = section * layout->outputs + within;
    return (struct block_channels){
        first, MIN(MIN(layout->loops->lanes, layout->outputs - within), all_outputs - first)};
}
