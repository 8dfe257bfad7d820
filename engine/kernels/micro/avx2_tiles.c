/*
 * AVX2's tile kernels. vpmaddubsw makes 32 products at once but sums them in 16 bits and saturates;
 * the limits on entries and chunks keep it exact.
 */
#include "engine/kernels/micro/avx2.h"

/* Held as __m256i, which has 64-bit lanes, each sum would cost GCC a register move per entry. */
typedef uint16_t sums16 __attribute__((vector_size(32)));

/* An address with an index costs more in each of the loads, so GCC is not told of one. */
ALWAYS_INLINE const uint8_t *unindexed(const uint8_t *pixels)
{
    __asm__("" : "+r"(pixels));
    return pixels;
}

/* The first entry of a chunk adds to its `offset` in place of the sums. */
ALWAYS_INLINE void add_entry(const uint32_t *entry, const uint8_t *staged, const sums16 *offset,
                             sums16 *sums, int blocks)
{
    __m256i weights = _mm256_set1_epi16((int16_t)lower_half(entry));
    const uint8_t *pixels = unindexed(staged + 2 * (size_t)upper_half(entry));
    UNROLLED for (int i = 0; i < blocks; i++) sums[i] =
        (offset ? *offset : sums[i]) + (sums16)_mm256_maddubs_epi16(load(pixels + 32 * i), weights);
}

ALWAYS_INLINE const uint32_t *sum_chunk(const uint32_t *chunk, const uint8_t *staged, sums16 *sums,
                                        int blocks)
{
    const uint32_t *entry = chunk + 1, *end = entry + lower_half(chunk);
    const sums16 offset = (sums16)_mm256_set1_epi16((int16_t)upper_half(chunk));
    add_entry(entry, staged, &offset, sums, blocks);
    /* On a short tile, one entry is too little work for a turn of the loop. */
    for (entry++; blocks <= 4 && entry + 1 < end; entry += 2) {
        add_entry(entry, staged, NULL, sums, blocks);
        add_entry(entry + 1, staged, NULL, sums, blocks);
    }
    for (; entry < end; entry++)
        add_entry(entry, staged, NULL, sums, blocks);
    return end;
}

ALWAYS_INLINE const uint32_t *sum_tile(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                       const int32_t *start, int blocks)
{
    sums16 sums[MAX_TILE_BLOCKS];
    if (start) {
        stream = sum_chunk(stream, staged, sums, blocks);
        __m256i first = _mm256_set1_epi32(*start);
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            store(tile + BLOCK * i, _mm256_add_epi32(widen_first((__m256i)sums[i]), first));
            store(tile + BLOCK * i + 8, _mm256_add_epi32(widen_second((__m256i)sums[i]), first));
        }
    }
    while (*stream) {
        stream = sum_chunk(stream, staged, sums, blocks);
        __asm__("" : "+r"(tile)); /* or else GCC would move the tile to the stack */
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            __m256i *at = (__m256i *)(tile + BLOCK * i);
            at[0] = _mm256_add_epi32(widen_first((__m256i)sums[i]), at[0]);
            at[1] = _mm256_add_epi32(widen_second((__m256i)sums[i]), at[1]);
        }
    }
    return stream + 1;
}

const uint32_t *avx2_accumulate_sparse(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                       const int32_t *start, size_t blocks)
{
    switch (blocks) {
        TILE_CASES_TO_12(sum_tile)
    default:
        __builtin_unreachable();
    }
}

/*
 * With four lanes, one vpmaddwd ends a chunk, and the sums of 32 bits can stay in registers. That
 * suits layers with few zeros.
 */
typedef uint32_t sums32 __attribute__((vector_size(32)));

ALWAYS_INLINE void add_quad_chunks(const uint32_t *chunk, const uint32_t *end,
                                   const uint8_t *staged, sums32 *sums, int length, int blocks)
{
    for (; chunk < end; chunk += QUAD_CHUNK_WORDS(length)) {
        const sums16 tags = (sums16)_mm256_set1_epi32((int32_t)chunk[0]);
        const uint8_t *pixels[MAX_QUAD_CHUNK];
        __m256i weights[MAX_QUAD_CHUNK];
        UNROLLED for (int k = 0; k < length; k++)
        {
            pixels[k] = unindexed(
                staged + QUAD_LANES * (size_t)((const half_word *)(chunk + 1 + length))[k]);
            weights[k] = _mm256_set1_epi32((int32_t)chunk[1 + k]);
        }
        /* In any other order, GCC would run out of registers. */
        UNROLLED for (int i = 0; i < 2 * blocks; i++)
        {
            sums16 halves = tags;
            UNROLLED for (int k = 0; k < length; k++)
            {
                halves += (sums16)_mm256_maddubs_epi16(load(pixels[k] + 32 * i), weights[k]);
                __asm__ volatile("" : "+x"(halves));
            }
            sums[i] += (sums32)_mm256_madd_epi16((__m256i)halves, _mm256_set1_epi16(1));
            __asm__ volatile("" : "+x"(sums[i]));
        }
    }
}

ALWAYS_INLINE void sum_quad_part(const uint32_t *first, const uint32_t *end, const uint8_t *staged,
                                 int32_t *tile, const int32_t *start, int length, int blocks)
{
    sums32 sums[2 * QUAD_BLOCKS];
    UNROLLED for (int i = 0; i < 2 * blocks; i++) sums[i] =
        (sums32)_mm256_set1_epi32(start ? *start : 0);
    add_quad_chunks(first, end, staged, sums, length, blocks);
    UNROLLED for (int i = 0; i < 2 * blocks; i += 2)
    {
        /* Into the order of the other kernels. */
        sums32 *to = (sums32 *)tile + i;
        sums32 low =
            (sums32)_mm256_permute2x128_si256((__m256i)sums[i], (__m256i)sums[i + 1], 0x20);
        sums32 high =
            (sums32)_mm256_permute2x128_si256((__m256i)sums[i], (__m256i)sums[i + 1], 0x31);
        to[0] = start ? low : low + to[0];
        to[1] = start ? high : high + to[1];
    }
}

ALWAYS_INLINE const uint32_t *sum_quad_tile(const uint32_t *stream, const uint8_t *staged,
                                            int32_t *tile, const int32_t *start, size_t blocks,
                                            int length)
{
    const uint32_t *end =
        stream + 1 + (size_t)(*stream / MAX_QUAD_CHUNK) * QUAD_CHUNK_WORDS(length);
    for (size_t size; blocks > 0;
         blocks -= size, staged += size * BLOCK * QUAD_LANES, tile += size * BLOCK) {
        /* A part of one block is slow. */
        size = blocks == QUAD_BLOCKS + 1 ? QUAD_BLOCKS - 1 : MIN(blocks, QUAD_BLOCKS);
        UNROLLED for (int count = QUAD_BLOCKS; count > 0; count--)
        {
            if (size == (size_t)count)
                sum_quad_part(stream + 1, end, staged, tile, start, length, count);
        }
    }
    return end;
}

const uint32_t *avx2_accumulate_quads(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                      const int32_t *start, size_t blocks)
{
    UNROLLED for (int i = 0; i < 4; i++) prefetch_stream(stream + BLOCK * i);
    switch (*stream % MAX_QUAD_CHUNK + 1) {
    case 1:
        return sum_quad_tile(stream, staged, tile, start, blocks, 1);
    case 2:
        return sum_quad_tile(stream, staged, tile, start, blocks, 2);
    case 3:
        return sum_quad_tile(stream, staged, tile, start, blocks, 3);
    default:
        return sum_quad_tile(stream, staged, tile, start, blocks, MAX_QUAD_CHUNK);
    }
}

/*
 * The dense kernel takes any weights and has no chunks to end, but vpmaddwd makes half as many
 * products. Winograd's inner product wins them back: for pixels a, b and their weights u, v,
 *
 *     a u + b v = (a + v) (b + u) - a b - u v.
 *
 * The packer takes off u v, and a b is the same for every row. A block's panel holds the sum of
 * a b, and then each entry's pixels as 16-bit words.
 */
enum { DENSE_WORDS = ENTRY_WORDS(DENSE_ROWS, 2, 2), HALF_CELL = PANEL_CELL / 2 };

void avx2_fill_panel(const uint32_t *stream, const uint8_t *staged, size_t blocks, uint8_t *panel)
{
    const __m256i zero = _mm256_setzero_si256();
    const uint32_t *end = stream + 1 + DENSE_WORDS * (size_t)lower_half(stream);
    for (; blocks--; staged += 2 * BLOCK) {
        sums32 first = {0}, second = {0};
        uint8_t *shared = panel;
        panel += PANEL_CELL;
        for (const uint32_t *entry = stream + 1; entry < end; entry += 2 * DENSE_WORDS) {
            __m256i words[4];
            UNROLLED for (int i = 0; i < 2; i++)
            {
                size_t position = upper_half(entry + i * DENSE_WORDS + DENSE_ROWS);
                __m256i pixels = load(staged + 2 * position);
                store(panel, words[2 * i] = _mm256_unpacklo_epi8(pixels, zero));
                store(panel + HALF_CELL, words[2 * i + 1] = _mm256_unpackhi_epi8(pixels, zero));
                panel += PANEL_CELL;
            }
            first += (sums32)_mm256_madd_epi16(words[0], words[2]);
            second += (sums32)_mm256_madd_epi16(words[1], words[3]);
        }
        store(shared, (__m256i)first);
        store(shared + HALF_CELL, (__m256i)second);
    }
}

/* Eight registers of sums: some of an entry's rows, on some of a tile's blocks. */
struct dense_part {
    const uint32_t *weights; /* of its first row, in the first entry */
    const uint8_t *panel;
    int32_t *tile;
    const int32_t *start;
    size_t entries, row_apart;
};

/* Two rows share the loads. With intrinsics, GCC would load again for want of registers. */
ALWAYS_INLINE void add_crossed(sums32 *first, sums32 *second, const uint8_t *cell,
                               const __m256i u[2], const __m256i v[2])
{
    __m256i a = load(cell), b = load(cell + PANEL_CELL), left, right;
    __asm__("vpaddw %[v0], %[a], %[left]\n"
            "vpaddw %[u0], %[b], %[right]\n"
            "vpaddw %[v1], %[a], %[a]\n"
            "vpaddw %[u1], %[b], %[b]\n"
            "vpmaddwd %[right], %[left], %[left]\n"
            "vpmaddwd %[b], %[a], %[a]\n"
            "vpaddd %[left], %[first], %[first]\n"
            "vpaddd %[a], %[second], %[second]"
            : [first] "+x"(*first), [second] "+x"(*second), [a] "+&x"(a), [b] "+&x"(b),
              [left] "=&x"(left), [right] "=&x"(right)
            : [u0] "x"(u[0]), [v0] "x"(v[0]), [u1] "x"(u[1]), [v1] "x"(v[1]));
}

ALWAYS_INLINE void sum_dense_part(struct dense_part part, int blocks)
{
    const int rows = 2, halves = 2 * blocks;
    const size_t block_apart = (part.entries + 1) * PANEL_CELL;
    sums32 sums[2 * DENSE_ROWS];
    UNROLLED for (int i = 0; i < rows * halves; i++)
    {
        int row = i / halves, half = i % halves;
        __m256i from = part.start ? _mm256_set1_epi32(part.start[row])
                                  : load(part.tile + row * part.row_apart + 8 * half);
        sums[i] =
            (sums32)from - (sums32)load(part.panel + half / 2 * block_apart + half % 2 * HALF_CELL);
    }
    const uint32_t *weights = part.weights, *end = weights + part.entries * DENSE_WORDS;
    for (const uint8_t *cell = part.panel + PANEL_CELL; weights < end;
         weights += 2 * DENSE_WORDS, cell += 2 * PANEL_CELL) {
        prefetch_stream(weights);
        __m256i u[2], v[2];
        UNROLLED for (int row = 0; row < 2; row++)
        {
            u[row] = _mm256_set1_epi32((int32_t)weights[row]);
            v[row] = _mm256_set1_epi32((int32_t)weights[DENSE_WORDS + row]);
        }
        UNROLLED for (int half = 0; half < halves; half++)
        {
            const uint8_t *at = cell + half / 2 * block_apart + half % 2 * HALF_CELL;
            add_crossed(&sums[half], &sums[halves + half], at, u, v);
        }
    }
    UNROLLED for (int i = 0; i < rows * halves; i++)
        store(part.tile + i / halves * part.row_apart + 8 * (i % halves), (__m256i)sums[i]);
}

const uint32_t *avx2_accumulate_dense(const uint32_t *stream, const uint8_t *panel, int32_t *tile,
                                      const int32_t *start, size_t blocks)
{
    size_t entries = lower_half(stream), row_apart = BLOCK * blocks;
    for (; blocks >= 2; blocks -= 2, panel += 2 * (entries + 1) * PANEL_CELL, tile += 2 * BLOCK)
        for (size_t row = 0; row < DENSE_ROWS; row += 2)
            sum_dense_part((struct dense_part){stream + 1 + row, panel, tile + row * row_apart,
                                               start ? start + row : NULL, entries, row_apart},
                           2);
    for (size_t row = 0; blocks && row < DENSE_ROWS; row += 2)
        sum_dense_part((struct dense_part){stream + 1 + row, panel, tile + row * row_apart,
                                           start ? start + row : NULL, entries, row_apart},
                       1);
    return stream + 1 + entries * DENSE_WORDS + 1;
}
