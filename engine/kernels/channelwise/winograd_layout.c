/* How a layer is cut up for Winograd's convolution, and what that is predicted to cost. */
#include "engine/kernels/channelwise/winograd_layout.h"
#include "engine/kernels/vector/conv.h"

enum {
    MAX_DILATION = 16,
    MAX_PLANES = 1 << 14,
    MAX_WORKER_BYTES = 1 << 25,
    /* Each patch transforms the weights again, and each block reads the patch's inputs again. */
    FEWEST_TILES = 32,
    MOST_TILES = 100,
    INPUT_BYTES = 600 << 10,
};

static bool cut_kernel(struct conv_axis from, struct winograd_axis *axis)
{
    *axis = (struct winograd_axis){from.in,     from.out,      from.kernel,
                                   from.stride, from.dilation, from.origin};
    if (from.stride > 2 || from.dilation > (from.stride == 1 ? MAX_DILATION : 1))
        return false;
    for (int32_t tap = 0; tap < from.kernel; tap++) {
        if (tap / from.stride % TAPS != 0)
            continue;
        if (axis->pieces == MAX_PIECES)
            return false;
        axis->first_taps[axis->pieces++] = tap;
    }
    return true;
}

/* Into equal patches of at most about so many tiles. */
static void cut_axis(struct winograd_axis *axis, int32_t tiles)
{
    int32_t cell = TILE * axis->dilation, cells = DIVIDE_UP(axis->out, cell);
    int32_t patches = DIVIDE_UP(cells, MAX(tiles / axis->dilation, 1));
    axis->patch = DIVIDE_UP(cells, patches) * cell;
    axis->patches = DIVIDE_UP(axis->out, axis->patch);
}

static void cut_layer(const struct kernel_request *request, struct winograd_layout *layout)
{
    const struct channelwise_loops *loops = layout->loops;
    /* Tests ask for small patches and slabs, which their small layers would never get. */
    const bool small = request->variant > ISA_VARIANTS + WINOGRAD_VARIANTS / 2;
    const int32_t fitting = INPUT_BYTES / (layout->planes * PRODUCTS * (int32_t)sizeof(int16_t));
    const int32_t tiles = small ? 3 : CLAMP(fitting, FEWEST_TILES, MOST_TILES);
    layout->slab_planes = MIN(small ? loops->lanes : loops->slab_planes, layout->planes);
    cut_axis(&layout->x, tiles / layout->y.dilation);
    cut_axis(&layout->y, tiles / winograd_tiles(&layout->x, MIN(layout->x.patch, layout->x.out)));
}

static double predicted_cost(const struct winograd_layout *layout)
{
    const struct winograd_costs *costs = &layout->loops->costs;
    const struct winograd_axis *y = &layout->y, *x = &layout->x;
    const double tiles = (double)winograd_tiles(y, y->out) * winograd_tiles(x, x->out);
    const double patches = (double)y->patches * x->patches;
    const double staged = patches * winograd_staged(y, y->patch) * winograd_staged(x, x->patch);
    const int32_t vectors = DIVIDE_UP(layout->planes, layout->loops->lanes);
    const int32_t slabs = DIVIDE_UP(layout->planes, layout->slab_planes);
    double block = tiles * ((double)layout->planes * costs->plane + (double)slabs * costs->slab +
                            costs->output_tile) +
                   patches * layout->planes * costs->weights;
    return layout->sections *
           (vectors * (staged * costs->staged_pixel + tiles * costs->input_tile) +
            layout->blocks * block);
}

static bool lay_out_scratch(const struct kernel_request *request, struct winograd_layout *layout)
{
    const struct winograd_axis *y = &layout->y, *x = &layout->x;
    const uint64_t lanes = (uint64_t)layout->loops->lanes, vector = lanes * sizeof(int16_t);
    const uint64_t chunk = (uint64_t)layout->loops->chunk_tiles;
    const uint64_t tiles = (uint64_t)(y->patch / TILE) * (uint64_t)(x->patch / TILE);
    const uint64_t chunks = DIVIDE_UP(tiles, chunk);
    const uint64_t vectors = DIVIDE_UP((uint64_t)layout->planes, lanes);
    const size_t staged =
        (size_t)winograd_staged(y, y->patch) * (size_t)winograd_staged(x, x->patch);
    const size_t pixels = (size_t)(MIN(y->patch, y->out) * MIN(x->patch, x->out));
    const bool one_slab = layout->slab_planes == layout->planes;

    uint64_t used = 0;
    scratch_reserve(&used, tiles * sizeof(struct tile_place));
    layout->planes_at = scratch_reserve(&used, vectors * lanes * odd_line_bytes(staged + vector));
    layout->staged_at = scratch_reserve(&used, ROUND_UP(staged, BLOCK) * vector);
    layout->inputs_at =
        scratch_reserve(&used, chunks * PRODUCTS * winograd_point_bytes(layout, (int32_t)chunk));
    layout->slab_at = scratch_reserve(
        &used, PRODUCTS * weight_point_bytes(layout->slab_planes, layout->loops->lanes));
    layout->sums_at = scratch_reserve(&used, (one_slab ? chunk : tiles) * PRODUCTS * 2 * vector);
    layout->accumulators_at = scratch_reserve(&used, ROUND_UP(pixels, BLOCK) * 2 * vector);
    layout->bytes_at = scratch_reserve(&used, lanes * odd_line_bytes(pixels));
    if (used > MAX_WORKER_BYTES)
        return false;
    layout->worker_bytes = (size_t)used;

    const uint64_t blocks = (uint64_t)layout->sections * (uint64_t)layout->blocks;
    const size_t kept = request->layer->pooling ? (size_t)(y->patch * x->patch / 4) : pixels;
    used *= request->helped ? WORKERS : 1;
    layout->starts_at = scratch_reserve(&used, blocks * 2 * vector);
    layout->kept_at = (size_t)used;
    layout->part_kept_bytes = request->measures ? ROUND_UP(kept, BLOCK) * 2 * (size_t)vector : 0;
    layout->scratch_bytes =
        used + blocks * (uint64_t)y->patches * (uint64_t)x->patches * layout->part_kept_bytes;
    return conv_scratch_in_proportion(request, layout->scratch_bytes);
}

bool winograd_lay_out(const struct kernel_request *request, const struct channelwise_loops *loops,
                      struct winograd_layout *layout)
{
    const struct layer *layer = request->layer;
    struct conv_axis y, x;
    *layout = (struct winograd_layout){loops};
    if (layer->type != LAYER_CONVOLUTION || layer->pooling == POOLING_AVERAGE ||
        layer->window.kh * layer->window.kw == 1 || !conv_stageable_axes(request, &y, &x) ||
        !cut_kernel(y, &layout->y) || !cut_kernel(x, &layout->x))
        return false;
    const int32_t groups = layer->channel_groups, pieces = layout->y.pieces * layout->x.pieces;
    const int32_t channels = layer_input(request->net, layer, 0)->shape.c / groups;
    const int32_t outputs = layer_output(request->net, layer, 0)->shape.c / groups;
    const int32_t joined = CLAMP(loops->lanes / outputs, 1, groups);
    if ((int64_t)joined * channels * pieces > MAX_PLANES)
        return false;
    layout->sections = DIVIDE_UP(groups, joined);
    layout->channels = joined * channels;
    layout->outputs = joined * outputs;
    layout->planes = ROUND_UP(layout->channels * pieces, loops->plane_unit);
    layout->blocks = DIVIDE_UP(layout->outputs, loops->lanes);
    layout->block_bytes =
        (size_t)layout->planes * TAPS * TAPS * (size_t)loops->lanes * sizeof(int16_t);
    cut_layer(request, layout);
    layout->cost = predicted_cost(layout);
    return lay_out_scratch(request, layout);
}
