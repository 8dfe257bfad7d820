/* Choosing how a convolution is run: its method, bands, slabs and batches. */
#include "engine/kernels/avx512/conv.h"
#include "engine/kernels/channelwise/blocks.h"

enum {
    MAX_STAGED_BYTES = 1 << 26,
    MAX_PLACES = 1 << 12,
    MAX_BAND_PIXELS = 1 << 14,
    BATCH_ROWS = 128,
    PANEL_BYTES = 40 << 10,
};

struct search {
    const struct kernel_request *request;
    struct weight_sample weights;
    bool has_digits;
    struct vnni_layout best;
};

/* The bytes of a plane or a bundle that one tile reads. */
static size_t touched_bytes(const struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    size_t tile = MIN(band_pixels(planes, planes->band_rows), TILE_VECTORS * VECTOR) + VECTOR / 2;
    size_t tap_rows = (size_t)distance_rank(&planes->y, planes->y.kernel - 1) + 1;
    return MIN(tile + (size_t)window_reach(&planes->y, &planes->x, planes->pitch),
               tap_rows * (tile + (size_t)planes->x.halo));
}

static void cut_slabs(struct vnni_layout *layout)
{
    struct conv_layout *planes = &layout->planes;
    const int32_t unit = layout->method == METHOD_QUADS ? 2 : 1; /* a channel's phases */
    size_t fitting = (size_t)planes->bundles;
    if (has_panel(layout))
        fitting = PANEL_BYTES / panel_plane_bytes(layout);
    else if (layout->method != METHOD_BUNDLES)
        fitting =
            MIN(NEAR_BYTES / touched_bytes(layout), MAX_POSITION / (size_t)planes->bundle_stride);
    planes->slabs = DIVIDE_UP(planes->bundles, (int32_t)MAX(fitting, 1));
    planes->slab_bundles = ROUND_UP(DIVIDE_UP(planes->bundles, planes->slabs), unit);
    planes->slabs = DIVIDE_UP(planes->bundles, planes->slab_bundles);
}

static void cut_batches(const struct kernel_request *request, struct vnni_layout *layout)
{
    struct conv_layout *planes = &layout->planes;
    const bool dense = layout->method == METHOD_BUNDLES;
    const int32_t rows = layout->section_groups * planes->rows, unit = dense ? DENSE_ROWS : 4;
    /* Two workers end together only if there are several parts for each. */
    int32_t most = dense && request->helped ? BATCH_ROWS / 4 : BATCH_ROWS;
    if (has_panel(layout))
        most = 2 * BATCH_ROWS;
    if (request->layer->type == LAYER_DECONVOLUTION ||
        (request->layer->pooling && layout->method != METHOD_QUADS)) {
        /* Pooling reads up to two blocks past the last pixel. */
        size_t pixels = (size_t)band_vectors(layout, planes->band_rows) * VECTOR + 2 * BLOCK;
        size_t bytes = odd_line_bytes(pixels * sizeof(int32_t));
        layout->band_sums = bytes / sizeof(int32_t);
        /* A sparse tile that comes from a far cache or goes to a panel must serve many rows. */
        int32_t least = dense || (layout->group_bytes <= NEAR_BYTES && !has_panel(layout))
                            ? unit
                            : BATCH_ROWS / 4;
        most = CLAMP((int32_t)(NEAR_BYTES / 2 / bytes) / unit * unit, least, most);
    } else if (joins_rows(layout)) {
        layout->band_sums = band_pixels(planes, planes->band_rows);
    }
    planes->batch_rows = MIN(dense ? ROUND_UP(rows, unit) : rows, most);
    planes->batches = DIVIDE_UP(rows, planes->batch_rows);
}

/* Sets the sections, slabs and batches for a height of band. */
static bool cut_band(const struct kernel_request *request, struct vnni_layout *layout,
                     int32_t band_rows)
{
    struct conv_layout *planes = &layout->planes;
    bool dense = layout->method == METHOD_BUNDLES;
    planes->band_rows = band_rows;
    planes->bands = DIVIDE_UP(planes->y.out, band_rows);
    /* Stores run up to a vector past the pixels, and loads a vector and two bytes. */
    size_t slack = gathers(layout) ? 0 : VECTOR + 2;
    size_t bundle =
        odd_line_bytes((staged_pixels(planes, band_rows) + slack) * (size_t)pixel_bytes(layout));
    if ((uint64_t)bundle * (uint64_t)planes->bundles > MAX_STAGED_BYTES ||
        (layout->method == METHOD_SINGLES && bundle > MAX_POSITION))
        return false;
    planes->bundle_stride = (int32_t)bundle / pixel_bytes(layout);
    layout->group_bytes = bundle * (size_t)planes->bundles;

    cut_slabs(layout);
    bool joins = planes->slabs == 1 && (!dense || planes->rows % DENSE_ROWS == 0);
    int32_t most = MIN((int32_t)(NEAR_BYTES / 2 / layout->group_bytes), BATCH_ROWS / planes->rows);
    if (has_panel(layout))
        most = MIN(most, (int32_t)(NEAR_BYTES / 2 / panel_plane_bytes(layout)) / planes->planes);
    layout->section_groups = joins ? CLAMP(most, 1, planes->groups) : 1;
    layout->sections = DIVIDE_UP(planes->groups, layout->section_groups);
    cut_batches(request, layout);
    return true;
}

static void try_band(struct search *search, struct vnni_layout layout,
                     const struct piecing *piecing, int32_t band_rows)
{
    if (!cut_band(search->request, &layout, band_rows))
        return;
    const struct conv_layout *planes = &layout.planes;
    int32_t full = planes->bands - 1, last = planes->y.out - full * band_rows;
    size_t vectors = (size_t)full * (size_t)band_vectors(&layout, band_rows) +
                     (size_t)band_vectors(&layout, last);
    layout.vectors = vectors * (size_t)planes->rows * (size_t)planes->groups;
    layout.cycles =
        vnni_cycles(&layout, piecing, &search->weights, &search->request->layer->window);
    if (!search->best.cycles || layout.cycles < search->best.cycles)
        search->best = layout;
}

static void try_planes(struct search *search, enum vnni_method method, struct conv_axis y,
                       struct conv_axis x)
{
    const struct kernel_request *request = search->request;
    if ((int64_t)y.phases * x.phases * layer_input(request->net, request->layer, 0)->shape.c >
        MAX_STAGED_BYTES / VECTOR)
        return;
    struct vnni_layout layout = {conv_planes(request, y, x, method == METHOD_BUNDLES ? 4 : 1),
                                 method, .has_digits = search->has_digits};
    struct conv_layout *planes = &layout.planes;
    planes->lanes = method == METHOD_BUNDLES ? 4 : method == METHOD_TRIPLES ? 3 : 1;
    planes->spread = method == METHOD_TRIPLES ? 3 : 1;
    if (method == METHOD_BUNDLES && planes->channels == 3 && y.phases == 2 && x.phases == 2)
        planes->order = PLANES_OF_A_STEM;
    if (method == METHOD_QUADS) {
        planes->order = PLANES_BY_CHANNEL;
        planes->pitch = ROUND_UP(planes->pitch, 2);
    }
    if (has_panel(&layout) &&
        (search->has_digits || x.halo > MAX_PANEL_HALO || panel_plane_bytes(&layout) > PANEL_BYTES))
        return;
    if (bundle_slots(planes) > MAX_PLACES || !conv_slots_fit(planes))
        return;
    struct piecing piecing = staging_piecing(planes);
    int32_t unit = request->layer->pooling && method != METHOD_QUADS ? 2 : 1;
    if (planes->pitch == 1 && y.out > VECTOR)
        unit = VECTOR;
    int32_t highest = MAX(MAX_BAND_PIXELS / planes->pitch, 2 * y.halo);
    /* Tests ask for thin bands, which their small layers would never get. */
    if (request->variant % 2 == 1)
        highest = 3;
    highest = MAX(MIN(highest, ROUND_UP(y.out, unit)), unit);
    /* Tall bands that differ by 2% or less cost the same, so the steps grow with the height. */
    for (int32_t rows = highest / unit * unit; rows > 0; rows -= unit * (1 + rows / unit / 48))
        try_band(search, layout, &piecing, rows);
}

static bool suits_quads(const struct conv_axis *axis)
{
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1 && axis->out % 2 == 0;
}

/* A method, and how many axes it unfolds. */
static const struct way {
    enum vnni_method method;
    int unfolded;
} ways[] = {
    {METHOD_BUNDLES, 0}, {METHOD_SINGLES, 0}, {METHOD_STRIPS, 0},
    {METHOD_BUNDLES, 1}, {METHOD_SINGLES, 1}, {METHOD_QUADS, 0},
    {METHOD_BUNDLES, 2}, {METHOD_TRIPLES, 0}, {METHOD_SINGLES, 2},
};
_Static_assert(ISA_VARIANTS == 2 * COUNT_OF(ways),
               "tests force each way, in thin bands and in any");

static void try_way(struct search *search, struct way way, struct conv_axis y, struct conv_axis x)
{
    const struct layer *layer = search->request->layer;
    if (way.method == METHOD_TRIPLES && x.stride == 1 && x.dilation > 1)
        return;
    if (layer->type != LAYER_CONVOLUTION || y.kernel * x.kernel > VECTOR) {
        if (way.unfolded && !search->request->variant)
            return;
        way.unfolded = 0;
    }
    if (way.method == METHOD_QUADS) {
        if (!layer->pooling || !suits_quads(&y) || !suits_quads(&x))
            return;
        y.out /= 2;
        y.stride = y.phases = 2;
        y.halo = 1;
    }
    try_planes(search, way.method, way.unfolded > 1 ? conv_unfolded(y) : y,
               way.unfolded ? conv_unfolded(x) : x);
}

static bool lay_out_scratch(const struct kernel_request *request, struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    size_t starts = (size_t)planes->groups * (size_t)planes->rows + DENSE_ROWS;
    size_t tile_rows = layout->method == METHOD_BUNDLES ? DENSE_ROWS : (size_t)planes->batch_rows;
    size_t panel_planes = (size_t)planes->slab_bundles * (size_t)layout->section_groups;
    size_t band_bytes = ROUND_UP(layout->band_sums * sizeof(int32_t), VECTOR);
    layout->starts_at = layout->group_bytes * (size_t)layout->section_groups;
    layout->panel_at = layout->starts_at + ROUND_UP(starts * sizeof(int32_t), VECTOR);
    layout->sums_at =
        layout->panel_at + (has_panel(layout) ? panel_planes * panel_plane_bytes(layout) : 0);
    layout->band_at = layout->sums_at + tile_rows * TILE_VECTORS * VECTOR * sizeof(int32_t);
    layout->spare_at = layout->band_at + band_bytes * (size_t)planes->batch_rows;
    layout->worker_bytes = layout->spare_at + band_bytes * ((size_t)planes->batch_rows + 2);
    layout->emitter_at = layout->worker_bytes * (request->helped ? WORKERS : 1);
    layout->scratch_bytes = layout->emitter_at + emitter_scratch_bytes(request, layout->vectors);
    return conv_scratch_in_proportion(request, layout->scratch_bytes);
}

bool vnni_lay_out(const struct kernel_request *request, struct vnni_layout *layout)
{
    const struct layer *layer = request->layer;
    struct conv_axis y, x;
    if (!conv_stageable_axes(request, &y, &x) || layer->pooling == POOLING_AVERAGE ||
        (layer->type == LAYER_DECONVOLUTION && (y.upsampling != 2 || x.upsampling != 2)) ||
        !conv_weights_within(&layer->weights, LARGEST_WEIGHT))
        return false;
    /* Without windows, a plane is as well one column, and its bands can be whole vectors. */
    if (y.kernel * x.kernel * y.upsampling == 1 && conv_axis_is_unpadded(&y) &&
        conv_axis_is_unpadded(&x) && !layer->pooling) {
        y.in = y.out = y.in * x.in;
        x.in = x.out = 1;
    }
    struct search search = {request, conv_sample_weights(&layer->weights),
                            !conv_weights_within(&layer->weights, 2 * INT8_MAX)};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (!request->variant || i == (size_t)request->variant % COUNT_OF(ways))
            try_way(&search, ways[i], y, x);
    *layout = search.best;
    return search.best.cycles && lay_out_scratch(request, layout);
}
