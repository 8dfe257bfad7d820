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

static struct range reduced(int32x4_t low, int32x4_t high)
{
    int32x2_t lows = vmin_s32(vget_low_s32(low), vget_high_s32(low));
    int32x2_t highs = vmax_s32(vget_low_s32(high), vget_high_s32(high));
    return (struct range){vget_lane_s32(vpmin_s32(lows, lows), 0),
                          vget_lane_s32(vpmax_s32(highs, highs), 0)};
}

/* One instruction for two vectors, which GCC has no intrinsic for on 32-bit ARM. */
ALWAYS_INLINE int32x4x2_t load_two(const int32_t **at)
{
#ifdef __arm__
    int32x4x2_t two;
    __asm__("vld1.32 %h0, [%1]!" : "=w"(two), "+r"(*at) : "m"(*(const int32_t(*)[8]) * at));
    return two;
#else
    *at += 8;
    return vld1q_s32_x2(*at - 8);
#endif
}

static void measure(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range)
{
    const int32x4_t stand_in = vdupq_n_s32(range->low);
    int32x4_t low = stand_in, high = vdupq_n_s32(range->high);
    while (blocks--) {
        UNROLLED for (int half = 0; half < 2; half++)
        {
            int32x4x2_t values = load_two(&accumulators);
            if (valid) {
                int32x4x2_t counted = load_two(&valid);
                UNROLLED for (int i = 0; i < 2; i++) values.val[i] =
                    vbslq_s32(vreinterpretq_u32_s32(counted.val[i]), values.val[i], stand_in);
            }
            low = vminq_s32(low, vminq_s32(values.val[0], values.val[1]));
            high = vmaxq_s32(high, vmaxq_s32(values.val[0], values.val[1]));
        }
    }
    *range = reduced(low, high);
}

/*
 * vqrdmulh is TI's product and rounding in one, and narrowing saturates, so nothing is clamped
 * before. Only an unsigned output can have a lower top than its type's, by ReLU6 or as an s8's
 * ReLU.
 */
struct narrowing_lanes {
    int32x4_t factor;
    uint8x16_t top;
};

static struct narrowing_lanes lanes_of(const struct narrowing *narrowing)
{
    uint32_t top = ((uint32_t)narrowing->high * narrowing->factor + narrowing->rounding) >> 24;
    return (struct narrowing_lanes){vdupq_n_s32((int32_t)(narrowing->factor << 7)),
                                    vdupq_n_u8((uint8_t)top)};
}

ALWAYS_INLINE int16x8_t narrow_half(int32x4_t first, int32x4_t second, struct narrowing_lanes with)
{
    return vcombine_s16(vqmovn_s32(vqrdmulhq_s32(first, with.factor)),
                        vqmovn_s32(vqrdmulhq_s32(second, with.factor)));
}

ALWAYS_INLINE uint8x16_t join_halves(int16x8_t first, int16x8_t second, struct narrowing_lanes with,
                                     bool is_signed)
{
    if (is_signed)
        return vreinterpretq_u8_s8(vcombine_s8(vqmovn_s16(first), vqmovn_s16(second)));
    return vminq_u8(vcombine_u8(vqmovun_s16(first), vqmovun_s16(second)), with.top);
}

ALWAYS_INLINE void narrow_blocks(const int32_t *accumulators, struct narrowing_lanes with,
                                 size_t blocks, uint8_t *bytes, bool is_signed)
{
    for (; blocks--; bytes += BLOCK) {
        int32x4x2_t first = load_two(&accumulators), second = load_two(&accumulators);
        vst1q_u8(bytes,
                 join_halves(narrow_half(first.val[0], first.val[1], with),
                             narrow_half(second.val[0], second.val[1], with), with, is_signed));
    }
}

static void narrow(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes)
{
    if (narrowing->low < 0)
        narrow_blocks(accumulators, lanes_of(narrowing), blocks, bytes, true);
    else
        narrow_blocks(accumulators, lanes_of(narrowing), blocks, bytes, false);
}

/* A last block that would run over is moved back, and does some pixels again. */
ALWAYS_INLINE size_t sum_pair(const struct pair_sum *sum, int terms, size_t at, int32x4_t sums[4])
{
    at = MIN(at, sum->count - BLOCK);
    UNROLLED for (int i = 0; i < 4; i++) sums[i] = vdupq_n_s32(sum->bias);
    UNROLLED for (int k = 0; k < terms; k++)
    {
        uint8x16_t bytes = veorq_u8(vld1q_u8(sum->in[k] + at), vdupq_n_u8(sum->flips[k]));
        int16x4_t factor = vdup_n_s16(sum->factors[k]);
        UNROLLED for (int i = 0; i < 4; i += 2)
        {
            int16x8_t words =
                vreinterpretq_s16_u16(vmovl_u8(i ? vget_high_u8(bytes) : vget_low_u8(bytes)));
            sums[i] = vmlal_s16(sums[i], vget_low_s16(words), factor);
            sums[i + 1] = vmlal_s16(sums[i + 1], vget_high_s16(words), factor);
        }
    }
    return at;
}

ALWAYS_INLINE void narrow_terms(struct pair_sum sum, int terms, struct narrowing_lanes with,
                                uint8_t *bytes, bool is_signed)
{
    for (size_t at = 0; at < sum.count; at += BLOCK) {
        int32x4_t sums[4];
        uint8_t *to = bytes + sum_pair(&sum, terms, at, sums);
        vst1q_u8(to, join_halves(narrow_half(sums[0], sums[1], with),
                                 narrow_half(sums[2], sums[3], with), with, is_signed));
    }
}

static void narrow_pair(const struct pair_sum *sum, const struct narrowing *narrowing,
                        uint8_t *bytes)
{
    struct narrowing_lanes with = lanes_of(narrowing);
    if (sum->factors[1] && narrowing->low < 0)
        narrow_terms(*sum, 2, with, bytes, true);
    else if (sum->factors[1])
        narrow_terms(*sum, 2, with, bytes, false);
    else if (narrowing->low < 0)
        narrow_terms(*sum, 1, with, bytes, true);
    else
        narrow_terms(*sum, 1, with, bytes, false);
}

static void measure_pair(const struct pair_sum *given, struct range *range)
{
    const struct pair_sum sum = *given;
    int32x4_t low = vdupq_n_s32(range->low), high = vdupq_n_s32(range->high);
    for (size_t at = 0; at < sum.count; at += BLOCK) {
        int32x4_t sums[4];
        sum_pair(&sum, 2, at, sums);
        UNROLLED for (int i = 0; i < 4; i++)
        {
            low = vminq_s32(low, sums[i]);
            high = vmaxq_s32(high, sums[i]);
        }
    }
    *range = reduced(low, high);
}

/* A table of 256 would take every register and eight slow vtbx, so this goes byte by byte. */
static void look_up(const uint8_t table[256], const uint8_t *in, size_t count, uint8_t *out)
{
    for (; count >= BLOCK; count -= BLOCK, in += BLOCK, out += BLOCK)
        UNROLLED for (int i = 0; i < BLOCK; i++) out[i] = table[in[i]];
    while (count--)
        *out++ = table[*in++];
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
    .narrow_pair = narrow_pair,
    .measure_pair = measure_pair,
    .look_up = look_up,
    .dot = dot,
};
