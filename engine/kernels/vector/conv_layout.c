/* The geometry of a convolution's planes, and how it is cut to fit the caches. */

#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

enum {
    CACHE_LINE = 64,
    SLAB_BYTES = 22 << 10,    /* of a 32 KB first-level cache */
    STAGED_BYTES = 224 << 10, /* of a second-level cache of 512 KB or more */
    PANEL_BYTES = 2 * (MAX_PANEL_SLOTS + 1) * PANEL_CELL,
    PADDED_BYTES = 4 << 10,
    GATHERED_BYTES = 14 << 10, /* of a unit; its table is larger still */
    BAND_PIXELS = 4096,
    MAX_POSITION = UINT16_MAX, /* in an entry */
    MAX_BAND_BYTES = 1 << 26,
};

/* This runs for every channel of a depthwise layer, where a division would show. */
static int32_t strides_to_cover(int32_t distance, int32_t stride)
{
    if (distance <= 0)
        return 0;
    return stride <= 2 ? (distance + stride - 1) >> (stride - 1) : DIVIDE_UP(distance, stride);
}

struct inside axis_inside(const struct conv_axis *axis, int32_t phase, int32_t from, int32_t count)
{
    int32_t start = from * axis->stride + phase_origin(axis, phase);
    int32_t first = strides_to_cover(-start, axis->stride);
    int32_t end = strides_to_cover(axis->in - start, axis->stride);
    end = MIN(end, count);
    return (struct inside){MIN(first, end), end, start + first * axis->stride};
}

static struct conv_axis complete_axis(struct conv_axis axis, int32_t pad, bool transposed)
{
    axis.upsampling = 1;
    if (transposed) {
        /* Output phase p takes weight i from the input (p + pad - i) / stride positions away. */
        int32_t before = (axis.kernel - 1 - pad + axis.stride * pad) / axis.stride - pad;
        int32_t after = (axis.stride - 1 + pad) / axis.stride;
        axis = (struct conv_axis){
            axis.in,    DIVIDE_UP(axis.out, axis.stride), before + after + 1, 1, 1, -before,
            axis.stride};
    }
    axis.phases = 1;
    while (axis.phases < axis.kernel && axis.phases * axis.dilation % axis.stride != 0)
        axis.phases++;
    axis.halo = (axis.kernel - 1) * axis.dilation / axis.stride;
    return axis;
}

/* One row's padding on the right can be the next row's on the left. */
static int32_t least_pitch(const struct conv_axis *x)
{
    int32_t columns = x->out + x->halo, pitch = x->out;
    for (int32_t phase = 0; phase < x->phases; phase++) {
        struct inside inside = axis_inside(x, phase, 0, columns);
        pitch = MAX(pitch, MAX(inside.end, columns - inside.first));
    }
    return pitch;
}

/* From a window's first tap to its last, in staged pixels. */
static int64_t window_reach(const struct conv_axis *y, const struct conv_axis *x, int32_t pitch)
{
    return (int64_t)y->halo * pitch + x->halo;
}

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

/* Bundles that lie a multiple of half a page apart would meet in the same sets of the cache. */
static size_t unaliased(size_t bytes)
{
    size_t lines = DIVIDE_UP(bytes, CACHE_LINE);
    if (lines < 16)
        return bytes;
    for (lines |= 1; lines % 32 < 5 || lines % 32 > 27;)
        lines += 2;
    return lines * CACHE_LINE;
}

static int32_t bundles_in_cache(const struct conv_layout *layout, int lanes, int32_t reach)
{
    if (layout->tile_kernel->fill_panel)
        return MAX_PANEL_SLOTS / bundle_slots(layout);
    int32_t tile = (int32_t)MIN(band_pixels(layout, layout->band_rows),
                                (size_t)layout->tile_kernel->tile_blocks * BLOCK);
    int32_t tap_rows = DIVIDE_UP(layout->y.kernel, layout->y.phases);
    int32_t line = CACHE_LINE / lanes;
    int32_t touched = MIN(tile + reach + line, tap_rows * (tile + layout->x.halo + line));
    return MAX(SLAB_BYTES / (touched * lanes), 1);
}

/* Also sizes the tile, and returns the bytes of its panel. */
static size_t choose_slabs(struct conv_layout *layout, int lanes, int32_t reach)
{
    int32_t fitting = bundles_in_cache(layout, lanes, reach);
    fitting = MIN(fitting, (MAX_POSITION - reach) / layout->bundle_stride + 1);
    layout->slabs = DIVIDE_UP(layout->bundles, fitting);
    layout->slab_bundles = DIVIDE_UP(layout->bundles, layout->slabs);
    layout->tile_blocks = layout->tile_kernel->tile_blocks;
    if (!layout->tile_kernel->fill_panel)
        return 0;
    int32_t block = (ROUND_UP(layout->slab_bundles * bundle_slots(layout), 2) + 1) * PANEL_CELL;
    layout->tile_blocks = MIN(layout->tile_blocks, PANEL_BYTES / block / 2 * 2);
    return (size_t)layout->tile_blocks * (size_t)block;
}

static bool lay_out_scratch(struct conv_layout *layout, const struct microkernels *micro,
                            bool measures)
{
    int32_t reach = (int32_t)window_reach(&layout->y, &layout->x, layout->pitch);
    uint64_t band = ROUND_UP((uint64_t)layout->band_rows * (uint64_t)layout->pitch, BLOCK);
    uint64_t plane = ROUND_UP(band + (uint64_t)reach, BLOCK);
    if (plane * (uint64_t)layout->bundles * (uint64_t)micro->lanes > MAX_BAND_BYTES ||
        band * (uint64_t)layout->batch_rows > MAX_BAND_BYTES)
        return false;
    size_t lanes = (size_t)micro->lanes,
           bundle = unaliased(ROUND_UP((size_t)plane * lanes, CACHE_LINE));
    layout->bundle_stride = (int32_t)(bundle / lanes);
    /* A plane has room for what stores run over. Loads from a row run on into the next, or the
     * tiles. */
    layout->plane_bytes =
        ROUND_UP((size_t)plane + lanes * (size_t)layout->x.dilation + 2 * BLOCK, CACHE_LINE);
    layout->band_bytes = unaliased(ROUND_UP(band_pixels(layout, layout->band_rows), BLOCK));

    size_t panel_bytes = choose_slabs(layout, micro->lanes, reach);
    size_t tile_bytes = (size_t)layout->tile_blocks * BLOCK * sizeof(int32_t);
    layout->planes_at = bundle * (size_t)layout->bundles;
    layout->planes_at_once = (int32_t)(MAX(PADDED_BYTES / layout->plane_bytes / lanes, 1) * lanes);
    layout->band_at = layout->planes_at + (size_t)layout->planes_at_once * layout->plane_bytes;
    layout->starts_at =
        ROUND_UP(layout->band_at + (size_t)layout->batch_rows * layout->band_bytes, CACHE_LINE);
    size_t starts = (size_t)layout->groups * (size_t)layout->rows + MAX_ENTRY_ROWS;
    layout->panel_at = layout->starts_at + ROUND_UP(starts * sizeof(int32_t), CACHE_LINE);
    layout->tiles_at = layout->panel_at + panel_bytes;
    layout->store_at = layout->tiles_at + (size_t)layout->batch_rows * tile_bytes;
    uint64_t store =
        (uint64_t)ROUND_UP(layout->rows, layout->tile_kernel->rows) * band * sizeof(int32_t);
    layout->band_store_bytes = (size_t)store;
    store *= (uint64_t)layout->groups * (uint64_t)layout->bands;
    layout->scratch_bytes = layout->store_at + (measures ? store : 0);
    return true;
}

/* With a stride, packing looks at every distance up to the halo, whether a tap is there or not. */
static bool is_scattered(const struct conv_axis *axis)
{
    return axis->stride > 1 && axis->halo > 8 * axis->kernel;
}

static bool is_unpadded(const struct conv_axis *axis)
{
    return axis->stride == 1 && axis->origin == 0 && axis->out + axis->halo == axis->in;
}

static struct conv_layout lay_out_planes(const struct kernel_request *request, struct conv_axis y,
                                         struct conv_axis x)
{
    const struct layer *layer = request->layer;
    int lanes = request->micro->lanes;
    int32_t groups = layer->channel_groups;
    const struct tensor *input = layer_input(request->net, layer, 0);
    int32_t channels = input->shape.c / groups;
    int32_t planes = channels * y.phases * x.phases;
    struct conv_layout layout = {
        .y = y,
        .x = x,
        .groups = groups,
        .channels = channels,
        .planes = planes,
        .bundles = DIVIDE_UP(planes, lanes),
        .rows =
            layer_output(request->net, layer, 0)->shape.c / groups * y.upsampling * x.upsampling,
        .spread = x.stride == 1 && !x.unfolded ? MAX(lanes / planes, 1) : 1,
        .in_place = is_unpadded(&y) && is_unpadded(&x),
        .flip = unsigned_flip(input->dtype) ^ (request->micro->signed_pixels ? 0x80 : 0),
        .pitch = x.unfolded ? x.out : least_pitch(&x),
    };
    layout.direct =
        layout.pitch == x.out && layer->type == LAYER_CONVOLUTION && layer->pooling == POOLING_NONE;
    choose_band(&layout, lanes, layer->pooling != POOLING_NONE);
    return layout;
}

static struct conv_axis unfolded(struct conv_axis x, int32_t channels, int lanes)
{
    /* Spare phases keep a lone channel's bundles to one input row each, and so to few pieces. */
    x.phases = channels == 1 ? ROUND_UP(x.kernel, lanes) : x.kernel;
    x.halo = 0;
    x.unfolded = true;
    return x;
}

static bool gains_by_unfolding(const struct conv_layout *plain, const struct conv_layout *open,
                               int lanes)
{
    int64_t unit = gather_unit(open, lanes);
    int64_t staged =
        unit * open->y.phases * open->x.phases * (open->y.out + open->y.halo) * open->pitch;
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

bool conv_lay_out(const struct kernel_request *request, struct conv_layout *layout)
{
    const struct layer *layer = request->layer;
    const struct window *w = &layer->window;
    struct shape in = layer_input(request->net, layer, 0)->shape;
    struct shape out = convolution_shape(request->net, layer);
    bool transposed = layer->type == LAYER_DECONVOLUTION;
    /* If every phase has an output, there are no more rows than a tensor has elements. */
    if (transposed && (w->sh * w->sw > MAX_BATCH_ROWS || out.h < w->sh || out.w < w->sw))
        return false;

    struct origin origin = window_origin(w, in);
    struct conv_axis y = {in.h, out.h, w->kh, w->sh, w->dh, origin.y};
    struct conv_axis x = {in.w, out.w, w->kw, w->sw, w->dw, origin.x};
    y = complete_axis(y, w->ph, transposed);
    x = complete_axis(x, w->pw, transposed);
    if (window_reach(&y, &x, least_pitch(&x)) > MAX_POSITION || is_scattered(&y) ||
        is_scattered(&x))
        return false;

    const struct microkernels *micro = request->micro;
    *layout = lay_out_planes(request, y, x);
    if (!transposed && !layout->in_place && x.kernel <= BLOCK) {
        struct conv_layout open =
            lay_out_planes(request, y, unfolded(x, layout->channels, micro->lanes));
        if (gains_by_unfolding(layout, &open, micro->lanes))
            *layout = open;
    }
    conv_choose_kernel(request, layout);

    int32_t unit = batch_unit(layout, layout->tile_kernel);
    layout->batch_rows = MIN(ROUND_UP(layout->rows, unit), MAX_BATCH_ROWS / unit * unit);
    layout->batches = DIVIDE_UP(layout->rows, layout->batch_rows);
    return lay_out_scratch(layout, micro, request->measures);
}
