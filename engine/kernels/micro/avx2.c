/* AVX2's microkernels, other than the tile kernels. */
#include "engine/kernels/micro/avx2.h"

#include "engine/kernels/channelwise/loops.h"

static void scale(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators)
{
    __m256i times = _mm256_set1_epi32(factor), first = _mm256_set1_epi32(start ? *start : 0);
    for (int32_t *at = accumulators; blocks--; at += BLOCK, bytes += BLOCK) {
        __m128i flipped =
            _mm_xor_si128(_mm_loadu_si128((const void *)bytes), _mm_set1_epi8((char)flip));
        __m256i words = _mm256_cvtepu8_epi16(flipped);
        store(at, _mm256_add_epi32(_mm256_mullo_epi32(widen_first(words), times),
                                   start ? first : load(at)));
        store(at + 8, _mm256_add_epi32(_mm256_mullo_epi32(widen_second(words), times),
                                       start ? first : load(at + 8)));
    }
}

static int32_t least_lane(__m256i lanes)
{
    __m128i half = _mm_min_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    half = _mm_min_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

static struct range reduced(__m256i low, __m256i high)
{
    return (struct range){least_lane(low),
                          ~least_lane(_mm256_xor_si256(high, _mm256_set1_epi32(-1)))};
}

static void measure(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range)
{
    __m256i low = _mm256_set1_epi32(range->low), high = _mm256_set1_epi32(range->high);
    __m256i stand_in = _mm256_set1_epi32(range->low);
    for (size_t i = 0; i < blocks * BLOCK; i += BLOCK) {
        __m256i first = load(accumulators + i), second = load(accumulators + i + 8);
        if (valid) {
            first = _mm256_blendv_epi8(stand_in, first, load(valid + i));
            second = _mm256_blendv_epi8(stand_in, second, load(valid + i + 8));
        }
        low = _mm256_min_epi32(low, _mm256_min_epi32(first, second));
        high = _mm256_max_epi32(high, _mm256_max_epi32(first, second));
    }
    *range = reduced(low, high);
}

struct narrowing_lanes {
    __m256i low, high, factor, rounding;
};

static struct narrowing_lanes lanes_of(const struct narrowing *narrowing)
{
    return (struct narrowing_lanes){_mm256_set1_epi32(narrowing->low),
                                    _mm256_set1_epi32(narrowing->high),
                                    _mm256_set1_epi32((int32_t)narrowing->factor),
                                    _mm256_set1_epi32((int32_t)narrowing->rounding)};
}

static __m256i narrow_half(__m256i values, const struct narrowing_lanes *with)
{
    values = _mm256_min_epi32(_mm256_max_epi32(values, with->low), with->high);
    values = _mm256_add_epi32(_mm256_mullo_epi32(values, with->factor), with->rounding);
    return _mm256_srli_epi32(values, 24);
}

ALWAYS_INLINE __m256i narrow_block(const int32_t *at, const struct narrowing_lanes *with)
{
    return _mm256_packus_epi32(narrow_half(load(at), with), narrow_half(load(at + 8), with));
}

static __m256i pack_blocks(__m256i first, __m256i second)
{
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), 0xd8);
}

static void narrow(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes)
{
    const struct narrowing_lanes with = lanes_of(narrowing);
    const int32_t *at = accumulators;
    for (; blocks >= 2; blocks -= 2, at += 2 * BLOCK, bytes += 2 * BLOCK)
        store(bytes, pack_blocks(narrow_block(at, &with), narrow_block(at + BLOCK, &with)));
    if (blocks) {
        __m256i last = narrow_block(at, &with);
        _mm_storeu_si128((void *)bytes, _mm256_castsi256_si128(pack_blocks(last, last)));
    }
}

/* A last block that would run over is moved back, and does some pixels again. */
ALWAYS_INLINE size_t sum_pair(const struct pair_sum *sum, size_t at, __m256i sums[2])
{
    at = MIN(at, sum->count - BLOCK);
    __m256i words[2];
    UNROLLED for (int i = 0; i < 2; i++) words[i] = _mm256_cvtepu8_epi16(
        _mm_loadu_si128((const void *)(sum->in[i] + at)) ^ _mm_set1_epi8((char)sum->flips[i]));
    __m256i factors = _mm256_unpacklo_epi16(_mm256_set1_epi16(sum->factors[0]),
                                            _mm256_set1_epi16(sum->factors[1]));
    __m256i bias = _mm256_set1_epi32(sum->bias);
    sums[0] = _mm256_add_epi32(
        _mm256_madd_epi16(_mm256_unpacklo_epi16(words[0], words[1]), factors), bias);
    sums[1] = _mm256_add_epi32(
        _mm256_madd_epi16(_mm256_unpackhi_epi16(words[0], words[1]), factors), bias);
    return at;
}

static void narrow_pair(const struct pair_sum *given, const struct narrowing *narrowing,
                        uint8_t *bytes)
{
    const struct pair_sum sum = *given;
    const struct narrowing_lanes with = lanes_of(narrowing);
    for (size_t at = 0; at < sum.count; at += BLOCK) {
        __m256i sums[2];
        uint8_t *to = bytes + sum_pair(&sum, at, sums);
        __m256i words =
            _mm256_packus_epi32(narrow_half(sums[0], &with), narrow_half(sums[1], &with));
        _mm_storeu_si128((void *)to, _mm256_castsi256_si128(pack_blocks(words, words)));
    }
}

static void measure_pair(const struct pair_sum *given, struct range *range)
{
    const struct pair_sum sum = *given;
    __m256i low = _mm256_set1_epi32(range->low), high = _mm256_set1_epi32(range->high);
    for (size_t at = 0; at < sum.count; at += BLOCK) {
        __m256i sums[2];
        sum_pair(&sum, at, sums);
        low = _mm256_min_epi32(low, _mm256_min_epi32(sums[0], sums[1]));
        high = _mm256_max_epi32(high, _mm256_max_epi32(sums[0], sums[1]));
    }
    *range = reduced(low, high);
}

/* Sixteen entries at a time. The saturating sum sets the top bit, which gives 0, for all others. */
static void look_up(const uint8_t table[256], const uint8_t *in, size_t count, uint8_t *out)
{
    size_t at = 0;
    for (; at + 2 * BLOCK <= count; at += 2 * BLOCK) {
        __m256i bytes = load(in + at), found = _mm256_setzero_si256();
        UNROLLED for (int i = 0; i < 16; i++)
        {
            __m256i part =
                _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 16 * i)));
            found |= _mm256_shuffle_epi8(part, _mm256_adds_epu8(bytes, _mm256_set1_epi8(0x70)));
            bytes = _mm256_sub_epi8(bytes, _mm256_set1_epi8(16));
        }
        store(out + at, found);
    }
    for (; at < count; at++)
        out[at] = table[in[at]];
}

static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    __m256i sums = _mm256_setzero_si256();
    UNROLLED for (size_t i = 0; i < blocks * BLOCK; i += BLOCK)
    {
        __m256i words = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(bytes + i)));
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(words, load(values + i)));
    }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

const struct microkernels micro_avx2 = {
    .order = {0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15},
    /* Cycles, fitted to layer times on Zen 5. */
    .tile_kernels = {{.rows = 1,
                      .lanes = 2,
                      .width = 1,
                      .entry_limit = INT16_MAX / UINT8_MAX,
                      .chunk_limit = UINT16_MAX / UINT8_MAX,
                      .tile_blocks = 12,
                      .entry_cycles = {0.3F, 0.68F},
                      .chunk_cycles = {3, 1.3F},
                      .stream_cycles = {20, 4},
                      .accumulate = avx2_accumulate_sparse},
                     {.rows = DENSE_ROWS,
                      .lanes = 2,
                      .width = 2,
                      .entry_limit = 2 * INT16_MAX,
                      .tile_blocks = 12,
                      .entry_cycles = {0, 4.45F},
                      .stream_cycles = {24, 20},
                      .panel_cycles = {0, 2.4F},
                      .fill_panel = avx2_fill_panel,
                      .accumulate = avx2_accumulate_dense},
                     {.rows = 1,
                      .lanes = QUAD_LANES,
                      .width = 1,
                      .entry_limit = INT16_MAX / UINT8_MAX,
                      .chunk_limit = UINT16_MAX / UINT8_MAX,
                      .tile_blocks = 2 * QUAD_BLOCKS,
                      .entry_cycles = {0.3F, 1.1F},
                      .chunk_cycles = {1, 1.1F},
                      .stream_cycles = {30, 4},
                      .accumulate = avx2_accumulate_quads}},
    .output_cycles = 0.3F,
    .channelwise = &channelwise_avx2,
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .narrow_pair = narrow_pair,
    .measure_pair = measure_pair,
    .look_up = look_up,
    .dot = dot,
};
