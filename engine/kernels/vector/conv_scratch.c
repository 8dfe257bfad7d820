/* How a convolution's band is cut to fit the nearest cache, and its places in the scratch. */
#include "engine/kernels/vector/conv.h"

enum {
    CACHE_LINE = 64,
    SLAB_BYTES = 22 << 10,                                /* of a 32 KB first-level cache */
    PANEL_BYTES = 2 * (MAX_PANEL_SLOTS + 1) * PANEL_CELL, /* two blocks always fit */
    HELPED_PARTS = 8,
    PADDED_BYTES = 4 << 10,
    MAX_BAND_BYTES = 1 << 26, /* keeps every offset but the store's within 32 bits */
};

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

static void choose_batches(struct conv_layout *layout, bool helped)
{
    int32_t unit = batch_unit(layout, layout->tile_kernel);
    layout->batch_rows = MIN(ROUND_UP(layout->rows, unit), MAX_BATCH_ROWS / unit * unit);
    /* Two workers end together only if there are several parts for each. */
    int32_t parts = DIVIDE_UP(HELPED_PARTS, layout->groups * layout->bands);
    if (helped)
        layout->batch_rows =
            MIN(layout->batch_rows, ROUND_UP(DIVIDE_UP(layout->rows, parts), unit));
    layout->batches = DIVIDE_UP(layout->rows, layout->batch_rows);
}

/* Padding is staged like any pixel, and a small map can have thousands of columns of it. */
bool conv_scratch_in_proportion(const struct kernel_request *request, uint64_t scratch_bytes)
{
    enum { ANY_LAYER = 2 << 20, EACH_ELEMENT = 64 };
    uint64_t elements = (uint64_t)shape_count(layer_input(request->net, request->layer, 0)->shape) +
                        shape_count(layer_output(request->net, request->layer, 0)->shape);
    return scratch_bytes <= ANY_LAYER + EACH_ELEMENT * elements;
}

bool conv_lay_out_scratch(const struct kernel_request *request, struct conv_layout *layout)
{
    choose_batches(layout, request->helped);
    int32_t reach = (int32_t)window_reach(&layout->y, &layout->x, layout->pitch);
    uint64_t band = ROUND_UP((uint64_t)layout->band_rows * (uint64_t)layout->pitch, BLOCK);
    uint64_t plane = ROUND_UP(band + (uint64_t)reach, BLOCK);
    if (plane * (uint64_t)layout->bundles * (uint64_t)layout->lanes > MAX_BAND_BYTES ||
        band * (uint64_t)layout->batch_rows > MAX_BAND_BYTES)
        return false;
    size_t lanes = (size_t)layout->lanes;
    size_t bundle = unaliased(ROUND_UP((size_t)plane * lanes, CACHE_LINE));
    layout->bundle_stride = (int32_t)(bundle / lanes);
    /* A plane has room for what stores run over. Loads from a row run on into what follows. */
    layout->plane_bytes =
        ROUND_UP((size_t)plane + lanes * (size_t)layout->x.dilation + 2 * BLOCK, CACHE_LINE);
    layout->band_bytes = unaliased(ROUND_UP(band_pixels(layout, layout->band_rows), BLOCK));

    size_t panel_bytes = choose_slabs(layout, layout->lanes, reach);
    size_t tile_bytes = (size_t)layout->tile_blocks * BLOCK * sizeof(int32_t);
    layout->planes_at = bundle * (size_t)layout->bundles;
    layout->planes_at_once = (int32_t)(MAX(PADDED_BYTES / layout->plane_bytes / lanes, 1) * lanes);
    layout->band_at = layout->planes_at + (size_t)layout->planes_at_once * layout->plane_bytes;
    layout->starts_at =
        ROUND_UP(layout->band_at + (size_t)layout->batch_rows * layout->band_bytes, CACHE_LINE);
    size_t starts = (size_t)layout->groups * (size_t)layout->rows + MAX_ENTRY_ROWS;
    layout->panel_at = layout->starts_at + ROUND_UP(starts * sizeof(int32_t), CACHE_LINE);
    layout->tiles_at = layout->panel_at + panel_bytes;
    layout->worker_bytes = layout->tiles_at + (size_t)layout->batch_rows * tile_bytes;
    layout->store_at = layout->worker_bytes * (request->helped ? WORKERS : 1);
    uint64_t store =
        (uint64_t)ROUND_UP(layout->rows, layout->tile_kernel->rows) * band * sizeof(int32_t);
    layout->band_store_bytes = (size_t)store;
    store *= (uint64_t)layout->groups * (uint64_t)layout->bands;
    layout->scratch_bytes = layout->store_at + (request->measures ? store : 0);
    return conv_scratch_in_proportion(request, layout->scratch_bytes);
}
