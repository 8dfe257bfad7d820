/* Dense layers: the method of bundles that conv.h describes. */
#include "engine/kernels/avx512/conv.h"

enum {
    SHORT_STREAM = 40, /* entries */
    LONG_TILE = 3 * VECTOR,
};

/*
 * Some of the eight rows on some blocks. Loads that wait for their addresses fill the scheduler, so
 * offsets are read an entry ahead.
 */
ALWAYS_INLINE const uint32_t *add_bundles(const uint32_t *entry, uint32_t count,
                                          const uint8_t *staged, sums32 *sums, int first_row,
                                          int rows, int blocks)
{
    const uint8_t *from = (const uint8_t *)((uintptr_t)staged + *entry);
    for (const uint32_t *end = entry + (size_t)count * DENSE_WORDS; entry < end;
         entry += DENSE_WORDS) {
        if (rows == DENSE_ROWS)
            prefetch_at((const uint8_t *)entry, STREAM_AHEAD);
        __m512i pixels[QUARTERS];
        UNROLLED for (int i = 0; i < blocks; i++) pixels[i] = _mm512_loadu_si512(from + VECTOR * i);
        from = (const uint8_t *)((uintptr_t)staged + entry[DENSE_WORDS]);
        UNROLLED for (int row = 0; row < rows; row++)
        {
            __m512i weights = _mm512_set1_epi32((int32_t)entry[1 + first_row + row]);
            UNROLLED for (int i = 0; i < blocks; i++) sums[row * blocks + i] =
                add_products(sums[row * blocks + i], pixels[i], weights);
        }
    }
    return entry;
}

ALWAYS_INLINE void multiply_blocks(const uint32_t *stream, const uint8_t *staged,
                                   const int32_t *starts, int32_t *to, size_t apart, int blocks)
{
    sums32 sums[DENSE_ROWS * 3];
    const uint32_t *entry = stream + 2;
    if (stream[0]) {
        _Pragma("GCC unroll 24") for (int i = 0; i < DENSE_ROWS * blocks; i++) sums[i] =
            (sums32){0};
        entry = add_bundles(entry, stream[0], staged, sums, 0, DENSE_ROWS, blocks);
        _Pragma("GCC unroll 24") for (int i = 0; i < DENSE_ROWS * blocks; i++) sums[i] =
            (sums[i] << DIGIT_BITS) + (sums32)(_mm512_set1_epi32(starts[i / blocks]));
    } else {
        _Pragma("GCC unroll 24") for (int i = 0; i < DENSE_ROWS * blocks; i++) sums[i] =
            (sums32)_mm512_set1_epi32(starts[i / blocks]);
    }
    add_bundles(entry, stream[1], staged, sums, 0, DENSE_ROWS, blocks);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart)
    {
        UNROLLED for (int i = 0; i < blocks; i++)
            _mm512_storeu_si512(to + BLOCK * i, (__m512i)sums[row * blocks + i]);
    }
}

/* One block would load more than it multiplies. So a vector holds two rows of every other pixel. */
ALWAYS_INLINE void add_row_pairs(const uint32_t *entry, uintptr_t from, sums32 sums[DENSE_ROWS])
{
    /* These loads shuffle for nothing, but GCC would make one load and two shuffles of them. */
    __m512i even, odd;
    __asm__("vmovsldup %1, %0" : "=v"(even) : "m"(*(const __m512i_u *)from));
    __asm__("vmovshdup %1, %0" : "=v"(odd) : "m"(*(const __m512i_u *)from));
    UNROLLED for (int row = 0; row < DENSE_ROWS; row += 2)
    {
        __m512i weights = alternating_words(entry + 1 + row);
        sums[row] = add_products(sums[row], even, weights);
        sums[row + 1] = add_products(sums[row + 1], odd, weights);
    }
}

/* Two sets of sums hide the latency. */
ALWAYS_INLINE const uint32_t *add_pairs(const uint32_t *entry, uint32_t count,
                                        const uint8_t *staged, sums32 sums[DENSE_ROWS])
{
    sums32 others[DENSE_ROWS] = {0};
    if (count % 2) {
        add_row_pairs(entry, (uintptr_t)staged + *entry, sums);
        entry += DENSE_WORDS;
    }
    uintptr_t from[2] = {(uintptr_t)staged + entry[0], (uintptr_t)staged + entry[DENSE_WORDS]};
    for (count /= 2; count > 0; count--) {
        UNROLLED for (int i = 0; i < 2; i++, entry += DENSE_WORDS)
        {
            prefetch_at((const uint8_t *)entry, STREAM_AHEAD);
            add_row_pairs(entry, from[i], i ? others : sums);
            from[i] = (uintptr_t)staged + entry[2 * DENSE_WORDS];
        }
    }
    UNROLLED for (int i = 0; i < DENSE_ROWS; i++) sums[i] += others[i];
    return entry;
}

ALWAYS_INLINE void multiply_one_block(const uint32_t *stream, const uint8_t *staged,
                                      const int32_t *starts, int32_t *to, size_t apart)
{
    sums32 sums[DENSE_ROWS] = {0};
    const uint32_t *entry = stream + 2;
    if (stream[0]) {
        entry = add_pairs(entry, stream[0], staged, sums);
        UNROLLED for (int i = 0; i < DENSE_ROWS; i++) sums[i] <<= DIGIT_BITS;
    }
    add_pairs(entry, stream[1], staged, sums);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart)
    {
        __m512 even = (__m512)sums[row & ~1], odd = (__m512)sums[row | 1];
        __m512 own = row % 2 ? _mm512_mask_movehdup_ps(odd, 0x5555, even)
                             : _mm512_mask_moveldup_ps(even, 0xaaaa, odd);
        _mm512_storeu_si512(to, _mm512_add_epi32((__m512i)own, _mm512_set1_epi32(starts[row])));
    }
}

/*
 * For a few pixels each half of a vector runs along the rows instead, for one pixel. Several sums
 * hide the latency.
 */
ALWAYS_INLINE const uint32_t *add_few(const uint32_t *entry, uint32_t count, const uint8_t *staged,
                                      sums32 totals[2], int pairs)
{
    enum { CHAINS = 4 };
    const __m512i first_pair =
        _mm512_inserti64x4(_mm512_set1_epi32(0x03020100), _mm256_set1_epi32(0x07060504), 1);
    const __m512i picks[2] = {first_pair, first_pair | _mm512_set1_epi8(8)};
    sums32 sums[CHAINS * 2] = {0};
    while (count > 0) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++)
        {
            __m512i weights = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)(entry + 1)));
            __m512i pixels =
                _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)(staged + *entry)));
            UNROLLED for (int i = 0; i < pairs; i++) sums[2 * chain + i] =
                add_products(sums[2 * chain + i], _mm512_shuffle_epi8(pixels, picks[i]), weights);
            entry += DENSE_WORDS;
            if (--count == 0)
                break;
        }
    }
    UNROLLED for (int i = 0; i < 2 * CHAINS; i++) totals[i % 2] += sums[i];
    return entry;
}

ALWAYS_INLINE void multiply_few(const uint32_t *stream, const uint8_t *staged,
                                const int32_t *starts, int32_t *to, size_t apart, int pairs)
{
    sums32 totals[2] = {0};
    const uint32_t *entry = add_few(stream + 2, stream[0], staged, totals, pairs);
    UNROLLED for (int i = 0; i < 2; i++) totals[i] =
        (totals[i] << DIGIT_BITS) +
        (sums32)_mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)starts));
    add_few(entry, stream[1], staged, totals, pairs);
    /* Whole vectors are stored, since the loads that follow would wait for smaller stores. */
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart) _mm512_storeu_si512(
        to, _mm512_permutex2var_epi32((__m512i)totals[0],
                                      _mm512_set4_epi32(24 + row, 16 + row, 8 + row, row),
                                      (__m512i)totals[1]));
}

static void multiply_to_memory(const uint32_t *stream, const uint8_t *staged, const int32_t *starts,
                               int32_t pixels, int32_t *to, size_t apart)
{
    int32_t rest = pixels % BLOCK, blocks = pixels / BLOCK + (rest > FEW_PIXELS);
    for (int32_t size; blocks > 0; blocks -= size, staged += VECTOR * size, to += BLOCK * size) {
        size = blocks == 4 ? 2 : MIN(blocks, 3);
        if (size == 3)
            multiply_blocks(stream, staged, starts, to, apart, 3);
        else if (size == 2)
            multiply_blocks(stream, staged, starts, to, apart, 2);
        else
            multiply_one_block(stream, staged, starts, to, apart);
    }
    if (rest == 1 || rest == 2)
        multiply_few(stream, staged, starts, to, apart, 1);
    else if (rest > 2 && rest <= FEW_PIXELS)
        multiply_few(stream, staged, starts, to, apart, FEW_PIXELS / 2);
}

/* Where streams are short, it pays to load more often and keep the sums out of memory. */
ALWAYS_INLINE void multiply_short_as(enum emit_mode mode, const struct batch *batch,
                                     const uint32_t *stream, int32_t first_row, int32_t vectors)
{
    enum { ROWS = DENSE_ROWS / 2 };
    struct emitter_copy emitter = emitter_copy(batch->emitter);
    struct target target = batch->target;
    const uint32_t count = stream[1];
    target.out += (size_t)first_row * target.apart;
    for (int half = 0; half < DENSE_ROWS && first_row + half < batch->rows; half += ROWS) {
        const int32_t *starts = batch->starts + first_row + half;
        const uint8_t *staged = batch->staged;
        for (int32_t v = 0; v < vectors; v++, staged += QUARTERS * VECTOR) {
            sums32 sums[ROWS * QUARTERS];
            UNROLLED for (int i = 0; i < ROWS * QUARTERS; i++) sums[i] =
                (sums32)_mm512_set1_epi32(starts[i / QUARTERS]);
            add_bundles(stream + 2, count, staged, sums, half, ROWS, QUARTERS);
            const struct outlet outlet = target.outlets[v];
            emit_vectors(mode, &emitter, sums, (struct emitted){&target, 0, &outlet, ROWS});
        }
        target.out += ROWS * target.apart;
    }
    emitter_update(mode, &emitter);
}

/* Returns the pixels that it took. */
static int32_t multiply_short(const struct batch *batch, const uint32_t *stream, int32_t first_row)
{
    int32_t vectors = (batch->pixels + BLOCK - FEW_PIXELS - 1) / VECTOR;
    if (stream[0] || stream[1] > SHORT_STREAM || batch->rows % (DENSE_ROWS / 2) || !vectors)
        return 0;
    for (uint32_t word = 0; word < stream[1] * DENSE_WORDS; word += BLOCK)
        prefetch_at((const uint8_t *)(stream + word), STREAM_AHEAD);
    switch (batch->emitter->mode) {
        EMIT_FAST_CASES(multiply_short_as, batch, stream, first_row, vectors)
    case EMIT_SLOWLY:
        return 0;
    }
    return vectors * VECTOR;
}

static void multiply_and_emit(const struct batch *batch, const uint32_t *stream, int32_t first_row)
{
    struct target target = batch->target;
    target.out += (size_t)first_row * target.apart;
    for (int32_t done = multiply_short(batch, stream, first_row), size; done < batch->pixels;
         done += size) {
        size = batch->pixels - done <= TILE_VECTORS * VECTOR ? batch->pixels - done : LONG_TILE;
        int32_t vectors = DIVIDE_UP(size, VECTOR);
        multiply_to_memory(stream, batch->staged + 4 * (size_t)done, batch->starts + first_row,
                           size, batch->sums, (size_t)vectors * VECTOR);
        target.outlets = batch->target.outlets + done / VECTOR;
        emitter_put_rows(batch->emitter, batch->sums, MIN(DENSE_ROWS, batch->rows - first_row),
                         vectors, &target);
    }
}

void vnni_multiply_bundles(const struct batch *batch)
{
    const uint32_t *stream = batch->streams;
    const size_t apart = batch->layout->band_sums;
    for (int32_t row = 0; row < batch->rows; row += DENSE_ROWS) {
        if (batch->band)
            multiply_to_memory(stream, batch->staged, batch->starts + row, batch->pixels,
                               batch->band + (size_t)row * apart, apart);
        else
            multiply_and_emit(batch, stream, row);
        stream += 2 + ((size_t)stream[0] + stream[1]) * DENSE_WORDS;
    }
}
