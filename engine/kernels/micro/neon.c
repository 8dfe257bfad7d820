/*
 * NEON as the Cortex-A15 has it. Its widest multiply-accumulate is vmlal.s8: eight products, added
 * in 16 bits. The sparse kernel has one weight to an entry, so that no zero is ever multiplied.
 */
#include "engine/kernels/micro/neon.h"

#include "engine/kernels/channelwise/loops.h"

enum { TILE_BLOCKS = 6 }; /* twelve of the sixteen registers */

ALWAYS_INLINE const uint32_t *sum_chunk(const uint32_t *chunk, const uint8_t *staged,
                                        int16x8_t *sums, int blocks)
{
    const uint32_t *entry = chunk + 1, *end = entry + lower_half(chunk);
    UNROLLED for (int i = 0; i < 2 * blocks; i++) sums[i] = vdupq_n_s16((int16_t)upper_half(chunk));
    do {
        int8x8_t weight = vld1_dup_s8((const int8_t *)entry);
        const int32_t *at = (const void *)(staged + upper_half(entry));
        int32x4x2_t two;
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            if (i % 2 == 0 && i + 1 < blocks)
                two = load_two(&at);
            else if (i % 2 == 0)
                two.val[0] = (int32x4_t)vld1q_u8((const uint8_t *)at);
            int8x16_t pixels = (int8x16_t)two.val[i % 2];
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

/*
 * The dense kernel, for weights so large or many that chunks would be short. It multiplies a pair
 * of entries, adds the two products in 16 bits, and then neighbouring lanes into 32. Written with
 * intrinsics, it would be half as long again.
 */
#ifdef __arm__
#define DENSE_QUARTER(a, b, first, second) \
    "vmull.s8 q6, " #a ", d0\n"            \
    "vmull.s8 q7, " #a ", d1\n"            \
    "vmlal.s8 q6, " #b ", d2\n"            \
    "vmlal.s8 q7, " #b ", d3\n"            \
    "vpadal.s16 " #first ", q6\n"          \
    "vpadal.s16 " #second ", q7\n"

static const uint32_t *accumulate_dense(const uint32_t *stream, const uint8_t *staged,
                                        int32_t *tile, const int32_t *start, size_t blocks)
{
    const uint32_t *first = stream + 2, *end = first + PAIR_WORDS * stream[0];
    int32_t *second = tile + BLOCK * blocks;
    int32_t starts[2 * BLOCK];
    if (start) {
        UNROLLED for (int i = 0; i < 2 * BLOCK; i += 4)
            vst1q_s32(starts + i, vdupq_n_s32(start[i / BLOCK]));
    }
    for (staged += stream[1]; first < end && blocks--; staged += 2 * BLOCK) {
        const uint32_t *pair = first;
        const uint8_t *pixels = staged;
        /* clang-format off */
        __asm__ volatile(
            "vldm %[from], {d16-d23}\n"
            "vldm %[second_from], {d24-d31}\n"
            "1:\n"
            "vld4.16 {d0[], d1[], d2[], d3[]}, [%[pair]]!\n"
            "ldrd r2, r3, [%[pair]], #8\n"
            "vld1.8 {d4-d7}, [%[pixels]], r2\n"
            "vld1.8 {d8-d11}, [%[pixels]], r3\n"
            "cmp %[pair], %[end]\n"
            DENSE_QUARTER(d4, d8, q8, q12) DENSE_QUARTER(d5, d9, q9, q13)
            DENSE_QUARTER(d6, d10, q10, q14) DENSE_QUARTER(d7, d11, q11, q15)
            "bne 1b\n"
            "vstm %[tile]!, {d16-d23}\n"
            "vstm %[second]!, {d24-d31}\n"
            : [pair] "+r"(pair), [pixels] "+r"(pixels), [tile] "+r"(tile), [second] "+r"(second)
            : [end] "r"(end), [from] "r"(start ? starts : tile), [second_from] "r"(start ? starts + BLOCK : second)
            : "r2", "r3", "cc", "memory", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "q9",
              "q10", "q11", "q12", "q13", "q14", "q15");
        /* clang-format on */
    }
    return end;
}
#endif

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
    .signed_pixels = true,
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    /* The costs are counts of instructions. */
    .tile_kernels =
        {
            {.rows = 1,
             .lanes = 1,
             .width = 1,
             .entry_limit = INT8_MAX,
             .chunk_limit = UINT16_MAX / UINT8_MAX,
             .tile_blocks = TILE_BLOCKS,
             .entry_cycles = {6, 2.5F},
             .chunk_cycles = {10, 14},
             .stream_cycles = {40, 0},
             .accumulate = accumulate_sparse},
#ifdef __arm__
            {.rows = 2,
             .lanes = 2,
             .width = 1,
             .paired = true,
             .entry_limit = 2 * INT8_MAX,
             .tile_blocks = 12,
             .entry_cycles = {0, 15},
             .stream_cycles = {70, 14},
             .accumulate = accumulate_dense},
#endif
        },
    .output_cycles = 3,
    .channelwise = &channelwise_neon,
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .narrow_pair = narrow_pair,
    .measure_pair = measure_pair,
    .look_up = look_up,
    .dot = dot,
};
