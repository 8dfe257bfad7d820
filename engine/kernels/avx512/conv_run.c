/* The loops of a convolution: sections, bands, batches of rows, tiles, slabs. */
#include "engine/kernels/avx512/conv.h"

struct pass {
    const struct layer_call *call;
    const struct vnni_conv *conv;
    uint8_t *scratch;          /* this worker's */
    int32_t staged;            /* the section and band that it holds */
    enum finish finish;        /* FINISH_NOTHING where the sums are requantised one by one */
    bool multiplies;           /* or else it finds the sums kept */
    int32_t *kept;             /* the next tile's place among them; NULL if none are */
    int32_t parts, first_part; /* they go round from this one */
    struct range64 seen;
    struct narrowing64 narrowing;
};

static uint8_t *scratch_at(const struct pass *pass, size_t offset)
{
    return pass->scratch + offset;
}

static void multiply_tile(const struct pass *pass, struct tile *tile, const uint32_t *stream)
{
    static multiply_fn *const multiply[METHOD_COUNT] = {
        vnni_multiply_bundles, vnni_multiply_singles, vnni_multiply_triples};
    const struct vnni_layout *layout = &pass->conv->layout;
    const uint8_t *staged = tile->staged;
    const int32_t *starts = tile->starts;
    for (int32_t slab = layout->planes.slabs; slab--;) {
        tile->finish = slab ? FINISH_NOTHING : pass->finish;
        tile->keeps = pass->kept || tile->finish == FINISH_NOTHING;
        stream = multiply[layout->method](tile, stream);
        tile->starts = NULL;
        tile->staged += (size_t)layout->planes.slab_bundles * (size_t)layout->planes.bundle_stride;
    }
    tile->staged = staged;
    tile->starts = starts;
}

static void run_tiles(struct pass *pass, struct tile *tile, size_t pixels, const uint32_t *stream)
{
    const struct vnni_layout *layout = &pass->conv->layout;
    size_t most = layout->method == METHOD_BUNDLES ? DENSE_VECTORS : ROW_VECTORS;
    for (size_t left = DIVIDE_UP(pixels, VECTOR), size; left > 0; left -= size) {
        /* A tile of one vector is slow. */
        size = left <= ROW_VECTORS ? left : left == ROW_VECTORS + 1 ? 3 : most;
        tile->vectors = (int32_t)size;
        tile->pixels = (int32_t)MIN(pixels, size * VECTOR);
        if (pass->kept) {
            tile->sums = pass->kept;
            pass->kept += (size_t)layout->planes.batch_rows * size * VECTOR;
        }
        if (pass->multiplies)
            multiply_tile(pass, tile, stream);
        else
            vnni_finish(tile);
        if (pass->finish == FINISH_NOTHING)
            vnni_requantise(tile, method_order(layout->method), &pass->call->requant);
        pixels -= (size_t)tile->pixels;
        tile->staged += size * VECTOR * (size_t)pixel_bytes(layout);
        tile->outlets += size;
    }
}

/* The four phases of a deconvolution's output channel are consecutive rows of the batch. */
static void interleave_phases(const struct pass *pass, struct band band, int32_t first_row,
                              int32_t rows)
{
    const struct vnni_layout *layout = &pass->conv->layout;
    const struct shape shape = call_output(pass->call, 0)->shape;
    const size_t apart = layout->band_bytes, pitch = (size_t)layout->planes.pitch;
    const int32_t height = MIN(2 * band.rows, shape.h - 2 * band.first);
    for (int32_t row = 0; row < rows; row += 4) {
        const uint8_t *phases = scratch_at(pass, layout->band_at + (size_t)row * apart);
        uint8_t *to = pass->call->out[0] + (size_t)(first_row + row) / 4 * shape_area(shape) +
                      (size_t)(2 * band.first) * (size_t)shape.w;
        for (int32_t y = 0; y < height; y++, to += shape.w) {
            const uint8_t *even = phases + (size_t)(y % 2 * 2) * apart + (size_t)(y / 2) * pitch;
            for (int32_t x = 0; x < shape.w; x += VECTOR, even += VECTOR / 2) {
                prefetch_at(to, x + 1024);
                __m512i low = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)even));
                __m512i high =
                    _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(even + apart)));
                _mm512_mask_storeu_epi8(to + x, first_lanes(shape.w - x),
                                        low | _mm512_slli_epi16(high, 8));
            }
        }
    }
}

static struct tile first_tile(struct pass *pass, struct band band, bool last, int32_t row)
{
    const struct vnni_layout *layout = &pass->conv->layout;
    const struct conv_layout *planes = &layout->planes;
    const size_t area = shape_area(call_output(pass->call, 0)->shape);
    const int32_t end =
        (band.group * layout->section_groups + section_groups(layout, band.group)) * planes->rows;
    struct tile tile = {
        .staged = pass->scratch,
        .rows = MIN(planes->batch_rows, end - row),
        .starts = (const int32_t *)pass->call->scratch + layout->starts_at / sizeof(int32_t) + row,
        .sums = (void *)scratch_at(pass, layout->sums_at),
        .keeps = true,
        .finish = pass->finish,
        .seen = &pass->seen,
        .narrowing = &pass->narrowing,
        .outlets = pass->conv->outlets[last],
        .phase_apart =
            output_phases(planes) > 1 ? DIVIDE_UP(band_pixels(planes, band.rows), VECTOR) : 0,
        .out = scratch_at(pass, layout->band_at),
        .out_apart = layout->band_bytes,
    };
    if (!layout->band_bytes && tile.rows > 0) {
        tile.compresses = planes->pitch != planes->x.out;
        tile.out =
            pass->call->out[0] + (size_t)row * area + (size_t)band.first * (size_t)planes->x.out;
        tile.out_apart = area;
        tile.out_ahead =
            layout->method == METHOD_BUNDLES ? DENSE_ROWS * area : 2 * ROW_VECTORS * VECTOR;
    }
    return tile;
}

static void run_batch(void *context, int worker, int32_t part)
{
    struct pass *pass = (struct pass *)context + worker;
    const struct layer_call *call = pass->call;
    const struct vnni_conv *conv = pass->conv;
    const struct vnni_layout *layout = &conv->layout;
    const struct conv_layout *planes = &layout->planes;
    part = (part + pass->first_part) % pass->parts;
    const int32_t place = part / planes->batches, batch = part % planes->batches;
    const int32_t section = place / planes->bands, index = place % planes->bands;
    const int32_t row =
        section * layout->section_groups * planes->rows + batch * planes->batch_rows;
    const struct band band = band_at(planes, section, index);
    const bool last = index == planes->bands - 1;
    struct tile tile = first_tile(pass, band, last, row);
    if (tile.rows <= 0)
        return; /* the last section is shorter */
    if (call->measure && layout->batch_kept_bytes)
        pass->kept = (void *)((uint8_t *)call->scratch + layout->kept_at +
                              (size_t)part * layout->batch_kept_bytes);
    if (pass->multiplies && pass->staged != place)
        vnni_stage(call, conv, section, index, pass->scratch);
    pass->staged = place;

    run_tiles(pass, &tile, band_pixels(planes, band.rows),
              conv->batches[section * planes->batches + batch]);
    if (!layout->band_bytes || pass->finish == FINISH_MEASURE)
        return;
    const struct shape shape = call_output(call, 0)->shape;
    if (conv->poolers[last]) {
        uint8_t *out = call->out[0] + (size_t)row * shape_area(shape) +
                       (size_t)(band.first / 2) * (size_t)shape.w;
        pooler_run(conv->poolers[last], (struct pooled_planes){tile.out, out, tile.out_apart,
                                                               shape_area(shape), tile.rows});
    } else {
        interleave_phases(pass, band, row, tile.rows);
    }
}

static struct narrowing64 narrowing_in_order(const struct narrowing *narrowing, enum method method)
{
    if (method == METHOD_BUNDLES)
        return narrowing64_for(narrowing, ORDER_PLAIN);
    return method == METHOD_SINGLES ? narrowing64_for(narrowing, ORDER_UNPACKED)
                                    : narrowing64_for(narrowing, ORDER_STRIDED);
}

/* A second pass begins with what is still in a cache. It goes forwards, as the prefetches do. */
static int32_t first_cached_part(const struct layer_call *call, const struct vnni_layout *layout,
                                 int32_t parts)
{
    size_t each = layout->recomputes
                      ? DIVIDE_UP(shape_count(call_input(call, 0)->shape), (size_t)parts)
                      : layout->batch_kept_bytes;
    return parts - (int32_t)MIN(3 * FAR_BYTES / 2 / each + 1, (size_t)parts);
}

void vnni_run(struct layer_call *call)
{
    const struct vnni_conv *conv = call->kernel->packed;
    const struct vnni_layout *layout = &conv->layout;
    const int32_t parts = layout->sections * layout->planes.bands * layout->planes.batches;
    uint8_t *scratch = call->scratch;
    struct pass passes[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        passes[i] = (struct pass){call,
                                  conv,
                                  scratch + (call->helper ? i * layout->worker_bytes : 0),
                                  -1,
                                  FINISH_MEASURE,
                                  true,
                                  .parts = parts,
                                  .seen = range64_of(EMPTY_RANGE)};
    conv_load_starts(call, &layout->planes, conv->corrections,
                     (void *)(scratch + layout->starts_at));
    if (call->measure) {
        parts_run(call, parts, false, run_batch, passes);
        call_set_range(
            call, range_joined(range64_reduced(passes[0].seen), range64_reduced(passes[1].seen)));
    }
    const struct narrowing narrowing = narrower_for(call).narrowing;
    for (struct pass *pass = passes; pass < passes + WORKERS; pass++) {
        pass->multiplies = !call->measure || layout->recomputes;
        pass->first_part = call->measure ? first_cached_part(call, layout, parts) : 0;
        pass->finish = narrowing.factor ? FINISH_NARROW : FINISH_NOTHING;
        pass->narrowing = narrowing_in_order(&narrowing, layout->method);
    }
    parts_run(call, parts, false, run_batch, passes);
}
