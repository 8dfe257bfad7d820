/*
 * NEON as the Cortex-A15 has it. Its widest multiply-accumulate is vmlal.s8: eight products, added
 * in 16 bits. One weight to an entry means that no zero weight is ever multiplied.
 */
#include <arm_neon.h>

#include "engine/kernels/micro/micro.h"

enum { TILE_BLOCKS = 6 }; /* twelve of the sixteen registers */

/* NEON's loads and stores can step their pointer but take no offset. Hiding what the pointer is
 * keeps GCC from spending an instruction on each address. */
#define STEP(pointer, by)            \
    do {                             \
        (pointer) += (by);           \
        __asm__("" : "+r"(pointer)); \
    } while (0)

ALWAYS_INLINE const uint32_t *sum_chunk(const uint32_t *chunk, const uint8_t *staged,
                                        int16x8_t *sums, int blocks)
{
    const uint32_t *entry = chunk + 1, *end = entry + lower_half(chunk);
    UNROLLED for (int i = 0; i < 2 * blocks; i++) sums[i] = vdupq_n_s16((int16_t)upper_half(chunk));
    do {
        int8x8_t weight = vld1_dup_s8((const int8_t *)entry);
        const int8_t *at = (const int8_t *)staged + upper_half(entry);
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            int8x16_t pixels = vld1q_s8(at);
            STEP(at, BLOCK);
            sums[2 * i] = vmlal_s8(sums[2 * i], vget_low_s8(pixels), weight);
            sums[2 * i + 1] = vmlal_s8(sums[2 * i + 1], vget_high_s8(pixels), weight);
        }
    } while (++entry < end);
    return end;
}

ALWAYS_INLINE void add_sums(int32_t *tile, const int32_t *start, const int16x8_t *sums, int blocks)
{
    uint32_t *at = (uint32_t *)tile;
    uint32x4_t first = vdupq_n_u32(start ? (uint32_t)*start : 0);
    UNROLLED for (int i = 0; i < 2 * blocks; i++)
    {
        uint16x8_t words = vreinterpretq_u16_s16(sums[i]);
        vst1q_u32(at, vaddw_u16(start ? first : vld1q_u32(at), vget_low_u16(words)));
        STEP(at, 4);
        vst1q_u32(at, vaddw_u16(start ? first : vld1q_u32(at), vget_high_u16(words)));
        STEP(at, 4);
    }
}

ALWAYS_INLINE const uint32_t *sum_tile(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                       const int32_t *start, int blocks)
{
    int16x8_t sums[2 * TILE_BLOCKS];
    if (start) {
        stream = sum_chunk(stream, staged, sums, blocks);
        add_sums(tile, start, sums, blocks);
    }
    while (*stream) {
        stream = sum_chunk(stream, staged, sums, blocks);
        add_sums(tile, NULL, sums, blocks);
    }
    return stream + 1;
}

static const uint32_t *accumulate_sparse(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, size_t blocks)
{
    switch (blocks) {
        TILE_CASES_TO_6(sum_tile)
    default:
        __builtin_unreachable();
    }
}

static void scale(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators)
{
    uint32x4_t first = vdupq_n_u32(start ? (uint32_t)*start : 0);
    uint32_t *at = (uint32_t *)accumulators;
    for (size_t i = 0; i < blocks * BLOCK; i += 8) {
        uint16x8_t words = vmovl_u8(veor_u8(vld1_u8(bytes + i), vdup_n_u8(flip)));
        uint32x4_t low = start ? first : vld1q_u32(at + i);
        uint32x4_t high = start ? first : vld1q_u32(at + i + 4);
        vst1q_u32(at + i, vmlaq_n_u32(low, vmovl_u16(vget_low_u16(words)), (uint32_t)factor));
        vst1q_u32(at + i + 4, vmlaq_n_u32(high, vmovl_u16(vget_high_u16(words)), (uint32_t)factor));
    }
}

static void measure(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range)
{
    int32x4_t low = vdupq_n_s32(range->low), high = vdupq_n_s32(range->high);
    for (size_t i = 0; i < blocks * BLOCK; i += 4) {
        int32x4_t values = vld1q_s32(accumulators + i);
        uint32x4_t counted =
            valid ? vld1q_u32((const uint32_t *)valid + i) : vdupq_n_u32(UINT32_MAX);
        low = vbslq_s32(counted, vminq_s32(low, values), low);
        high = vbslq_s32(counted, vmaxq_s32(high, values), high);
    }
    int32x2_t lows = vmin_s32(vget_low_s32(low), vget_high_s32(low));
    int32x2_t highs = vmax_s32(vget_low_s32(high), vget_high_s32(high));
    *range = (struct range){vget_lane_s32(vpmin_s32(lows, lows), 0),
                            vget_lane_s32(vpmax_s32(highs, highs), 0)};
}

ALWAYS_INLINE uint16x4_t narrow_quarter(const int32_t **at, struct narrowing with)
{
    int32x4_t values = vmaxq_s32(vld1q_s32(*at), vdupq_n_s32(with.low));
    STEP(*at, 4);
    values = vminq_s32(values, vdupq_n_s32(with.high));
    return vaddhn_u32(vmulq_u32(vreinterpretq_u32_s32(values), vdupq_n_u32(with.factor)),
                      vdupq_n_u32(with.rounding));
}

static void narrow(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes)
{
    const struct narrowing with = *narrowing;
    for (; blocks--; bytes += BLOCK) {
        uint16x4_t quarters[4];
        UNROLLED for (int i = 0; i < 4; i++) quarters[i] = narrow_quarter(&accumulators, with);
        vst1q_u8(bytes, vcombine_u8(vshrn_n_u16(vcombine_u16(quarters[0], quarters[1]), 8),
                                    vshrn_n_u16(vcombine_u16(quarters[2], quarters[3]), 8)));
    }
}

static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    int32x4_t low = vdupq_n_s32(0), high = low;
    while (blocks--) {
        uint8x16_t block = vld1q_u8(bytes);
        STEP(bytes, BLOCK);
        UNROLLED for (int half = 0; half < 2; half++)
        {
            uint16x8_t words = vmovl_u8(half ? vget_high_u8(block) : vget_low_u8(block));
            int16x8_t signed_words = vreinterpretq_s16_u16(words), factors = vld1q_s16(values);
            STEP(values, 8);
            low = vmlal_s16(low, vget_low_s16(signed_words), vget_low_s16(factors));
            high = vmlal_s16(high, vget_high_s16(signed_words), vget_high_s16(factors));
        }
    }
    uint32x4_t sums = vaddq_u32(vreinterpretq_u32_s32(low), vreinterpretq_u32_s32(high));
    uint32x2_t pair = vadd_u32(vget_low_u32(sums), vget_high_u32(sums));
    return vget_lane_u32(vpadd_u32(pair, pair), 0);
}

const struct microkernels micro_neon = {
    .lanes = 1,
    .signed_pixels = true,
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    .tile_kernels = {{.rows = 1,
                      .width = 1,
                      .entry_limit = INT8_MAX,
                      .chunk_limit = UINT16_MAX / UINT8_MAX,
                      .tile_blocks = TILE_BLOCKS,
                      .accumulate = accumulate_sparse}},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
