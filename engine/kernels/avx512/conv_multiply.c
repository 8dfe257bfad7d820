/* The three ways of multiplying that conv.h describes, and what becomes of their sums. */
#include <string.h>

#include "engine/kernels/avx512/conv.h"

enum { STREAM_AHEAD = 4096 }; /* on a small map each weight is used once, and comes from far away */

static inline const struct outlet *outlets_of(const struct tile *tile, int32_t row)
{
    return tile->outlets + (size_t)(row & 3) * tile->phase_apart;
}

ALWAYS_INLINE void put_bytes(const struct tile *tile, uint8_t *out, const struct outlet *outlet,
                             __m512i bytes)
{
    prefetch_at(out, (int64_t)(outlet->offset + tile->out_ahead));
    if (tile->compresses)
        store_together(out + outlet->offset, outlet->outputs, outlet->stored, bytes);
    else
        _mm512_mask_storeu_epi8(out + outlet->offset, outlet->stored, bytes);
}

ALWAYS_INLINE void load_sums(const int32_t *from, sums32 *sums, int count)
{
    UNROLLED for (int i = 0; i < count; i++) sums[i] = (sums32)_mm512_load_si512(from + BLOCK * i);
}

/* Accumulators that are kept for a second pass outgrow the caches. This is about a tile ahead. */
ALWAYS_INLINE void prefetch_kept(const int32_t *kept, int vectors)
{
    enum { AHEAD = DENSE_ROWS * DENSE_VECTORS * VECTOR * sizeof *kept };
    UNROLLED for (int i = 0; i < QUARTERS * vectors; i++)
        prefetch_at((const uint8_t *)kept, AHEAD + VECTOR * i);
}

static void narrow_kept(const struct tile *given)
{
    const struct tile tile = *given;
    const struct narrowing64 with = *tile.narrowing;
    const int32_t *from = tile.sums;
    uint8_t *out = tile.out;
    for (int32_t row = 0; row < tile.rows; row++, out += tile.out_apart) {
        for (int32_t i = 0; i < tile.vectors; i++, from += VECTOR) {
            sums32 sums[QUARTERS];
            load_sums(from, sums, QUARTERS);
            if (tile.keeps)
                prefetch_kept(from, 1);
            put_bytes(&tile, out, &tile.outlets[i], narrow64(&with, sums));
        }
    }
}

static void measure_kept(const struct tile *tile)
{
    struct range64 seen = *tile->seen;
    const int32_t *from = tile->sums;
    for (int32_t row = 0; row < tile->rows; row++) {
        for (int32_t i = 0; i < tile->vectors; i++, from += VECTOR) {
            sums32 sums[QUARTERS];
            load_sums(from, sums, QUARTERS);
            if (tile->keeps)
                prefetch_kept(from, 1);
            measure64(&seen, sums, outlets_of(tile, row)[i].counted);
        }
    }
    *tile->seen = seen;
}

void vnni_finish(const struct tile *tile)
{
    if (tile->finish == FINISH_NARROW)
        narrow_kept(tile);
    else if (tile->finish == FINISH_MEASURE)
        measure_kept(tile);
}

void vnni_requantise(const struct tile *tile, enum sum_order order, const struct requant *requant)
{
    const int32_t *sums = tile->sums;
    for (int32_t row = 0; row < tile->rows; row++) {
        for (int32_t i = 0; i < tile->vectors; i++, sums += VECTOR) {
            uint8_t bytes[VECTOR];
            for (int pixel = 0; pixel < VECTOR; pixel++)
                bytes[pixel] = requantise(requant, sums[accumulator_of_pixel(order, pixel)]);
            put_bytes(tile, tile->out + (size_t)row * tile->out_apart, &tile->outlets[i],
                      _mm512_loadu_si512(bytes));
        }
    }
}

/* Some vectors of a row, from `first` on, straight from the registers. */
ALWAYS_INLINE void finish_row(const struct tile *tile, int32_t row, int32_t first,
                              const sums32 *sums, int vectors)
{
    if (tile->keeps) {
        int32_t *kept = tile->sums + (row * tile->vectors + first) * VECTOR;
        if (tile->finish == FINISH_MEASURE)
            prefetch_kept(kept, vectors);
        UNROLLED for (int i = 0; i < QUARTERS * vectors; i++)
            _mm512_store_si512(kept + BLOCK * i, (__m512i)sums[i]);
    }
    if (tile->finish == FINISH_NARROW) {
        const struct narrowing64 with = *tile->narrowing;
        uint8_t *out = tile->out + (size_t)row * tile->out_apart;
        UNROLLED for (int v = 0; v < vectors; v++)
            put_bytes(tile, out, &tile->outlets[first + v], narrow64(&with, sums + QUARTERS * v));
    } else if (tile->finish == FINISH_MEASURE) {
        struct range64 seen = *tile->seen;
        UNROLLED for (int v = 0; v < vectors; v++)
            measure64(&seen, sums + QUARTERS * v, outlets_of(tile, row)[first + v].counted);
        *tile->seen = seen;
    }
}

/* Eight rows on one, two or three blocks. */
ALWAYS_INLINE const uint32_t *add_bundles(const uint32_t *entry, uint32_t count,
                                          const uint8_t *staged, sums32 *sums, int blocks)
{
    for (const uint32_t *end = entry + (size_t)count * DENSE_WORDS; entry < end;
         entry += DENSE_WORDS) {
        prefetch_at((const uint8_t *)entry, STREAM_AHEAD);
        __m512i pixels[3];
        UNROLLED for (int i = 0; i < blocks; i++) pixels[i] =
            _mm512_loadu_si512(staged + *entry + VECTOR * i);
        UNROLLED for (int row = 0; row < DENSE_ROWS; row++)
        {
            __m512i weights = _mm512_set1_epi32((int32_t)entry[1 + row]);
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
        entry = add_bundles(entry, stream[0], staged, sums, blocks);
        _Pragma("GCC unroll 24") for (int i = 0; i < DENSE_ROWS * blocks; i++) sums[i] =
            (sums[i] << DIGIT_BITS) + (sums32)(_mm512_set1_epi32(starts[i / blocks]));
    } else {
        _Pragma("GCC unroll 24") for (int i = 0; i < DENSE_ROWS * blocks; i++) sums[i] =
            (sums32)_mm512_set1_epi32(starts[i / blocks]);
    }
    add_bundles(entry, stream[1], staged, sums, blocks);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart)
    {
        UNROLLED for (int i = 0; i < blocks; i++)
            _mm512_store_si512(to + BLOCK * i, (__m512i)sums[row * blocks + i]);
    }
}

/* For a few pixels the vector runs along the rows instead. Several sums hide the latency. */
ALWAYS_INLINE const uint32_t *add_few(const uint32_t *entry, uint32_t count, const uint8_t *staged,
                                      __m256i *totals, int pixels)
{
    const int chains = pixels == 1 ? 6 : 3;
    __m256i sums[3 * FEW_PIXELS] = {0};
    for (; count > 0;) {
        UNROLLED for (int chain = 0; chain < chains; chain++)
        {
            __m256i weights = _mm256_loadu_si256((const void *)(entry + 1));
            UNROLLED for (int i = 0; i < pixels; i++)
            {
                int32_t bundle;
                memcpy(&bundle, staged + *entry + 4 * i, sizeof bundle);
                __asm__("vpdpbusd %2, %1, %0"
                        : "+v"(sums[chain * pixels + i])
                        : "v"(_mm256_set1_epi32(bundle)), "v"(weights));
            }
            entry += DENSE_WORDS;
            if (--count == 0)
                break;
        }
    }
    UNROLLED for (int i = 0; i < chains * pixels; i++) totals[i % pixels] =
        _mm256_add_epi32(totals[i % pixels], sums[i]);
    return entry;
}

ALWAYS_INLINE void multiply_few(const uint32_t *stream, const uint8_t *staged,
                                const int32_t *starts, int32_t *to, size_t apart, int pixels)
{
    __m256i totals[FEW_PIXELS] = {0};
    const uint32_t *entry = add_few(stream + 2, stream[0], staged, totals, pixels);
    UNROLLED for (int i = 0; i < pixels; i++) totals[i] = _mm256_add_epi32(
        _mm256_slli_epi32(totals[i], DIGIT_BITS), _mm256_loadu_si256((const void *)starts));
    add_few(entry, stream[1], staged, totals, pixels);
    /* Whole vectors are stored, since the loads that follow would wait for smaller stores. */
    __m512i first = _mm512_inserti64x4(_mm512_castsi256_si512(totals[0]), totals[1], 1);
    __m512i second = _mm512_inserti64x4(_mm512_castsi256_si512(totals[2]), totals[3], 1);
    UNROLLED for (int row = 0; row < DENSE_ROWS; row++, to += apart) _mm512_store_si512(
        to, _mm512_permutex2var_epi32(first, _mm512_set4_epi32(24 + row, 16 + row, 8 + row, row),
                                      second));
}

/* Where streams are short, it pays to load more often and keep the sums out of memory. */
static const uint32_t *multiply_short_stream(const struct tile *given, const uint32_t *stream)
{
    enum { ROWS = DENSE_ROWS / 2 };
    const struct tile tile = *given;
    const uint32_t *end = stream + 2 + (size_t)stream[1] * DENSE_WORDS;
    for (int32_t v = 0; v < tile.vectors; v++) {
        const uint8_t *staged = tile.staged + v * QUARTERS * VECTOR;
        for (int32_t first = 0; first < tile.rows; first += ROWS) {
            sums32 sums[ROWS * QUARTERS];
            UNROLLED for (int i = 0; i < ROWS * QUARTERS; i++) sums[i] =
                (sums32)_mm512_set1_epi32(tile.starts[first + i / QUARTERS]);
            for (const uint32_t *entry = stream + 2; entry < end; entry += DENSE_WORDS) {
                __m512i pixels[QUARTERS];
                UNROLLED for (int i = 0; i < QUARTERS; i++) pixels[i] =
                    _mm512_loadu_si512(staged + *entry + VECTOR * i);
                UNROLLED for (int i = 0; i < ROWS * QUARTERS; i++) sums[i] =
                    add_products(sums[i], pixels[i % QUARTERS],
                                 _mm512_set1_epi32((int32_t)entry[1 + first + i / QUARTERS]));
            }
            UNROLLED for (int row = 0; row < ROWS; row++)
                finish_row(&tile, first + row, v, sums + QUARTERS * row, 1);
        }
    }
    return end;
}

const uint32_t *vnni_multiply_bundles(const struct tile *tile, const uint32_t *stream)
{
    enum { SHORT_STREAM = 24 };
    if (!stream[0] && stream[1] <= SHORT_STREAM && tile->rows % (DENSE_ROWS / 2) == 0 &&
        tile->pixels > tile->vectors * VECTOR - BLOCK + FEW_PIXELS)
        return multiply_short_stream(tile, stream);
    const uint8_t *staged = tile->staged;
    const int32_t *starts = tile->starts;
    int32_t *to = tile->sums, rest = tile->pixels % BLOCK;
    size_t apart = (size_t)tile->vectors * VECTOR;
    int32_t blocks = tile->pixels / BLOCK + (rest > FEW_PIXELS);
    for (int32_t size; blocks > 0; blocks -= size, staged += VECTOR * size, to += BLOCK * size) {
        size = blocks == 4 ? 2 : MIN(blocks, 3);
        if (size == 3)
            multiply_blocks(stream, staged, starts, to, apart, 3);
        else if (size == 2)
            multiply_blocks(stream, staged, starts, to, apart, 2);
        else
            multiply_blocks(stream, staged, starts, to, apart, 1);
    }
    if (rest == 1)
        multiply_few(stream, staged, starts, to, apart, 1);
    else if (rest > 1 && rest <= FEW_PIXELS)
        multiply_few(stream, staged, starts, to, apart, FEW_PIXELS);
    vnni_finish(tile);
    return stream + 2 + ((size_t)stream[0] + stream[1]) * DENSE_WORDS;
}

/* Each load is used twice, and GCC would rather load it again. */
static inline __m512i load_once(const uint8_t *at)
{
    __m512i bytes = _mm512_loadu_si512(at);
    __asm__("" : "+v"(bytes));
    return bytes;
}

static inline uint64_t offsets_of(const uint32_t *entry)
{
    uint64_t offsets;
    memcpy(&offsets, entry + 1, sizeof offsets);
    return offsets;
}

ALWAYS_INLINE void point_taps(const uint8_t *taps[4], const uint8_t *staged, uint64_t offsets)
{
    taps[0] = staged + (uint16_t)offsets;
    taps[1] = staged + ((uint32_t)offsets >> 16);
    taps[2] = staged + (uint16_t)(offsets >> 32);
    taps[3] = staged + (offsets >> 48);
}

ALWAYS_INLINE void add_singles(const uint32_t *entry, const uint8_t *const taps[4], sums32 *sums,
                               int vectors)
{
    __m512i weights = _mm512_set1_epi32((int32_t)*entry);
    UNROLLED for (int v = 0; v < vectors; v++, sums += QUARTERS)
    {
        __m512i planes[4], bundles[QUARTERS];
        UNROLLED for (int i = 0; i < 4; i++) planes[i] = load_once(taps[i] + VECTOR * v);
        interleave_planes(planes, bundles);
        UNROLLED for (int i = 0; i < QUARTERS; i++) sums[i] =
            add_products(sums[i], bundles[i], weights);
    }
}

ALWAYS_INLINE void add_triple(const uint32_t *entry, const uint8_t *staged, sums32 *sums,
                              int vectors)
{
    __m512i even = _mm512_set1_epi32((int32_t)entry[0]), odd = _mm512_set1_epi32((int32_t)entry[1]);
    UNROLLED for (int i = 0; i < 2 * vectors; i++)
    {
        __m512i pixels = _mm512_loadu_si512(staged + entry[2] + i / 2 * VECTOR + i % 2 * 2);
        sums[2 * i] = add_products(sums[2 * i], pixels, even);
        sums[2 * i + 1] = add_products(sums[2 * i + 1], pixels, odd);
    }
}

ALWAYS_INLINE const uint32_t *add_entries(const uint32_t *entry, uint32_t count,
                                          const uint8_t *staged, sums32 *sums, int vectors,
                                          enum method method)
{
    if (method == METHOD_TRIPLES) {
        for (; count > 0; count--, entry += ROW_WORDS)
            add_triple(entry, staged, sums, vectors);
        return entry;
    }
    /* Loads that wait for their addresses fill the scheduler, so those are worked out ahead. */
    const uint8_t *taps[4];
    point_taps(taps, staged, offsets_of(entry));
    uint64_t next = offsets_of(entry + ROW_WORDS);
    for (; count > 0; count--, entry += ROW_WORDS) {
        add_singles(entry, taps, sums, vectors);
        point_taps(taps, staged, next);
        next = offsets_of(entry + 2 * ROW_WORDS);
    }
    return entry;
}

/* A row at a time, finished straight from the registers. */
ALWAYS_INLINE const uint32_t *multiply_rows(const struct tile *given, const uint32_t *stream,
                                            int vectors, enum method method)
{
    const struct tile tile = *given;
    const int count = QUARTERS * vectors;
    int32_t *kept = tile.sums;
    for (int32_t row = 0; row < tile.rows; row++, kept += VECTOR * vectors) {
        sums32 sums[QUARTERS * ROW_VECTORS];
        const uint32_t *entry = stream + 2;
        for (uint32_t word = 0; vectors <= 2 && word <= stream[1] * ROW_WORDS; word += BLOCK)
            prefetch_at((const uint8_t *)(stream + word), STREAM_AHEAD);
        if (__builtin_expect(stream[0], 0)) {
            UNROLLED for (int i = 0; i < count; i++) sums[i] = (sums32){0};
            entry = add_entries(entry, stream[0], tile.staged, sums, vectors, method);
            UNROLLED for (int i = 0; i < count; i++) sums[i] =
                (sums[i] << DIGIT_BITS) + (sums32)(tile.starts
                                                       ? _mm512_set1_epi32(tile.starts[row])
                                                       : _mm512_load_si512(kept + BLOCK * i));
        } else if (tile.starts) {
            UNROLLED for (int i = 0; i < count; i++) sums[i] =
                (sums32)_mm512_set1_epi32(tile.starts[row]);
        } else {
            load_sums(kept, sums, count);
        }
        stream = add_entries(entry, stream[1], tile.staged, sums, vectors, method);

        finish_row(&tile, row, 0, sums, vectors);
    }
    return stream;
}

ALWAYS_INLINE const uint32_t *multiply_any_rows(const struct tile *tile, const uint32_t *stream,
                                                enum method method)
{
    switch (tile->vectors) {
    case 1:
        return multiply_rows(tile, stream, 1, method);
    case 2:
        return multiply_rows(tile, stream, 2, method);
    case 3:
        return multiply_rows(tile, stream, 3, method);
    default:
        return multiply_rows(tile, stream, ROW_VECTORS, method);
    }
}

const uint32_t *vnni_multiply_singles(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_SINGLES);
}

const uint32_t *vnni_multiply_triples(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_TRIPLES);
}
