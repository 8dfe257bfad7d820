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
 * On a small map those outputs would be many. There the x axis is *unfolded*: each of its taps is a
 * phase, with a plane that is exactly as wide as the output. conv_gather.c stages such layers.
 *
 * A *row* is one output channel's weights. A deconvolution is run as a convolution with a row for
 * each phase of each output channel, and the phases are interleaved on the way out.
 *
 * conv_prepare.c leads to all that happens at load, and conv_run.c to all that happens in a frame.
 */
#pragma once

#include "engine/kernels/conv_axis.h"
#include "engine/kernels/vector/drivers.h"
#include "engine/kernels/vector/parts.h"

enum {
    MAX_BATCH_ROWS = 64,
    MAX_PANEL_SLOTS = 128,
    MAX_POSITION = UINT16_MAX, /* in an entry */
};

enum plane_order {
    PLANES_BY_PHASE,
    PLANES_BY_CHANNEL,
    /* Three channels in four phases. The last phase has the fewest taps, and fills the bundles up.
     */
    PLANES_OF_A_STEM,
};

struct conv_layout {
    struct conv_axis y, x;
    const struct tile_kernel *tile_kernel;
    int32_t tile_blocks; /* at most */
    /* Weights too wide for it are two digits, high << digit_shift + low; else this is 0. */
    int digit_shift;
    int32_t groups, lanes;
    int32_t channels, planes, bundles, rows; /* of a group */
    enum plane_order order;
    int32_t spread; /* lanes for each plane; see step 3 */
    bool in_place;  /* the input's planes need no step 1 or 2 */
    bool direct;    /* the output needs no dropping, pooling or interleaving */
    uint8_t flip;   /* turns an input element into a staged byte */
    int32_t pitch;
    int32_t planes_at_once;      /* padded together, before they are bundled */
    int32_t band_rows, bands;    /* a band is the output rows that are staged at once */
    int32_t bundle_stride;       /* in pixels */
    int32_t slab_bundles, slabs; /* a slab is the bundles whose tile fits the nearest cache */

    int32_t batch_rows, batches; /* a batch is the rows that go through a slab together */

    size_t plane_bytes, band_bytes; /* scratch for one plane, and one row's output */
    size_t planes_at, band_at, starts_at, panel_at, tiles_at, store_at; /* in the scratch */
    size_t worker_bytes;     /* each has its own of all before the store */
    size_t band_store_bytes; /* a band's accumulators, kept while the range is measured */
    uint64_t scratch_bytes;
    double cycles; /* predicted for the whole layer */
};

static inline int32_t plane_index(const struct conv_layout *layout, int32_t phase, int32_t channel)
{
    if (layout->order == PLANES_OF_A_STEM)
        return phase == 3 ? 4 * channel + 3 : 4 * phase + channel;
    return layout->order == PLANES_BY_PHASE ? phase * layout->channels + channel
                                            : channel * layout->y.phases * layout->x.phases + phase;
}

/* Rows for each output channel. */
static inline int32_t output_phases(const struct conv_layout *layout)
{
    return layout->y.upsampling * layout->x.upsampling;
}

/* A batch holds whole entries, and all the phases of its output channels. */
static inline int32_t batch_unit(const struct conv_layout *layout, const struct tile_kernel *kernel)
{
    int32_t unit = output_phases(layout);
    while (unit % kernel->rows)
        unit *= 2;
    return unit;
}

/* A slot is a place where an entry can be: a bundle, and a distance within it that a tap is at. */
static inline int32_t slot_columns(const struct conv_layout *layout)
{
    return distance_rank(&layout->x, layout->x.kernel - 1) / layout->spread + 1;
}

static inline int32_t bundle_slots(const struct conv_layout *layout)
{
    return (distance_rank(&layout->y, layout->y.kernel - 1) + 1) * slot_columns(layout);
}

/* The fewest channels whose planes fill whole bundles, or all of a group's. */
static inline int32_t gather_unit(const struct conv_layout *layout, int lanes)
{
    return layout->channels % lanes ? layout->channels : lanes;
}

static inline bool conv_is_depthwise(const struct net *net, const struct layer *layer)
{
    return layer->channel_groups == layer_input(net, layer, 0)->shape.c &&
           layer->channel_groups == layer_output(net, layer, 0)->shape.c;
}

/* A layer's axes. False for the rare geometry that staging does not suit. */
bool conv_stageable_axes(const struct kernel_request *request, struct conv_axis *y,
                         struct conv_axis *x);

/* A layout as far as its pitch. */
struct conv_layout conv_planes(const struct kernel_request *request, struct conv_axis y,
                               struct conv_axis x, int lanes);

/* Whether the map of its slots, and its scratch, are of a size worth having. */
bool conv_slots_fit(const struct conv_layout *layout);
bool conv_scratch_in_proportion(const struct kernel_request *request, uint64_t scratch_bytes);

struct weight_sample {
    double density; /* the share that is not zero */
    double wide;    /* the share that does not fit a signed byte */
    double mean;    /* of the magnitudes that are not zero */
};

struct weight_sample conv_sample_weights(const struct params *weights);

/* Whether no weight's magnitude exceeds `largest`. */
bool conv_weights_within(const struct params *weights, int32_t largest);

static inline double chance_of_any(double chance, int tries)
{
    double none = 1;
    while (tries--)
        none *= 1 - chance;
    return 1 - none;
}

/* A layout as far as its bands, or false. */
bool conv_lay_out_planes(const struct kernel_request *request, int lanes,
                         struct conv_layout *layout);

/*
 * These fill in a layout, in this order. They return false for the rare geometry that staging does
 * not suit. The kernel and the digits go by the cycles that a sample of the weights predicts.
 */
bool conv_choose_kernel(const struct kernel_request *request, struct conv_layout *layout);
bool conv_lay_out_scratch(const struct kernel_request *request, struct conv_layout *layout);

/* The pixels from a band's first output to its last. */
static inline size_t band_pixels(const struct conv_layout *layout, int32_t rows)
{
    return (size_t)(rows - 1) * (size_t)layout->pitch + (size_t)layout->x.out;
}

/* Rows of outputs of one group. */
struct band {
    int32_t group, first, rows;
};

static inline struct band band_at(const struct conv_layout *layout, int32_t group, int32_t index)
{
    int32_t first = index * layout->band_rows;
    return (struct band){group, first, MIN(layout->band_rows, layout->y.out - first)};
}

struct packed_conv {
    struct conv_layout layout;
    /* For each batch of each group: by digit, slab and then row, the streams of micro.h. */
    const uint32_t **batches;
    uint32_t *corrections; /* by group and row: what staging and the chunks' offsets added */
    const struct gather_table *gather_table; /* if x is unfolded */
    /* For measuring: which accumulators are outputs, by phase; in any band, and in the last. */
    const int32_t *valid[2];
};

/* Sets the batches and the corrections. */
bool conv_pack(const struct kernel_request *request, struct packed_conv *conv, struct error *err);

/* The biases in accumulator units, which depend on the frame through the input's Q. */
void conv_scale_biases(const struct layer_call *call, size_t channels, int32_t *restrict starts);

/* What each row's accumulators begin as. */
void conv_load_starts(const struct layer_call *call, const struct conv_layout *layout,
                      const uint32_t *corrections, int32_t *restrict starts);

void conv_run(struct layer_call *call);

/* Either fills the bundles, at the start of the scratch. */
void conv_stage(const struct layer_call *call, const struct conv_layout *layout, struct band band);
void conv_gather(const struct layer_call *call, const struct packed_conv *conv, int32_t group);

const struct gather_table *gather_table_create(const struct kernel_request *request,
                                               const struct conv_layout *layout, struct error *err);

/* Moves `count` rows' bytes from the scratch to the output: compacted, pooled or interleaved. */
void conv_emit(const struct layer_call *call, const struct conv_layout *layout, struct band band,
               int32_t first_row, int32_t count);
