/* Table, where each frame makes its own bytes. The arithmetic is that of ../reference/table.h. */
#include "engine/kernels/reference/table.h"

#include "engine/kernels/avx512/bytes64.h"
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/drivers.h"

enum { BYTES = 256 };

static int32_t least_byte(__m512i bytes)
{
    return least_word(_mm512_min_epu8(bytes, _mm512_srli_epi16(bytes, 8)));
}

static struct range range_of_elements(const uint8_t *in, int64_t count, uint8_t flip)
{
    const __m512i flips = _mm512_set1_epi8((char)flip);
    __m512i low = _mm512_set1_epi8(-1), high = _mm512_setzero_si512();
    int64_t at = 0;
    for (; at + VECTOR <= count; at += VECTOR) {
        __m512i bytes = _mm512_loadu_si512(in + at) ^ flips;
        low = _mm512_min_epu8(low, bytes);
        high = _mm512_max_epu8(high, bytes);
    }
    const uint64_t lanes = first_lanes(count - at);
    const __m512i last = load_lanes(lanes, in, at) ^ flips;
    low = _mm512_mask_min_epu8(low, lanes, low, last);
    high = _mm512_mask_max_epu8(high, lanes, high, last);
    return (struct range){least_byte(low) - flip, UINT8_MAX - least_byte(~high) - flip};
}

static __m512 clamped(__m512 values, float low, float high)
{
    return _mm512_min_ps(_mm512_max_ps(values, _mm512_set1_ps(low)), _mm512_set1_ps(high));
}

/* Sixteen elements' segments only rise or only fall, and mostly lie within two vectors of knots. */
static void fetch_knots(const struct table_line *line, __m512i segments, __m512 ends[2])
{
    const uint8_t *knots = line->knots->data + line->first_knot * sizeof(float);
    const __m512i least = line->step < 0
                              ? _mm512_permutexvar_epi32(_mm512_set1_epi32(BLOCK - 1), segments)
                              : _mm512_broadcastd_epi32(_mm512_castsi512_si128(segments));
    const __m512i picks = _mm512_sub_epi32(segments, least);
    if (_mm512_cmpge_epu32_mask(picks, _mm512_set1_epi32(2 * BLOCK - 1))) {
        ends[0] = _mm512_i32gather_ps(segments, knots, sizeof(float));
        ends[1] = _mm512_i32gather_ps(segments, knots + sizeof(float), sizeof(float));
        return;
    }
    const int32_t first = _mm512_cvtsi512_si32(least),
                  left = (int32_t)line->last_segment + 2 - first;
    const uint32_t lanes = _bzhi_u32(UINT32_MAX, (uint32_t)MIN(left, 2 * BLOCK));
    const uintptr_t at = (uintptr_t)knots + (size_t)first * sizeof(float);
    const __m512 near = _mm512_maskz_loadu_ps((__mmask16)lanes, (const void *)at);
    const __m512 far =
        _mm512_maskz_loadu_ps((__mmask16)(lanes >> BLOCK), (const void *)(at + VECTOR));
    ends[0] = _mm512_permutex2var_ps(near, picks, far);
    ends[1] = _mm512_permutex2var_ps(near, _mm512_add_epi32(picks, _mm512_set1_epi32(1)), far);
}

/* Sets the accumulators of the elements' bytes. Others in their blocks repeat the nearest. */
static void evaluate(const struct table_line *line, struct range elements,
                     int32_t *restrict accumulators, struct range64 *restrict seen)
{
    const __m512 steps = _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const int32_t from = elements.low & -BLOCK;
    /* In two loops, as one would be a single long chain for each block. */
    __m512 positions[BYTES / BLOCK];
    __m512i segments[BYTES / BLOCK];
    for (int32_t first = from, i = 0; first <= elements.high; first += BLOCK, i++) {
        __m512 inputs = clamped(steps + (float)first, (float)elements.low, (float)elements.high);
        positions[i] = inputs * line->step + line->start;
        segments[i] = _mm512_cvttps_epi32(clamped(positions[i], 0, line->last_segment));
    }
    for (int32_t first = from, i = 0; first <= elements.high; first += BLOCK, i++) {
        __m512 ends[2];
        fetch_knots(line, segments[i], ends);
        __m512 values =
            ends[0] + (positions[i] - _mm512_cvtepi32_ps(segments[i])) * (ends[1] - ends[0]);
        __m512i sums =
            _mm512_cvtps_epi32(clamped(values * line->scale + line->offset,
                                       -FLOAT_ACCUMULATOR_LIMIT, FLOAT_ACCUMULATOR_LIMIT));
        _mm512_store_si512(accumulators + (uint8_t)first, sums);
        *seen =
            (struct range64){_mm512_min_epi32(seen->low, sums), _mm512_max_epi32(seen->high, sums)};
    }
}

static void run_table(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    const size_t channels = table_channels(call->layer),
                 length = shape_count(input->shape) / channels;
    int32_t *accumulators = call->scratch;
    struct range *elements = (void *)(accumulators + channels * BYTES);
    for (size_t c = 0; c < channels; c++)
        elements[c] = range_of_elements(call->in[0] + c * length, (int64_t)length,
                                        unsigned_flip(input->dtype));
    struct range64 seen = range64_of(EMPTY_RANGE);
    for (size_t c = 0; c < channels; c++) {
        const struct table_line line = table_line(call->layer, call->input_qs[0], c);
        evaluate(&line, elements[c], accumulators + c * BYTES, &seen);
    }
    if (call->measure)
        call_set_range(call, range64_reduced(seen));
    const struct narrower narrower = narrower_for(call);
    for (size_t c = channels; c--;) {
        _Alignas(VECTOR) uint8_t bytes[BYTES];
        narrow_pixels(&narrower, accumulators + c * BYTES, BYTES, bytes);
        narrower.micro->look_up(bytes, call->in[0] + c * length, length, call->out[0] + c * length);
    }
}

bool avx512_table(const struct kernel_request *request, struct kernel *kernel, struct error *err)
{
    const struct kernel reference = *kernel;
    if (!vector_choose_kernel(request, kernel, err))
        return false;
    /* That one declines short channels, and with stored ranges it has made its bytes at load. */
    if (request->measures && kernel->run != reference.run) {
        kernel->run = run_table;
        kernel->scratch_bytes =
            table_channels(request->layer) * (BYTES * sizeof(int32_t) + sizeof(struct range));
    }
    return true;
}
