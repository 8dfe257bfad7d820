/*
 * The microkernels: all that differs between instruction sets. The drivers in ../vector are shared.
 *
 * They work on blocks of 16 pixels, and their accumulators are aligned to 64 bytes. Within a block
 * an instruction set keeps accumulators in whatever order suits it; `order` says which.
 */
#pragma once

#include "engine/kernels/arithmetic.h"

enum { BLOCK = 16, MAX_TILE_BLOCKS = 12, MAX_LANES = 4, MAX_ENTRY_ROWS = 2 };

/*
 * A requantisation that fits 32 bits: the output is the top byte of
 * clamp(accumulator, low, high) * factor + rounding, modulo 2^32.
 */
struct narrowing {
    int32_t low, high;
    uint32_t factor, rounding;
};

/*
 * Packed weights are a stream of 32-bit words: chunks, and a zero word after the last.
 *
 *   chunk   count | offset << 16, and `count` entries
 *   entry   `rows` x `lanes` signed weights, and in the last word's upper half a pixel position
 *
 * An entry multiplies its weights with the staged pixels from that position on, `lanes` bytes each.
 * Entries whose weights are all zero are left out, which is where sparse networks gain. An
 * instruction set that adds in 16 bits starts each chunk's sums at its `offset`; the chunk's
 * weights are few enough that they then stay within 0..65535. vector/conv_pack.c writes the stream.
 */
#define ENTRY_WORDS(rows, lanes) (((rows) * (lanes) + 2 + 3) / 4)

/* Loads of their own, which cost less than taking a word apart. */
typedef uint16_t __attribute__((may_alias)) half_word;

static inline uint16_t lower_half(const uint32_t *word)
{
    return ((const half_word *)word)[0];
}

static inline uint16_t upper_half(const uint32_t *word)
{
    return ((const half_word *)word)[1];
}

/*
 * Adds one stream's products to a tile, and returns what follows the stream. The tile is one run
 * of accumulators for each of `rows`. They begin as start[row], or as they are if `start` is NULL.
 */
typedef const uint32_t *accumulate_tile_fn(const uint32_t *stream, const uint8_t *staged,
                                           int32_t *tile, const int32_t *start);

struct microkernels {
    int lanes;            /* staged bytes for each pixel, multiplied and summed at once */
    int rows;             /* output channels in an entry */
    bool signed_pixels;   /* how staged bytes are read */
    int32_t entry_limit;  /* on the sum of an entry's positive weights, and of its negative ones */
    int32_t chunk_limit;  /* on the sum of a chunk's |weights|; 0 where sums have 32 bits */
    uint8_t order[BLOCK]; /* the pixel that each accumulator of a block belongs to */

    int tile_blocks;                                     /* at most */
    accumulate_tile_fn *accumulate[MAX_TILE_BLOCKS + 1]; /* by the tile's blocks */

    /* accumulators = factor * (byte ^ flip) + *start, or + themselves if `start` is NULL */
    void (*scale)(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators);

    /* Widens the range by the accumulators whose `valid` is all ones, or by all if it is NULL. */
    void (*measure)(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range);

    void (*narrow)(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes);

    /* The sum of the products, modulo 2^32. */
    uint32_t (*dot)(const uint8_t *bytes, const int16_t *values, size_t blocks);
};

extern const struct microkernels micro_avx2, micro_avx512, micro_neon;

/* Makes accumulate_N from an inline accumulate(stream, staged, tile, start, blocks), whose loops
 * over blocks then unroll and keep the tile in registers. */
#define DEFINE_ACCUMULATE(blocks)                                                             \
    static const uint32_t *accumulate_##blocks(const uint32_t *stream, const uint8_t *staged, \
                                               int32_t *tile, const int32_t *start)           \
    {                                                                                         \
        return accumulate(stream, staged, tile, start, blocks);                               \
    }
#define NAME_ACCUMULATE(blocks) [blocks] = accumulate_##blocks,
#define TILES_TO_6(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define TILES_TO_12(X) TILES_TO_6(X) X(7) X(8) X(9) X(10) X(11) X(12)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")
