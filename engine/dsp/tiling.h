/*
 * How the C66x firmware cuts a convolution up to fit its memories. board/firmware/kernels runs what
 * is chosen here, and placement prices it.
 *
 * A *row* is one output channel's weights, or one phase of them. From the outside in:
 *
 *   band    rows of the picture, staged as planes in L2, or in L1 if they fit
 *   batch   rows whose bytes for the band wait in L2, and then go to the output together
 *   block   a run of the band's pixels
 *   slab    the taps whose pixels for the block fit L1
 *   piece   the rows and pixels of one call of a kernel, whose accumulators fit L1
 */
#pragma once

#include "engine/dsp/cycles.h"
#include "engine/dsp/planes.h"

enum {
    DSP_L1_BYTES = 24 << 10,
    DSP_L2_BYTES = 224 << 10,
    DSP_PIECE = 1024,                /* accumulators, at the start of L1 */
    DSP_SPARE_BYTES = 2 * DSP_PIECE, /* next: a strip of weights, a table or a shortened piece */
    DSP_PIXEL_BYTES = DSP_L1_BYTES - 4 * DSP_PIECE - DSP_SPARE_BYTES, /* the rest */

    /* What a plan's packed weights aim to stay within, and what all of it must. Other layers take
     * the dense kernel, which packs nothing. */
    DSP_PACKED_BYTES = 3 << 20,
    DSP_PLAN_BYTES = 9 << 19,

    DSP_STRIP_ROWS = 4,     /* in a piece of the dense kernel */
    DSP_SPARSE_TILE = 64,   /* pixels in a piece of the sparse kernel */
    DSP_ENTRY_WEIGHT = 127, /* a larger weight takes several of its entries */
    DSP_CHUNK_WEIGHT = 257, /* the sum of |weights| up to which its sums fit 16 bits */
};

enum dsp_method { DSP_DENSE, DSP_SPARSE, DSP_PAIRS };

/* A layer's weights, as far as the choice depends on them. */
struct dsp_weights {
    float density;   /* the share that is not 0 */
    float magnitude; /* the mean of those */
    float entries;   /* of the sparse kernel, for each of those */
};

/* From a sample. Without parameters, no weight is taken to be 0. */
struct dsp_weights dsp_weights_of(const struct layer *layer);

struct dsp_tiling {
    struct dsp_planes planes;
    enum dsp_method method;
    int32_t rows, taps; /* of a group, and of a row */
    /* A deconvolution's weights are split by phase at load, or else for each strip as it is used.
     */
    bool splits_strips;

    int32_t band_rows, plane_bytes;
    bool resident; /* the band is staged in L1 */
    /* Blocks start anew in each row of the picture, where running on would waste more. */
    bool by_line;
    int32_t out_pitch, out_bytes; /* of one row's bytes for a band */
    int32_t batch_rows, block_pixels;
    int32_t slab_taps, slabs;
    int32_t piece_rows, piece_pixels;
    /* For the sparse kernel, each plane of a slab is copied to L1 as this many runs. */
    int32_t runs, run_bytes;

    /* In L2, after the band: a batch's bytes, and a block's accumulators between slabs. */
    int32_t out_at, carry_at, work_bytes; /* more than L2 has go to the arena instead */

    /* Bytes for the accumulators while the range is measured; with 0 they are computed twice. */
    uint32_t kept_bytes;
    struct dsp_work work;
};

struct dsp_tiling_options {
    struct dsp_weights weights;
    bool measures;
    size_t packed_limit; /* bytes that the layer's packed weights may take */
};

/* The tiling with the fewest estimated cycles. False if the layer is left to the reference. */
bool dsp_tiling_choose(const struct net *net, const struct layer *layer,
                       struct dsp_tiling_options options, struct dsp_tiling *tiling);

/* What the kernel's count of pixels is a multiple of. */
static inline int32_t dsp_pixel_unit(const struct dsp_tiling *tiling)
{
    return tiling->method == DSP_SPARSE ? DSP_SPARSE_TILE : 8;
}

/* Rows for each output channel. */
static inline int32_t dsp_output_phases(const struct dsp_planes *planes)
{
    return planes->y.upsampling * planes->x.upsampling;
}

/* A band of so many rows is computed as `count` lines of `pixels`. */
struct dsp_lines {
    int32_t count, pixels;
};

static inline struct dsp_lines dsp_band_lines(const struct dsp_tiling *tiling, int32_t rows)
{
    int32_t mask = dsp_pixel_unit(tiling) - 1;
    int32_t pixels = dsp_run_pixels(&tiling->planes, tiling->by_line ? 1 : rows);
    return (struct dsp_lines){tiling->by_line ? rows : 1, (pixels + mask) & ~mask};
}

/* Counts the work of a tiling that is complete but for that. */
void dsp_tiling_count(const struct net *net, const struct layer *layer,
                      struct dsp_tiling_options options, struct dsp_tiling *tiling);

/* Adds the staging of all bands. */
void dsp_count_staging(const struct dsp_planes *planes, int32_t band_rows, struct dsp_work *work);
