/*
 * Convolution and Deconv2D on vectors.
 *
 * Vectors run along pixels, not channels. A weight then multiplies a whole tile of pixels, and a
 * zero weight costs nothing, whichever pattern the zeros have. Tensors stay planar, and each layer
 * stages its input, a band of rows at a time, in three steps:
 *
 *  1. A stride is taken apart: every phase of every input channel becomes a *plane* of its own,
 *     with its padding. Each tap is then a plane and a fixed distance within it.
 *  2. A plane's rows lie end to end, `pitch` apart, so a tile runs on from one row to the next.
 *     The few outputs computed in the padding are dropped afterwards.
 *  3. `lanes` planes are interleaved into a *bundle*, as the multiply instruction wants them. With
 *     too few planes, as in a depthwise layer, the lanes hold one plane at neighbouring taps.
 *
 * A *row* is one output channel's weights. A deconvolution is run as a convolution with a row for
 * each phase of each output channel, and the phases are interleaved on the way out.
 */
#pragma once

#include "engine/kernels/vector/drivers.h"

enum { MAX_BATCH_ROWS = 64 };

/* One axis of the convolution as it is run. */
struct conv_axis {
    int32_t in, out; /* sizes; `out` before pooling or upsampling */
    int32_t kernel, stride, dilation, origin;
    int32_t upsampling; /* a deconvolution's stride; 1 otherwise */
    int32_t phases;     /* tap i is in phase i % phases ... */
    int32_t halo;       /* ... at distance i * dilation / stride, which is at most this */
};

/* The positions of a phase's plane that lie inside the input, and the input position of the first.
 */
struct inside {
    int32_t first, end, source;
};

/* For the `count` positions from output position `from` on. */
struct inside axis_inside(const struct conv_axis *axis, int32_t phase, int32_t from, int32_t count);

struct conv_layout {
    struct conv_axis y, x;
    const struct tile_kernel *tile_kernel;
    /* Weights too wide for it are two digits, high << digit_shift + low; else this is 0. */
    int digit_shift;
    int32_t groups;
    int32_t channels, planes, bundles, rows; /* of a group */
    int32_t spread;                          /* lanes for each plane */
    bool in_place;                           /* the input's planes need no step 1 or 2 */
    int32_t pitch;
    int32_t planes_at_once;      /* padded together, before they are bundled */
    int32_t band_rows, bands;    /* a band is the output rows that are staged at once */
    int32_t bundle_stride;       /* in pixels */
    int32_t slab_bundles, slabs; /* a slab is the bundles whose tile fits the nearest cache */

    int32_t batch_rows, batches; /* a batch is the rows that go through a slab together */

    size_t plane_bytes, band_bytes;                /* scratch for one plane, and one row's output */
    size_t planes_at, band_at, tiles_at, store_at; /* in the scratch, after the bundles */
    size_t band_store_bytes; /* a band's accumulators, kept while the range is measured */
    uint64_t scratch_bytes;
};

/* False for the rare geometry that staging does not suit. */
bool conv_lay_out(const struct kernel_request *request, struct conv_layout *layout);

/* Sets the tile kernel and the digits, by the cycles that a sample of the weights predicts. */
void conv_choose_kernel(const struct kernel_request *request, struct conv_layout *layout);

/* The pixels from a band's first output to its last. */
static inline size_t band_pixels(const struct conv_layout *layout, int32_t rows)
{
    return (size_t)(rows - 1) * (size_t)layout->pitch + (size_t)layout->x.out;
}

struct packed_conv {
    struct conv_layout layout;
    /* For each batch of each group: by digit, slab and then row, the streams of micro.h. */
    const uint32_t **batches;
    uint32_t *corrections;   /* by group and row: what staging and the chunks' offsets added */
    const int32_t *valid[2]; /* for measuring: the outputs in a band, and in the last band */
};

bool conv_pack(const struct kernel_request *request, struct packed_conv *conv, struct error *err);

/* Rows of outputs of one group. */
struct band {
    int32_t group, first, rows;
};

/* Fills the bundles, at the start of the scratch. */
void conv_stage(const struct layer_call *call, const struct conv_layout *layout, struct band band);

/* Moves `count` rows' bytes from the scratch to the output: compacted, pooled or interleaved. */
void conv_emit(const struct layer_call *call, const struct conv_layout *layout, struct band band,
               int32_t first_row, int32_t count);
