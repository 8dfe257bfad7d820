/*
 * The microkernels: all that differs between instruction sets. The drivers in ../vector are shared.
 *
 * They work on blocks of 16 pixels, and their accumulators are aligned to 64 bytes. Within a block
 * an instruction set keeps accumulators in whatever order suits it; `order` says which.
 */
#pragma once

#include "engine/kernels/arithmetic.h"

enum { BLOCK = 16, MAX_TILE_BLOCKS = 12, MAX_LANES = 4, MAX_ENTRY_ROWS = 4, MAX_TILE_KERNELS = 3 };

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
 *   chunk   count | tag << 16, and `count` entries
 *   entry   `rows` x `lanes` signed weights of `width` bytes; the last word's upper half is a
 *           pixel position
 *
 * An entry multiplies its weights with the staged pixels from that position on, `lanes` bytes each.
 * Entries whose weights are all zero are left out, which is where sparse networks gain.
 *
 * A kernel that adds in 16 bits starts each chunk's sums at the tag; the chunk's weights are few
 * enough that they then stay within 0..65535.
 *
 * For a `paired` kernel, which has two rows and two lanes, a stream is instead:
 *
 *   stream  the number of pairs, the first entry's place in bytes, and the pairs
 *   pair    two entries' weights, and for each the bytes from its place to the next entry's
 *
 * A kernel with four lanes adds in 16 bits too, but apart for an entry's two halves. All chunks of
 * its stream have one length, so no branch ends them:
 *
 *   stream  the number of chunks * MAX_QUAD_CHUNK + their length - 1, and the chunks
 *   chunk   both halves' tags, each entry's weights, and their positions in 16 bits each
 *
 * vector/conv_pack.c, conv_chunks.c and conv_quads.c write the stream.
 */
#define ENTRY_WORDS(rows, lanes, width) (((rows) * (lanes) * (width) + 2 + 3) / 4)
#define QUAD_CHUNK_WORDS(length) (1 + (length) + ((length) + 1) / 2)
enum { PAIR_WORDS = 4, QUAD_LANES = 4, MAX_QUAD_CHUNK = 4 };

/* X(rows, lanes, width) for each tile kernel of this build; the packer is specialised to them. */
#ifdef __x86_64__
#define ENTRY_SHAPES(X) X(1, 2, 1) X(4, 2, 2) X(1, 4, 1)
#else
#define ENTRY_SHAPES(X) X(1, 1, 1) X(2, 2, 1)
#endif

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

/* On a small map each weight is used once or twice, and comes from a far cache. */
static inline void prefetch_stream(const uint32_t *stream)
{
    __builtin_prefetch((const void *)((uintptr_t)stream + 1024));
}

struct cycles {
    float once, per_block;
};

/* A panel takes this much for each entry and block, and once more for each block. */
enum { PANEL_CELL = 64 };

/*
 * Adds one stream's products to a tile, and returns what follows the stream. The tile is `blocks`
 * blocks of accumulators for each of the kernel's rows. They begin as start[row], or as they are if
 * `start` is NULL.
 */
typedef const uint32_t *accumulate_fn(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                      const int32_t *start, size_t blocks);

/* A way to multiply a tile of pixels with packed weights. Each layer takes the cheapest. */
struct tile_kernel {
    int rows;            /* output channels in an entry; a power of two */
    int lanes;           /* staged bytes for each pixel, multiplied and summed at once */
    bool paired;         /* its streams have the second form above */
    int width;           /* of a packed weight, in bytes */
    int32_t entry_limit; /* on the positive weights of two lanes of a row, or the negative */
    int32_t chunk_limit; /* on the sum of a chunk's |weights|; 0 where sums have 32 bits */
    int tile_blocks;     /* at most */

    /* On one tile. A panel's cycles are for each entry. */
    struct cycles entry_cycles, chunk_cycles, stream_cycles, panel_cycles;

    /*
     * If set, `accumulate` reads a panel in place of the staged pixels. One panel serves many
     * streams, so they are one chunk each, with the same positions: none is left out. Their entries
     * come in pairs, and each pair adds the dot product of its two entries' weights to a row.
     */
    void (*fill_panel)(const uint32_t *stream, const uint8_t *staged, size_t blocks,
                       uint8_t *panel);

    accumulate_fn *accumulate;
};

/* bias + factors[0] * (in[0][i] ^ flips[0]) + factors[1] * (in[1][i] ^ flips[1]) */
struct pair_sum {
    const uint8_t *in[2];
    uint8_t flips[2];
    int16_t factors[2];
    int32_t bias;
    size_t count; /* at least a block */
};

struct microkernels {
    bool signed_pixels;   /* how staged bytes are read */
    uint8_t order[BLOCK]; /* the pixel that each accumulator of a block belongs to */

    /* The first has one row. More rows share each load of pixels, but leave fewer entries empty. */
    struct tile_kernel tile_kernels[MAX_TILE_KERNELS];
    float output_cycles;                         /* of staging and narrowing for them */
    const struct channelwise_loops *channelwise; /* their rivals */

    /* accumulators = factor * (byte ^ flip) + *start, or + themselves if `start` is NULL */
    void (*scale)(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators);

    /* Widens the range by all accumulators if `valid` is NULL. Otherwise by those whose `valid` is
     * all ones, and the range must not be empty. */
    void (*measure)(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range);

    void (*narrow)(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes);

    /* The commonest elementwise layers in one pass. These touch exactly `count` bytes. */
    void (*narrow_pair)(const struct pair_sum *sum, const struct narrowing *narrowing,
                        uint8_t *bytes);
    void (*measure_pair)(const struct pair_sum *sum, struct range *range);

    void (*look_up)(const uint8_t table[256], const uint8_t *in, size_t count, uint8_t *out);
    bool looks_up_fastest; /* faster than narrow_pair */

    /* The sum of the products, modulo 2^32. */
    uint32_t (*dot)(const uint8_t *bytes, const int16_t *values, size_t blocks);
};

extern const struct microkernels micro_avx2, micro_avx512, micro_neon;

/* The cases of a switch on `blocks` that hand it to `sum` as a constant. The loops over blocks then
 * unroll, and the tile stays in registers. */
#define TILE_CASE(sum, count) \
    case count:               \
        return sum(stream, staged, tile, start, count);
#define TILE_CASES_3(sum, first) \
    TILE_CASE(sum, first) TILE_CASE(sum, (first) + 1) TILE_CASE(sum, (first) + 2)
#define TILE_CASES_TO_6(sum) TILE_CASES_3(sum, 1) TILE_CASES_3(sum, 4)
#define TILE_CASES_TO_12(sum) TILE_CASES_TO_6(sum) TILE_CASES_3(sum, 7) TILE_CASES_3(sum, 10)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
