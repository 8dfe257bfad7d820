/* The search for a convolution's tiling. */
#include "engine/dsp/tiling.h"

enum {
    WEIGHT_SAMPLES = 4096,
    STRIP_TAPS = DSP_SPARE_BYTES / DSP_STRIP_ROWS / sizeof(int16_t),
    SMALL_PACKING = 128 << 10, /* bytes, such as a depthwise layer's */
    MAX_BAND_PIXELS = 16 << 10,
    MAX_SPILLED_BYTES = 1 << 26,
    BAND_HEIGHTS = 3, /* tried below each limit: the tallest band may end in a nearly empty tile */
};

struct dsp_weights dsp_weights_of(const struct layer *layer)
{
    const struct params *weights = &layer->weights;
    if (!weights->data)
        return (struct dsp_weights){1, weights->width == 1 ? 20 : 320, weights->width == 1 ? 1 : 3};
    /* A stride that is odd, and no multiple of 3 or 5, does not fall into step with the taps. */
    size_t stride = weights->count < 2 * WEIGHT_SAMPLES ? 1 : weights->count / WEIGHT_SAMPLES | 1;
    while (stride % 3 == 0 || stride % 5 == 0)
        stride += 2;
    uint32_t seen = 0, nonzero = 0, sum = 0, entries = 0;
    for (size_t i = 0; i < weights->count; i += stride, seen++) {
        int32_t weight = params_weight(weights, i);
        uint32_t size = (uint32_t)MIN(MAX(weight, -weight), UINT16_MAX);
        nonzero += size != 0;
        sum += size;
        entries += size <= DSP_ENTRY_WEIGHT ? size != 0 : DIVIDE_UP(size, DSP_ENTRY_WEIGHT);
    }
    float each = 1 / (float)MAX(nonzero, 1);
    return (struct dsp_weights){(float)nonzero / (float)seen, (float)sum * each,
                                (float)entries * each};
}

/* The size of equal parts, in whole units, that are each at most `most`. */
static int32_t even_part(int32_t total, int32_t most, int32_t unit)
{
    int32_t units = DIVIDE_UP(total, unit);
    return DIVIDE_UP(units, DIVIDE_UP(units, most / unit)) * unit;
}

static void cut_dense(struct dsp_tiling *t)
{
    int32_t most = DSP_PIXEL_BYTES / (int32_t)sizeof(int16_t) / t->block_pixels;
    t->slab_taps = even_part(t->taps, MIN(most, STRIP_TAPS), 8);
    t->piece_rows = DSP_STRIP_ROWS;
    t->piece_pixels = t->block_pixels;
}

static bool cut_sparse(struct dsp_tiling *t)
{
    const struct dsp_planes *p = &t->planes;
    t->piece_rows = DSP_PIECE / DSP_SPARSE_TILE;
    t->piece_pixels = DSP_SPARSE_TILE;
    if (t->resident)
        return true;
    /* One run from the first tap to the last, or a run for each row of taps. */
    int32_t whole = ROUND_UP(t->block_pixels + p->y.halo * p->pitch + p->x.halo, 8);
    t->runs = p->y.halo / dsp_row_step(&p->y) + 1;
    t->run_bytes = ROUND_UP(t->block_pixels + p->x.halo, 8);
    if (whole / t->runs <= t->run_bytes) {
        t->runs = 1;
        t->run_bytes = whole;
    }
    int32_t most = DSP_PIXEL_BYTES / t->run_bytes / t->runs / (p->y.phases * p->x.phases);
    if (most > 0)
        t->slab_taps = even_part(p->channels, most, 1) * p->y.kernel * p->x.kernel;
    return most > 0;
}

/* Gives a batch all the rows that the rest of L2 holds. */
static bool share_l2(struct dsp_tiling *t, bool may_spill)
{
    int32_t unit = t->piece_rows;
    while (unit % dsp_output_phases(&t->planes))
        unit += t->piece_rows;
    int32_t carried = t->slabs > 1 ? t->block_pixels * (int32_t)sizeof(int32_t) : 0;
    int32_t row_bytes = t->out_bytes + carried;
    t->out_at = t->resident ? 0 : t->planes.count * t->plane_bytes;
    int32_t most = ((may_spill ? MAX_SPILLED_BYTES : DSP_L2_BYTES) - t->out_at) / row_bytes;
    int32_t all = t->method == DSP_DENSE ? ROUND_UP(t->rows, DSP_STRIP_ROWS) : t->rows;
    if (most < MIN(unit, all))
        return false;
    most = may_spill ? MIN(most, 4 * unit) : most;
    t->batch_rows = all <= most ? all : even_part(t->rows, most, unit);
    t->carry_at = t->out_at + t->batch_rows * t->out_bytes;
    t->work_bytes = t->carry_at + t->batch_rows * carried;
    return true;
}

struct search {
    const struct net *net;
    const struct layer *layer;
    struct dsp_tiling_options options;
    bool may_spill;
    struct dsp_tiling *best;
    float least; /* its cycles; 0 while there is none */
};

static void try_block(struct search *search, struct dsp_tiling t)
{
    t.slab_taps = t.taps;
    t.piece_rows = 1;
    t.piece_pixels = t.block_pixels;
    if (t.method == DSP_DENSE)
        cut_dense(&t);
    else if (t.method == DSP_SPARSE && !cut_sparse(&t))
        return;
    t.slabs = DIVIDE_UP(t.taps, t.slab_taps);
    if (!share_l2(&t, search->may_spill))
        return;
    dsp_tiling_count(search->net, search->layer, search->options, &t);
    float cycles = dsp_work_cycles(&t.work);
    if (search->least == 0 || cycles < search->least) {
        search->least = cycles;
        *search->best = t;
    }
}

static void try_band(struct search *search, struct dsp_tiling t)
{
    static const int16_t blocks[][6] = {
        [DSP_DENSE] = {32, 56, 72, 112, 160, 256},
        [DSP_SPARSE] = {64, 128, 256, 512, 1024},
        [DSP_PAIRS] = {DSP_PIECE},
    };
    int32_t unit = dsp_pixel_unit(&t);
    struct dsp_lines lines = dsp_band_lines(&t, t.band_rows);
    t.plane_bytes = dsp_plane_bytes(&t.planes, t.band_rows, unit);
    t.resident = t.method != DSP_DENSE && t.planes.count * t.plane_bytes <= DSP_PIXEL_BYTES;
    t.out_pitch = t.by_line ? lines.pixels : t.planes.pitch;
    t.out_bytes = lines.count * lines.pixels;
    if (t.method == DSP_SPARSE && t.resident) {
        t.block_pixels = lines.pixels;
        try_block(search, t);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(blocks[0]) && blocks[t.method][i]; i++) {
        int32_t pixels = even_part(lines.pixels, blocks[t.method][i], unit);
        if (pixels != t.block_pixels) {
            t.block_pixels = pixels;
            try_block(search, t);
        }
    }
}

static void try_method(struct search *search, struct dsp_tiling t)
{
    static const int32_t limits[] = {DSP_L2_BYTES * 7 / 8, DSP_L2_BYTES * 5 / 8,
                                     DSP_L2_BYTES * 3 / 8, DSP_PIXEL_BYTES, DSP_PIXEL_BYTES / 4};
    const struct dsp_planes *p = &t.planes;
    int32_t step = search->layer->pooling == POOLING_NONE ? 1 : 2, unit = dsp_pixel_unit(&t);
    int32_t tallest = MAX(MAX_BAND_PIXELS / p->pitch, step), tried = INT32_MAX;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int32_t rows = MIN(dsp_rows_within(p, limits[i] / p->count, unit), tallest);
        rows = search->may_spill  ? step
               : rows == p->y.out ? ROUND_UP(rows, step)
                                  : rows / step * step;
        for (int k = 0; k < BAND_HEIGHTS && rows > 0; k++, rows -= step) {
            if (rows >= tried)
                continue;
            tried = rows;
            t.band_rows = MIN(rows, p->y.out);
            t.by_line = true;
            struct dsp_lines apart = dsp_band_lines(&t, t.band_rows);
            t.by_line = false;
            try_band(search, t);
            t.by_line = apart.count * apart.pixels < dsp_band_lines(&t, t.band_rows).pixels;
            if (t.by_line)
                try_band(search, t);
        }
    }
}

static bool fits_16_bits(const struct params *weights)
{
    if (!weights->data)
        return true;
    if (weights->width == 1 && weights->zero > INT16_MIN / 2 && weights->zero < INT16_MAX / 2)
        return true;
    struct range range = EMPTY_RANGE;
    for (size_t i = 0; i < weights->count; i++)
        range = range_with(range, params_weight(weights, i));
    return range.low >= INT16_MIN && range.high <= INT16_MAX;
}

/*
 * Where a network's packed weights would not all fit, the layers with the largest maps come first,
 * since they use each weight most. The other layers are taken to be as sparse as this one.
 */
static float weights_to_pack(const struct net *net, const struct layer *layer, enum layer_type type)
{
    size_t area = shape_area(layer_output(net, layer, 0)->shape);
    float weights = 0;
    for (const struct layer *other = net->layers; other < net->layers + net->layer_count; other++) {
        if (other->type != type)
            continue;
        size_t other_area = shape_area(layer_output(net, other, 0)->shape);
        if (other_area > area || (other_area == area && other <= layer))
            weights += (float)other->weights.count;
    }
    return weights;
}

bool dsp_tiling_choose(const struct net *net, const struct layer *layer,
                       struct dsp_tiling_options options, struct dsp_tiling *tiling)
{
    struct dsp_tiling t = {0};
    if (!dsp_planes_of(net, layer, &t.planes) || !fits_16_bits(&layer->weights))
        return false;
    const struct dsp_planes *p = &t.planes;
    int64_t rows = (int64_t)layer_output(net, layer, 0)->shape.c * dsp_output_phases(p);
    int64_t taps = (int64_t)p->channels * p->y.kernel * p->x.kernel;
    if (rows * taps > INT32_MAX / 8)
        return false;
    t.rows = (int32_t)rows / p->groups;
    t.taps = (int32_t)taps;

    const float bytes_each[] = {[DSP_DENSE] = 0,
                                [DSP_SPARSE] =
                                    4 * options.weights.entries * options.weights.density,
                                [DSP_PAIRS] = 8 * options.weights.density};
    float own = (float)layer->weights.count;
    float transposed = weights_to_pack(net, layer, LAYER_DECONVOLUTION);
    float all = weights_to_pack(net, layer, LAYER_CONVOLUTION) + transposed;
    float split_each = layer->type == LAYER_DECONVOLUTION
                           ? sizeof(int16_t) * (float)(t.rows * p->groups * t.taps) / own
                           : 0;
    struct search search = {net, layer, options, false, tiling};
    for (int spills = 0; spills < 2 && search.least == 0; spills++) {
        search.may_spill = spills;
        for (t.method = DSP_DENSE; t.method <= DSP_PAIRS; t.method++) {
            float bytes = own * (bytes_each[t.method] + split_each);
            float total = all * bytes_each[t.method] + transposed * split_each;
            bool fits = (bytes <= SMALL_PACKING || total <= DSP_PACKED_BYTES) &&
                        bytes <= (float)options.packed_limit;
            t.splits_strips = !fits;
            if (fits || t.method == DSP_DENSE)
                try_method(&search, t);
        }
    }
    return search.least > 0;
}
