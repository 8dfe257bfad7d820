/* The loops for NEON, where vmlal.s16 makes four products. */
#include "engine/kernels/micro/neon.h"

#define VECTOR_BYTES 16
#ifdef __arm__
#include "engine/kernels/channelwise/neon32.h"
#else
#include "engine/kernels/channelwise/neon64.h"
#endif

enum { PAIRING = 1 };

ALWAYS_INLINE int32x4x2_t take_two(const uint8_t **at)
{
    const int32_t *from = (const void *)*at;
    const int32x4x2_t two = load_two(&from);
    *at = (const void *)from;
    return two;
}

/* A vector is one segment. */
ALWAYS_INLINE words load_segments(const uint8_t **at, size_t step, size_t apart)
{
    (void)apart;
    return (words)load_stepping(at, step);
}

ALWAYS_INLINE void store_segments(uint8_t **at, words value, size_t step, size_t apart)
{
    (void)apart;
    vst1q_u8(*at, (uint8x16_t)value);
    STEP(*at, step);
}

ALWAYS_INLINE words times_six(words value)
{
    return (words)vmulq_n_u16((uint16x8_t)value, 6);
}

ALWAYS_INLINE sums times(sums value, uint32_t factor)
{
    return (sums)vmulq_n_u32((uint32x4_t)value, factor);
}

ALWAYS_INLINE sums greater_sums(sums a, sums b)
{
    return (sums)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

ALWAYS_INLINE bytes even_bytes(bytes a, bytes b)
{
    return (bytes)vuzpq_u8((uint8x16_t)a, (uint8x16_t)b).val[0];
}

/* vqrdmulh is the product and the rounding in one, so clamping can wait for 16 bits. */
struct narrowing_lanes {
    int32x4_t factor;
    int16x8_t low, high;
};

static int16x8_t narrowed(const struct narrowing *narrowing, int64_t accumulator)
{
    return vdupq_n_s16((int16_t)((accumulator * narrowing->factor + narrowing->rounding) >> 24));
}

static struct narrowing_lanes lanes_for(const struct narrowing *narrowing)
{
    return (struct narrowing_lanes){vdupq_n_s32((int32_t)(narrowing->factor << 7)),
                                    narrowed(narrowing, narrowing->low),
                                    narrowed(narrowing, narrowing->high)};
}

ALWAYS_INLINE words narrow_two_pixels(const uint8_t **from, const struct narrowing_lanes *with)
{
    int16x8_t pixels[2];
    UNROLLED for (int i = 0; i < 2; i++)
    {
        const int32x4x2_t two = take_two(from);
        int16x8_t scaled = join_narrowed(vqrdmulhq_s32(two.val[0], with->factor),
                                         vqrdmulhq_s32(two.val[1], with->factor));
        pixels[i] = vminq_s16(vmaxq_s16(scaled, with->low), with->high);
    }
    return (words)vsliq_n_s16(pixels[0], pixels[1], 8);
}

struct tap_pair {
    int16x8_t first, second;
};

ALWAYS_INLINE struct tap_pair take_taps(const uint8_t **weights, bool both)
{
    if (!both)
        return (struct tap_pair){(int16x8_t)take(weights, VECTOR_BYTES)};
    const int32x4x2_t two = take_two(weights);
    return (struct tap_pair){(int16x8_t)two.val[0], (int16x8_t)two.val[1]};
}

ALWAYS_INLINE void add_two_taps(sums totals[2], words first, words second,
                                const struct tap_pair *taps)
{
    add_tap(totals, first, taps->first);
    add_tap(totals, second, taps->second);
}

ALWAYS_INLINE void add_last_tap(sums totals[2], words above, words pixel,
                                const struct tap_pair *taps)
{
    (void)above;
    add_tap(totals, pixel, taps->first);
}

/* These need all of the above. */
#include "engine/kernels/channelwise/depthwise_loops.h"
#include "engine/kernels/channelwise/shared_loops.h"

const struct channelwise_loops channelwise_neon = {
    SHARED_LOOPS,
    DEPTHWISE_LOOPS,
    .multiply = multiply,
    .plane_unit = 4,
    .chunk_tiles = CHUNK_TILES,
    .slab_planes = 32,
    /*
     * The other kernels' costs are counts of instructions, which llvm-mca's Cortex-A57 runs in 0.6
     * cycles each. It takes 0.9 for those of `multiply`, so they count half as much again. The rest
     * count a third more, as a margin.
     */
    .costs = {11, 560, 126, 435, 1220, 260},
};
