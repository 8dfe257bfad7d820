/* The geometry of a convolution's planes and bands. */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

enum {
    STAGED_BYTES = 224 << 10,  /* of a second-level cache of 512 KB or more */
    GATHERED_BYTES = 14 << 10, /* of a unit; its table is larger still */
    BAND_PIXELS = 4096,
    MAX_MAPPED_LANES = 1 << 24, /* conv_slots.c takes four bytes for each */
};

static void choose_band(struct conv_layout *layout, int lanes, bool pooled)
{
    int64_t row_bytes = (int64_t)layout->pitch * layout->bundles * lanes;
    int64_t rows = MIN(STAGED_BYTES / row_bytes - layout->y.halo, BAND_PIXELS / layout->pitch);
    /* The halo is staged again for every band, so a band is not thinner than that. */
    rows = CLAMP(rows, MAX(2 * layout->y.halo, 1), BAND_PIXELS);
    int32_t bands = DIVIDE_UP(layout->y.out, (int32_t)rows);
    layout->band_rows = DIVIDE_UP(layout->y.out, bands);
    if (pooled)
        layout->band_rows = ROUND_UP(layout->band_rows, 2);
    layout->bands = DIVIDE_UP(layout->y.out, layout->band_rows);
}

/* With a stride, packing looks at every distance up to the halo, whether a tap is there or not. */
static bool is_scattered(const struct conv_axis *axis)
{
    return axis->stride > 1 && axis->halo > 8 * axis->kernel;
}

struct conv_layout conv_planes(const struct kernel_request *request, struct conv_axis y,
                               struct conv_axis x, int lanes)
{
    const struct layer *layer = request->layer;
    int32_t groups = layer->channel_groups;
    const struct tensor *input = layer_input(request->net, layer, 0);
    int32_t channels = input->shape.c / groups;
    int32_t planes = channels * y.phases * x.phases;
    struct conv_layout layout = {
        .y = y,
        .x = x,
        .groups = groups,
        .lanes = lanes,
        .channels = channels,
        .planes = planes,
        .bundles = DIVIDE_UP(planes, lanes),
        .rows =
            layer_output(request->net, layer, 0)->shape.c / groups * y.upsampling * x.upsampling,
        .spread = x.stride == 1 && !x.unfolded ? MAX(lanes / planes, 1) : 1,
        .in_place = conv_axis_is_unpadded(&y) && conv_axis_is_unpadded(&x),
        .flip = unsigned_flip(input->dtype) ^ (request->micro->signed_pixels ? 0x80 : 0),
        .pitch = x.unfolded ? x.out : conv_least_pitch(&x),
    };
    layout.direct =
        layout.pitch == x.out && layer->type == LAYER_CONVOLUTION && layer->pooling == POOLING_NONE;
    choose_band(&layout, lanes, layer->pooling != POOLING_NONE);
    return layout;
}

static struct conv_axis unfolded(struct conv_axis x, int32_t channels, int lanes)
{
    /* Spare phases keep a lone channel's bundles to one input row each, and so to few pieces. */
    x = conv_unfolded(x);
    x.phases = channels == 1 ? ROUND_UP(x.kernel, lanes) : x.kernel;
    return x;
}

static bool gains_by_unfolding(const struct conv_layout *plain, const struct conv_layout *open,
                               int lanes)
{
    int64_t unit = gather_unit(open, lanes);
    int64_t staged =
        unit * open->y.phases * open->x.phases * (open->y.out + open->y.halo) * open->pitch;
    /* A table covers one band, and each of its loads takes a whole vector from the unit's input. */
    if (open->bands > 1 || unit * open->y.in * open->x.in < BLOCK || staged > GATHERED_BYTES)
        return false;
    if (open->channels == 1 || open->x.out <= BLOCK / 2)
        return true;
    /* On longer rows it stages more slowly, and must multiply enough less. */
    enum { STAGING_COST_IN_ROWS = 8 };
    int64_t blocks = DIVIDE_UP(band_pixels(open, open->y.out), BLOCK);
    int64_t saved = (int64_t)DIVIDE_UP(band_pixels(plain, plain->y.out), BLOCK) - blocks;
    return saved * open->rows >= STAGING_COST_IN_ROWS * blocks;
}

bool conv_stageable_axes(const struct kernel_request *request, struct conv_axis *y,
                         struct conv_axis *x)
{
    const struct layer *layer = request->layer;
    const struct window *w = &layer->window;
    struct shape out = convolution_shape(request->net, layer);
    bool transposed = layer->type == LAYER_DECONVOLUTION;
    /* If every phase has an output, there are no more rows than a tensor has elements. */
    if (transposed && (w->sh * w->sw > MAX_BATCH_ROWS || out.h < w->sh || out.w < w->sw))
        return false;

    conv_axes(request->net, layer, y, x);
    return window_reach(y, x, conv_least_pitch(x)) <= MAX_POSITION && !is_scattered(y) &&
           !is_scattered(x);
}

bool conv_slots_fit(const struct conv_layout *layout)
{
    int64_t slots = (int64_t)layout->bundles * bundle_slots(layout) * output_phases(layout);
    return slots * layout->lanes <= MAX_MAPPED_LANES;
}

bool conv_lay_out_planes(const struct kernel_request *request, int lanes,
                         struct conv_layout *layout)
{
    struct conv_axis y, x;
    if (!conv_stageable_axes(request, &y, &x))
        return false;
    *layout = conv_planes(request, y, x, lanes);
    if (request->layer->type == LAYER_CONVOLUTION && !layout->in_place && x.kernel <= BLOCK) {
        struct conv_layout open =
            conv_planes(request, y, unfolded(x, layout->channels, lanes), lanes);
        if (gains_by_unfolding(layout, &open, lanes))
            *layout = open;
    }
    return conv_slots_fit(layout);
}

bool conv_weights_within(const struct params *weights, int32_t largest)
{
    int32_t top = weights->width == 1 ? UINT8_MAX : UINT16_MAX, least = 0, greatest = 0;
    if (MAX(weights->zero, top - weights->zero) <= largest)
        return true;
    for (size_t i = 0; i < weights->count; i++) {
        least = MIN(least, params_weight(weights, i));
        greatest = MAX(greatest, params_weight(weights, i));
    }
    return MAX(-least, greatest) <= largest;
}
