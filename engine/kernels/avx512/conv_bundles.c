/* Dense layers: the method of bundles that conv.h describes. */
#include "engine/kernels/avx512/conv.h"

enum {
    SHORT_STREAM = 48, /* slots */
    LONG_TILE = 3 * VECTOR,
};

/* A word for each row, in both halves of a vector. */
static inline __m512i along_rows(const void *words)
{
    return _mm512_broadcast_i64x4(_mm256_loadu_si256(words));
}

/*
 * For up to four pixels, two vectors run along the rows instead. In their four halves, row r meets
 * pixels r, r + 1, r + 2 and r + 3, modulo four. One pixel needs only one vector.
 */
ALWAYS_INLINE void add_few(const uint32_t *entry, const uint8_t *from, sums32 sums[2], int few)
{
    const __m512i weights = along_rows(entry + 1);
    if (few == 1) {
        sums[0] = add_products(sums[0], _mm512_broadcastd_epi32(_mm_loadu_si32(from)), weights);
        return;
    }
    __m512i pixels = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)from));
    pixels = _mm512_mask_shuffle_epi32(pixels, 0xff00, pixels, _MM_PERM_ADCB);
    sums[0] = add_products(sums[0], pixels, weights);
    sums[1] = add_products(sums[1], _mm512_shuffle_epi32(pixels, _MM_PERM_BADC), weights);
}

/* A whole vector is stored, since the load that follows would wait for smaller stores. */
ALWAYS_INLINE void store_few(const sums32 sums[2], int row, int32_t *to, int few)
{
    int places[FEW_PIXELS];
    UNROLLED for (int i = 0; i < FEW_PIXELS; i++) places[i] =
        row + (few == 1 ? 0 : ((i - row) & 3) * DENSE_ROWS);
    const __m512i picks = _mm512_setr4_epi32(places[0], places[1], places[2], places[3]);
    _mm512_storeu_si512(to,
                        _mm512_permutex2var_epi32((__m512i)sums[0], picks, (__m512i)sums[few > 1]));
}

/* Some of the eight rows, on some blocks and on none, one or four more pixels. */
struct extent {
    int first_row, rows, blocks, few;
};

/* Loads that wait for their addresses fill the scheduler, so offsets are read an entry ahead. */
ALWAYS_INLINE const uint32_t *add_bundles(const uint32_t *entry, uint32_t count,
                                          const uint8_t *staged, sums32 *sums, struct extent extent)
{
    const int first_row = extent.first_row, rows = extent.rows, blocks = extent.blocks;
    const uint8_t *from = (const uint8_t *)((uintptr_t)staged + *entry);
    for (const uint32_t *end = entry + (size_t)count * DENSE_WORDS; entry < end;
         entry += DENSE_WORDS) {
        if (rows == DENSE_ROWS)
            prefetch_at((const uint8_t *)entry, STREAM_AHEAD);
        if (extent.few)
            add_few(entry, from + VECTOR * blocks, sums + rows * blocks, extent.few);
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

ALWAYS_INLINE sums32 first_sums(const int32_t *starts, int index, int blocks)
{
    return (sums32)(index < DENSE_ROWS * blocks ? _mm512_set1_epi32(starts[index / blocks])
                                                : along_rows(starts));
}

ALWAYS_INLINE void multiply_blocks(const uint32_t *stream, const uint8_t *staged,
                                   const int32_t *starts, int32_t *to, size_t apart, int blocks,
                                   int few)
{
    const struct extent extent = {0, DENSE_ROWS, blocks, few};
    const int count = DENSE_ROWS * blocks + (few ? 2 : 0);
    sums32 sums[DENSE_ROWS * 3 + 2];
    const uint32_t *entry = stream + 2;
    if (stream[0]) {
        _Pragma("GCC unroll 26") for (int i = 0; i < count; i++) sums[i] = (sums32){0};
        entry = add_bundles(entry, stream[0], staged, sums, extent);
        _Pragma("GCC unroll 26") for (int i = 0; i < count; i++) sums[i] =
            (sums[i] << DIGIT_BITS) + first_sums(starts, i, blocks);
    } else {
        _Pragma("GCC unroll 26") for (int i = 0; i < count; i++) sums[i] =
            first_sums(starts, i, blocks);
    }
    add_bundles(entry, stream[1], staged, sums, extent);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart)
    {
        UNROLLED for (int i = 0; i < blocks; i++)
            _mm512_storeu_si512(to + BLOCK * i, (__m512i)sums[row * blocks + i]);
        if (few)
            store_few(sums + DENSE_ROWS * blocks, row, to + BLOCK * blocks, few);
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

/* Alone, the few pixels need several sums to hide the latency. */
static const uint32_t *add_only_few(const uint32_t *entry, uint32_t count, const uint8_t *staged,
                                    sums32 totals[2])
{
    enum { CHAINS = 4 };
    sums32 sums[2 * CHAINS] = {0};
    while (count > 0) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++)
        {
            prefetch_at((const uint8_t *)entry, STREAM_AHEAD);
            add_few(entry, staged + *entry, sums + 2 * chain, FEW_PIXELS);
            entry += DENSE_WORDS;
            if (--count == 0)
                break;
        }
    }
    UNROLLED for (int i = 0; i < 2 * CHAINS; i++) totals[i % 2] += sums[i];
    return entry;
}

static void multiply_only_few(const uint32_t *stream, const uint8_t *staged, const int32_t *starts,
                              int32_t *to, size_t apart)
{
    sums32 totals[2] = {0};
    const uint32_t *entry =
        stream[0] ? add_only_few(stream + 2, stream[0], staged, totals) : stream + 2;
    UNROLLED for (int i = 0; i < 2; i++) totals[i] =
        (totals[i] << DIGIT_BITS) + (sums32)along_rows(starts);
    add_only_few(entry, stream[1], staged, totals);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart)
        store_few(totals, row, to, FEW_PIXELS);
}

static void multiply_to_memory(const uint32_t *stream, const uint8_t *staged, const int32_t *starts,
                               int32_t pixels, int32_t *to, size_t apart)
{
    const int32_t rest = pixels % BLOCK, few = rest > FEW_PIXELS ? 0 : rest;
    int32_t blocks = pixels / BLOCK + (rest > FEW_PIXELS);
    const int32_t last = few && blocks >= 3 && blocks != 4 ? 3 : 0; /* go with the few */
    blocks -= last;
    for (int32_t size; blocks > 0; blocks -= size, staged += VECTOR * size, to += BLOCK * size) {
        size = blocks == 4 ? 2 : MIN(blocks, 3);
        if (size == 3)
            multiply_blocks(stream, staged, starts, to, apart, 3, 0);
        else if (size == 2)
            multiply_blocks(stream, staged, starts, to, apart, 2, 0);
        else
            multiply_one_block(stream, staged, starts, to, apart);
    }
    if (last && few == 1)
        multiply_blocks(stream, staged, starts, to, apart, 3, 1);
    else if (last)
        multiply_blocks(stream, staged, starts, to, apart, 3, FEW_PIXELS);
    else if (few)
        multiply_only_few(stream, staged, starts, to, apart);
}

static const uint32_t *next_stream(const uint32_t *stream)
{
    return stream + 2 + ((size_t)stream[0] + stream[1]) * DENSE_WORDS;
}

/* Where streams are short, it pays to load more often and keep the sums out of memory. */
ALWAYS_INLINE void multiply_short_as(enum emit_mode mode, const struct pixel_batch *batch,
                                     int32_t vectors)
{
    enum { ROWS = DENSE_ROWS / 2 };
    struct emitter_copy emitter = emitter_copy(batch->emitter);
    struct emit_target target = batch->target;
    const uint32_t *stream = batch->streams;
    const int32_t *starts = batch->starts, *end = starts + batch->rows;
    const uint8_t *first = batch->staged;
    for (int half = 0; starts < end;
         starts += ROWS, half ^= ROWS, target.out += ROWS * target.apart) {
        const uint32_t count = stream[1];
        for (uint32_t word = half ? BLOCK : 0; word < count * DENSE_WORDS; word += 2 * BLOCK)
            prefetch_at((const uint8_t *)(stream + word), STREAM_AHEAD);
        const uint8_t *staged = first;
        for (int32_t v = 0; v < vectors; v++, staged += QUARTERS * VECTOR) {
            sums32 sums[ROWS * QUARTERS];
            UNROLLED for (int i = 0; i < ROWS * QUARTERS; i++) sums[i] =
                (sums32)_mm512_set1_epi32(starts[i / QUARTERS]);
            add_bundles(stream + 2, count, staged, sums, (struct extent){half, ROWS, QUARTERS});
            const struct outlet outlet = target.outlets[v];
            emit_vectors(mode, &emitter, sums, (struct emitted){&target, 0, &outlet, ROWS});
        }
        stream = half ? next_stream(stream) : stream;
    }
    emitter_update(mode, &emitter);
}

/* Returns the pixels that it took. */
static int32_t multiply_short(const struct pixel_batch *batch)
{
    const struct vnni_layout *layout = batch->layout;
    const int32_t vectors = (batch->pixels + BLOCK - FEW_PIXELS - 1) / VECTOR;
    const size_t entries = (size_t)layout->planes.bundles * (size_t)bundle_slots(&layout->planes);
    if (layout->has_digits || entries > SHORT_STREAM || batch->rows % (DENSE_ROWS / 2) || !vectors)
        return 0;
    switch (batch->emitter->mode) {
        EMIT_FAST_CASES(multiply_short_as, batch, vectors)
    case EMIT_SLOWLY:
        return 0;
    }
    return vectors * VECTOR;
}

static void multiply_and_emit(const struct pixel_batch *batch)
{
    const int32_t first = multiply_short(batch);
    const uint32_t *stream = batch->streams;
    struct emit_target target = batch->target;
    for (int32_t row = 0; row < batch->rows && first < batch->pixels; row += DENSE_ROWS) {
        target.out = batch->target.out + (size_t)row * target.apart;
        for (int32_t done = first, size; done < batch->pixels; done += size) {
            size = batch->pixels - done <= TILE_VECTORS * VECTOR ? batch->pixels - done : LONG_TILE;
            int32_t vectors = DIVIDE_UP(size, VECTOR);
            multiply_to_memory(stream, batch->staged + 4 * (size_t)done, batch->starts + row, size,
                               batch->sums, (size_t)vectors * VECTOR);
            target.outlets = batch->target.outlets + done / VECTOR;
            emitter_put_rows(batch->emitter, batch->sums, MIN(DENSE_ROWS, batch->rows - row),
                             vectors, &target);
        }
        stream = next_stream(stream);
    }
}

void vnni_multiply_bundles(const struct pixel_batch *batch)
{
    if (!batch->band) {
        multiply_and_emit(batch);
        return;
    }
    const uint32_t *stream = batch->streams;
    const size_t apart = batch->layout->band_sums;
    const bool one_block = batch->pixels > FEW_PIXELS && batch->pixels <= BLOCK;
    for (int32_t row = 0; row < batch->rows; row += DENSE_ROWS, stream = next_stream(stream)) {
        int32_t *to = batch->band + (size_t)row * apart;
        if (one_block)
            multiply_one_block(stream, batch->staged, batch->starts + row, to, apart);
        else
            multiply_to_memory(stream, batch->staged, batch->starts + row, batch->pixels, to,
                               apart);
    }
}
