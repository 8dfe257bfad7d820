/* Layers whose accumulators wait in a band, until they are pooled or their phases interleaved. */
#include "engine/kernels/avx512/conv.h"

static __m512i every_other(__m512i first, __m512i second, int from)
{
    const __m512i evens =
        _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return _mm512_permutex2var_epi32(first, _mm512_add_epi32(evens, _mm512_set1_epi32(from)),
                                     second);
}

static __m512i greater_at(const int32_t *upper, const int32_t *lower)
{
    return _mm512_max_epi32(_mm512_loadu_si512(upper), _mm512_loadu_si512(lower));
}

/* The range is that before pooling, which hides the least and may drop a last row or column. */
static void measure_unpooled(struct emitter *emitter, const struct waiting_band *waiting)
{
    const struct conv_layout *planes = &waiting->layout->planes;
    if (!emitter_needs_least(emitter) && 2 * waiting->shape.w >= planes->x.out &&
        2 * waiting->shape.h >= planes->y.out)
        return;
    struct range64 seen = emitter->others;
    size_t vectors = DIVIDE_UP(band_pixels(planes, waiting->band.rows), VECTOR);
    for (size_t row = 0; row < (size_t)waiting->rows; row++) {
        for (size_t i = 0; i < vectors; i++) {
            sums32 sums[QUARTERS];
            load_sums(waiting->sums + row * waiting->layout->band_sums + i * VECTOR, sums,
                      QUARTERS);
            measure64(&seen, sums, waiting->outlets[i].outputs);
        }
    }
    emitter->others = seen;
}

/* Requantising keeps the order of accumulators, so they can be pooled first. */
void vnni_emit_pooled(struct emitter *emitter, const struct waiting_band *waiting)
{
    const struct conv_layout *planes = &waiting->layout->planes;
    const struct band band = waiting->band;
    const size_t pitch = (size_t)planes->pitch, apart = waiting->layout->band_sums;
    const int32_t width = waiting->shape.w, pairs = planes->x.out / 2;
    const int32_t height = MIN(DIVIDE_UP(band.rows, 2), waiting->shape.h - band.first / 2);
    const size_t count = (size_t)height * (size_t)width, area = shape_area(waiting->shape);
    if (emitter->mode == EMIT_SPLIT)
        measure_unpooled(emitter, waiting);
    int32_t *to = waiting->spare;
    for (size_t row = 0; row < (size_t)waiting->rows; row++) {
        const int32_t *upper = waiting->sums + row * apart;
        for (int32_t y = 0; y < height; y++, upper += 2 * pitch, to += width) {
            /* A last window may overhang, below and to the right. */
            const int32_t *lower = 2 * y + 1 < band.rows ? upper + pitch : upper;
            for (int32_t x = 0; x < width; x += BLOCK) {
                __m512i left = greater_at(upper + 2 * x, lower + 2 * x);
                __m512i right = greater_at(upper + 2 * x + BLOCK, lower + 2 * x + BLOCK);
                __m512i even = every_other(left, right, 0);
                __mmask16 whole = (__mmask16)_bzhi_u32(UINT16_MAX, (uint32_t)MIN(pairs - x, BLOCK));
                _mm512_storeu_si512(
                    to + x, _mm512_mask_max_epi32(even, whole, even, every_other(left, right, 1)));
            }
        }
    }
    uint8_t *out =
        waiting->out + (size_t)waiting->first_row * area + (size_t)(band.first / 2 * width);
    if (count == area)
        emitter_put_run(emitter, waiting->spare, count * (size_t)waiting->rows, out);
    for (size_t row = 0; count < area && row < (size_t)waiting->rows; row++)
        emitter_put_run(emitter, waiting->spare + row * count, count, out + row * area);
}

/* The four phases of a deconvolution's output channel are consecutive rows. */
void vnni_emit_interleaved(struct emitter *emitter, const struct waiting_band *waiting)
{
    const __m512i zip = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const struct band band = waiting->band;
    const size_t pitch = (size_t)waiting->layout->planes.pitch, apart = waiting->layout->band_sums;
    const size_t width = (size_t)waiting->shape.w;
    const size_t height = (size_t)MIN(2 * band.rows, waiting->shape.h - 2 * band.first);
    uint8_t *out = waiting->out + (size_t)(waiting->first_row / 4) * shape_area(waiting->shape) +
                   (size_t)(2 * band.first) * width;
    for (size_t row = 0; row < (size_t)waiting->rows; row += 4, out += shape_area(waiting->shape)) {
        for (size_t y = 0; y < height; y++) {
            const int32_t *even = waiting->sums + (row + y % 2 * 2) * apart + y / 2 * pitch;
            for (size_t x = 0; x < width; x += BLOCK, even += BLOCK / 2)
                _mm512_storeu_si512(
                    waiting->spare + y * width + x,
                    _mm512_permutex2var_epi32(
                        _mm512_castsi256_si512(_mm256_loadu_si256((const void *)even)), zip,
                        _mm512_castsi256_si512(_mm256_loadu_si256((const void *)(even + apart)))));
        }
        emitter_put_run(emitter, waiting->spare, height * width, out);
    }
}
