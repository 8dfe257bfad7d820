/* The work of a convolution's tiling, counted as board/firmware/kernels does it. */
#include "engine/dsp/tiling.h"

enum { MAX_KEPT_BYTES = 20 << 20, KEPT_HEADER_BYTES = 8 };

/* Over all bands of one group. */
struct totals {
    float bands, pixels, blocks;
};

static struct totals totals_of(const struct dsp_tiling *t)
{
    int32_t whole = t->planes.y.out / t->band_rows, rest = t->planes.y.out - whole * t->band_rows;
    struct totals totals = {0};
    for (int last = 0; last <= (rest > 0); last++) {
        struct dsp_lines lines = dsp_band_lines(t, last ? rest : t->band_rows);
        float bands = last ? 1 : (float)whole, count = bands * (float)lines.count;
        int32_t blocks = DIVIDE_UP(lines.pixels, t->block_pixels);
        totals.bands += bands;
        totals.pixels += count * (float)lines.pixels;
        totals.blocks += count * (float)blocks;
    }
    return totals;
}

void dsp_count_staging(const struct dsp_planes *p, int32_t band_rows, struct dsp_work *work)
{
    int32_t band_count = DIVIDE_UP(p->y.out, band_rows);
    float bands = (float)band_count, channels = (float)(p->groups * p->channels);
    float planes = (float)p->groups * (float)p->count;
    float rows = (float)p->y.out + (bands - 1) * (float)p->y.halo;
    float bytes = planes * rows * (float)MIN(p->pitch, p->x.in);
    bool whole = dsp_rows_are_whole(p);
    work->of[WORK_BAND] += bands * (float)p->groups;
    work->of[WORK_STAGED_ROW] += whole ? bands * planes : planes * rows;
    work->of[WORK_STAGED_PLANE] += whole ? 0 : bands * planes;
    bool slow = p->x.stride > 2 || (!whole && p->x.in < DSP_LEAST_FAST_WIDTH * p->x.stride);
    work->of[slow ? WORK_SLOW_BYTE : WORK_STAGED_BYTE] += bytes;
    float cold = dsp_cold_share(channels * (float)p->y.in * (float)p->x.in);
    work->of[WORK_DDR_READ] += cold * bytes;
    work->of[WORK_DDR_JUMP] += band_count > 1 && p->channels > 4 ? cold * bands * channels : 0;
}

/* Weights come from DDR once, and again whenever the cache has lost them. */
static float weight_reads(const struct dsp_tiling *t, struct totals totals, float row_bytes)
{
    float per_band = dsp_cold_share(row_bytes * (float)t->rows + (float)t->work_bytes);
    float per_block = dsp_cold_share(row_bytes * (float)t->batch_rows);
    return 1 + (totals.bands - 1) * per_band + (totals.blocks - totals.bands) * per_block;
}

static void count_dense(const struct dsp_tiling *t, struct totals totals, float batches,
                        const struct layer *layer, struct dsp_work *work)
{
    int width = layer->type == LAYER_DECONVOLUTION ? 2 : layer->weights.width;
    int32_t strip_count = DIVIDE_UP(t->rows, DSP_STRIP_ROWS), quad_count = DIVIDE_UP(t->taps, 4);
    float strips = (float)strip_count, quads = (float)quad_count, slabs = (float)t->slabs;
    float weights = (float)t->rows * (float)t->taps;
    work->of[WORK_DENSE_QUAD] = strips * quads * totals.pixels / 4;
    work->of[WORK_DENSE_TILE] = strips * slabs * totals.pixels / 4;
    work->of[WORK_PIECE] = strips * slabs * totals.blocks;
    work->of[WORK_GATHERED_QUAD] = batches * quads * totals.blocks;
    work->of[WORK_GATHERED_PIXEL] = batches * 4 * quads * totals.pixels;
    work->of[WORK_EXPANDED_WEIGHT] = weights * (float)width * totals.blocks;
    work->of[WORK_SPLIT_WEIGHT] = t->splits_strips ? weights * totals.blocks : 0;
    float bytes = t->splits_strips ? (float)(layer->weights.count * layer->weights.width) /
                                         (float)t->planes.groups
                                   : weights * (float)width;
    work->of[WORK_DDR_READ] = bytes * weight_reads(t, totals, bytes / (float)t->rows);
}

static void count_sparse(const struct dsp_tiling *t, struct totals totals, float batches,
                         float nonzero, struct dsp_weights weights, struct dsp_work *work)
{
    float rows = (float)t->rows, slabs = (float)t->slabs;
    float tiles = totals.pixels * (1.0F / DSP_SPARSE_TILE);
    /* A chunk is not quite full when the next weight does not fit, and a row's last is half full.
     */
    float entries = MAX(nonzero * weights.entries, slabs);
    float room = DSP_CHUNK_WEIGHT - 0.7F * MIN(weights.magnitude, DSP_ENTRY_WEIGHT);
    float chunks = MAX(nonzero * weights.magnitude / room + slabs / 2, slabs);
    int32_t pieces = DIVIDE_UP(t->rows, t->piece_rows);
    work->of[WORK_SPARSE_ENTRY] = rows * entries * tiles;
    /* A row's first chunk loads no accumulators. */
    work->of[WORK_SPARSE_CHUNK] = rows * (chunks - 0.4F) * tiles;
    work->of[WORK_PIECE] = (float)pieces * slabs * tiles;
    float words = entries + chunks;
    bool stays = 4 * words * (float)MIN(t->rows, t->piece_rows) < 6000 * slabs;
    work->of[WORK_SPARSE_FETCH] = rows * words * (stays ? totals.blocks : tiles);
    /* The kernel is slow enough for the prefetcher to hide most of the wait. */
    work->of[WORK_DDR_READ] = rows * words * weight_reads(t, totals, 4 * words);
    float runs = batches * totals.blocks * (float)t->planes.count * (float)t->runs;
    work->of[WORK_SLAB_RUN] = runs;
    work->of[WORK_SLAB_BYTE] = runs * (float)t->run_bytes;
}

static void count_pairs(const struct dsp_tiling *t, struct totals totals, float nonzero,
                        struct dsp_work *work)
{
    float density = nonzero / (float)t->taps, rows = (float)t->rows;
    float places = (float)(t->planes.channels * dsp_window_pairs(&t->planes));
    float pairs = dsp_output_phases(&t->planes) > 1
                      ? MIN(nonzero * 0.55F, places)
                      : MIN(places * density * (2 - density), nonzero);
    int32_t whole = MAX((int32_t)(pairs + 0.6F), 1), passes = DIVIDE_UP(whole, 3);
    work->of[WORK_PAIR_STEP] = rows * (float)(2 * whole + 4 * passes - 2) * totals.pixels / 8;
    work->of[WORK_PAIR_PASS] = rows * (float)passes * totals.blocks;
    work->of[WORK_PAIR_FETCH] =
        t->resident ? 0 : rows * pairs * (totals.pixels + 64 * totals.blocks);
    work->of[WORK_PIECE] = rows * totals.blocks;
}

/* Staging and multiplying, for all groups. */
static void count_products(const struct layer *layer, struct dsp_weights weights,
                           struct totals totals, struct dsp_tiling *t)
{
    int32_t batch_count = DIVIDE_UP(t->rows, t->batch_rows);
    float batches = (float)batch_count, groups = (float)t->planes.groups;
    float nonzero = (float)layer->weights.count * weights.density / (groups * (float)t->rows);
    struct dsp_work *work = &t->work;
    if (t->method == DSP_DENSE)
        count_dense(t, totals, batches, layer, work);
    else if (t->method == DSP_SPARSE)
        count_sparse(t, totals, batches, nonzero, weights, work);
    else
        count_pairs(t, totals, nonzero, work);
    work->of[WORK_CARRIED] = t->slabs > 1 ? (float)t->slabs * (float)t->rows * totals.pixels : 0;
    for (int term = 0; term < DSP_TERM_COUNT; term++)
        work->of[term] *= groups;
    dsp_count_staging(&t->planes, t->band_rows, work);
}

/* A measured layer keeps its accumulators, or computes them again if that is quicker. */
static void count_measuring(struct dsp_tiling *t, float outputs, float pieces)
{
    struct dsp_work keeping = {0};
    float cold = dsp_cold_share(2 * outputs);
    keeping.of[WORK_KEPT] = outputs;
    keeping.of[WORK_PIECE] = pieces;
    keeping.of[WORK_DDR_READ] = keeping.of[WORK_DDR_WRITE] = cold * 2 * outputs;
    /* A float's rounding must not make the room too small. */
    float bytes = (4 * outputs + KEPT_HEADER_BYTES * pieces) * 1.001F;
    bool keeps = bytes < MAX_KEPT_BYTES && dsp_work_cycles(&keeping) < dsp_work_cycles(&t->work);
    t->kept_bytes = keeps ? (uint32_t)bytes + 1 : 0;
    for (int term = 0; term < DSP_TERM_COUNT; term++)
        t->work.of[term] += keeps ? keeping.of[term] : t->work.of[term];
    t->work.of[WORK_MEASURED] = outputs;
}

void dsp_tiling_count(const struct net *net, const struct layer *layer,
                      struct dsp_tiling_options options, struct dsp_tiling *t)
{
    struct totals totals = totals_of(t);
    struct dsp_work *work = &t->work;
    *work = (struct dsp_work){0};
    count_products(layer, options.weights, totals, t);
    float rows = (float)t->planes.groups * (float)t->rows, outputs = rows * totals.pixels;
    if (options.measures) {
        int32_t row_pieces = t->planes.groups * DIVIDE_UP(t->rows, t->piece_rows);
        float columns = t->method == DSP_SPARSE ? totals.pixels / DSP_SPARSE_TILE : totals.blocks;
        count_measuring(t, outputs, (float)row_pieces * columns);
    }

    struct shape out = layer_output(net, layer, 0)->shape;
    float bytes = (float)shape_count(out), cold = dsp_cold_share(bytes + bytes);
    bool whole = t->out_pitch == out.w && layer->type == LAYER_CONVOLUTION;
    work->of[WORK_LAYER] = 1;
    work->of[WORK_ROW] = rows;
    work->of[WORK_OUTPUT] = outputs;
    work->of[WORK_EMITTED_PLANE] =
        whole ? 0 : totals.bands * (float)(out.c * t->planes.y.upsampling);
    if (layer->pooling == POOLING_AVERAGE || (layer->pooling == POOLING_MAX && out.w < 8))
        work->of[WORK_SLOW_BYTE] += 4 * bytes;
    else if (t->planes.x.upsampling > 2 ||
             (!whole && out.w < (t->planes.x.upsampling == 1 ? DSP_LEAST_FAST_WIDTH : 16)))
        work->of[WORK_SLOW_BYTE] += bytes;
    work->of[WORK_DDR_WRITE] += cold * bytes;
    work->of[WORK_DDR_JUMP] +=
        totals.bands > 1 && t->rows > 4 ? cold * totals.bands * (float)out.c : 0;
}
