/* The loops of a convolution: sections, bands, batches of rows, tiles, slabs. */
#include "engine/kernels/avx512/conv.h"

struct pass {
    const struct layer_call *call;
    const struct vnni_conv *conv;
    enum finish finish; /* FINISH_NOTHING where the sums are requantised one by one */
    bool multiplies;    /* or else it finds the sums kept */
    int32_t *kept;      /* the next tile's place among them; NULL if none are */
    struct range64 seen;
    struct narrowing64 narrowing;
};

static uint8_t *scratch_at(const struct pass *pass, size_t offset)
{
    return (uint8_t *)pass->call->scratch + offset;
}

static void multiply_tile(const struct pass *pass, struct tile tile, const uint32_t *stream)
{
    static multiply_fn *const multiply[METHOD_COUNT] = {
        vnni_multiply_bundles, vnni_multiply_singles, vnni_multiply_triples};
    const struct vnni_layout *layout = &pass->conv->layout;
    for (int32_t slab = layout->planes.slabs; slab--;) {
        tile.finish = slab ? FINISH_NOTHING : pass->finish;
        tile.keeps = pass->kept || tile.finish == FINISH_NOTHING;
        stream = multiply[layout->method](&tile, stream);
        tile.starts = NULL;
        tile.staged += (size_t)layout->planes.slab_bundles * (size_t)layout->planes.bundle_stride;
    }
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
            multiply_tile(pass, *tile, stream);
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

static void run_band(struct pass *pass, int32_t section, int32_t index)
{
    const struct layer_call *call = pass->call;
    const struct vnni_conv *conv = pass->conv;
    const struct vnni_layout *layout = &conv->layout;
    const struct conv_layout *planes = &layout->planes;
    const struct shape shape = call_output(call, 0)->shape;
    const struct band band = band_at(planes, section, index);
    const size_t pixels = band_pixels(planes, band.rows), area = shape_area(shape);
    const bool last = index == planes->bands - 1, direct = !layout->band_bytes;
    if (call->measure && layout->band_kept_bytes)
        pass->kept = (void *)scratch_at(
            pass, layout->kept_at + ((size_t)section * (size_t)planes->bands + (size_t)index) *
                                        layout->band_kept_bytes);
    if (pass->multiplies)
        vnni_stage(call, conv, section, index);

    int32_t row = section * layout->section_groups * planes->rows;
    const int32_t end = row + section_groups(layout, section) * planes->rows;
    for (const uint32_t **stream = conv->batches + section * planes->batches; row < end;
         row += planes->batch_rows) {
        struct tile tile = {
            .staged = call->scratch,
            .rows = MIN(planes->batch_rows, end - row),
            .starts = (const int32_t *)(void *)scratch_at(pass, layout->starts_at) + row,
            .sums = (void *)scratch_at(pass, layout->sums_at),
            .finish = pass->finish,
            .seen = &pass->seen,
            .narrowing = &pass->narrowing,
            .outlets = conv->outlets[last],
            .phase_apart = output_phases(planes) > 1 ? DIVIDE_UP(pixels, VECTOR) : 0,
            .compresses = direct && planes->pitch != planes->x.out,
            .out = direct ? call->out[0] + (size_t)row * area +
                                (size_t)band.first * (size_t)planes->x.out
                          : scratch_at(pass, layout->band_at),
            .out_apart = direct ? area : layout->band_bytes,
            .out_ahead = !direct                            ? 0
                         : layout->method == METHOD_BUNDLES ? DENSE_ROWS * area
                                                            : 2 * ROW_VECTORS * VECTOR,
        };
        run_tiles(pass, &tile, pixels, *stream++);
        if (direct || pass->finish == FINISH_MEASURE)
            continue;
        if (conv->poolers[last])
            pooler_run(conv->poolers[last],
                       (struct pooled_planes){tile.out,
                                              call->out[0] + (size_t)row * area +
                                                  (size_t)(band.first / 2) * (size_t)shape.w,
                                              tile.out_apart, area, tile.rows});
        else
            interleave_phases(pass, band, row, tile.rows);
    }
}

static void run_pass(struct pass *pass, bool backwards)
{
    const struct vnni_layout *layout = &pass->conv->layout;
    for (int32_t section = 0; section < layout->sections; section++)
        for (int32_t band = 0; band < layout->planes.bands; band++)
            run_band(pass, backwards ? layout->sections - 1 - section : section,
                     backwards ? layout->planes.bands - 1 - band : band);
}

void vnni_run(struct layer_call *call)
{
    const struct vnni_conv *conv = call->kernel->packed;
    const struct vnni_layout *layout = &conv->layout;
    struct pass pass = {call, conv, FINISH_MEASURE, true, .seen = range64_of(EMPTY_RANGE)};
    conv_load_starts(call, &layout->planes, conv->corrections,
                     (void *)scratch_at(&pass, layout->starts_at));
    if (call->measure) {
        run_pass(&pass, false);
        call_set_range(call, range64_reduced(pass.seen));
        pass.multiplies = layout->recomputes;
    }
    const struct narrowing narrowing = narrower_for(call).narrowing;
    pass.finish = narrowing.factor ? FINISH_NARROW : FINISH_NOTHING;
    if (layout->method == METHOD_BUNDLES)
        pass.narrowing = narrowing64_for(&narrowing, ORDER_PLAIN);
    else if (layout->method == METHOD_SINGLES)
        pass.narrowing = narrowing64_for(&narrowing, ORDER_UNPACKED);
    else
        pass.narrowing = narrowing64_for(&narrowing, ORDER_STRIDED);
    /* What the first pass touched last is still in a cache. */
    run_pass(&pass, call->measure);
}
