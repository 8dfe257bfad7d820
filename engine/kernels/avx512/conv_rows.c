/* Layers that go a row at a time: all the methods of conv.h but bundles. */
#include <string.h>

#include "engine/kernels/avx512/conv.h"

enum finish { FINISH_KEEP, FINISH_BAND, FINISH_EMIT };

/* A batch on some vectors of pixels, and one slab. */
struct tile {
    const uint8_t *staged;
    int32_t rows, vectors;
    const int32_t *starts; /* by row; NULL to go on from `sums` */
    int32_t *sums;
    enum finish finish;
    int32_t *band;
    size_t band_apart;
    struct emitter *emitter;
    struct emit_target target;
};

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

/* The same from a panel. Each vector of sums takes a quarter of the lanes from all four loads. */
ALWAYS_INLINE void add_from_panel(const uint32_t *entry, const uint8_t *const taps[4], sums32 *sums,
                                  int vectors, enum vnni_method method)
{
    __m512i weights = _mm512_set1_epi32((int32_t)*entry);
    UNROLLED for (int pixel = 0; pixel < 4; pixel++)
    {
        const int at = method == METHOD_QUADS ? pixel / 2 * QUAD_COLUMNS + pixel % 2 : pixel;
        __m512i planes[4], bundles[QUARTERS];
        UNROLLED for (int i = 0; i < 4; i++) planes[i] = load_once(taps[i] + VECTOR * at);
        interleave_planes(planes, bundles);
        UNROLLED for (int v = 0; v < vectors; v++) sums[QUARTERS * v + pixel] =
            add_products(sums[QUARTERS * v + pixel], bundles[v], weights);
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

/* One vector of pixels gives an entry too little to do, so two go side by side. */
ALWAYS_INLINE const uint32_t *add_entry_pairs(const uint32_t *entry, uint32_t pairs,
                                              const uint8_t *staged, sums32 *sums)
{
    sums32 others[QUARTERS] = {0};
    const uint8_t *taps[2][4];
    UNROLLED for (int i = 0; i < 2; i++)
        point_taps(taps[i], staged, offsets_of(entry + i * ROW_WORDS));
    for (; pairs > 0; pairs--, entry += 2 * ROW_WORDS) {
        add_singles(entry, taps[0], sums, 1);
        point_taps(taps[0], staged, offsets_of(entry + 2 * ROW_WORDS));
        add_singles(entry + ROW_WORDS, taps[1], others, 1);
        point_taps(taps[1], staged, offsets_of(entry + 3 * ROW_WORDS));
    }
    UNROLLED for (int i = 0; i < QUARTERS; i++) sums[i] += others[i];
    return entry;
}

ALWAYS_INLINE const uint32_t *add_entries(const uint32_t *entry, uint32_t count,
                                          const uint8_t *staged, sums32 *sums, int vectors,
                                          enum vnni_method method)
{
    if (method == METHOD_TRIPLES) {
        for (; count > 0; count--, entry += ROW_WORDS)
            add_triple(entry, staged, sums, vectors);
        return entry;
    }
    if (vectors == 1) {
        entry = add_entry_pairs(entry, count / 2, staged, sums);
        count %= 2;
    }
    /* Loads that wait for their addresses fill the scheduler, so those are worked out ahead. */
    const uint8_t *taps[4];
    point_taps(taps, staged, offsets_of(entry));
    uint64_t next = offsets_of(entry + ROW_WORDS);
    for (; count > 0; count--, entry += ROW_WORDS) {
        if (method == METHOD_SINGLES)
            add_singles(entry, taps, sums, vectors);
        else
            add_from_panel(entry, taps, sums, vectors, method);
        point_taps(taps, staged, next);
        next = offsets_of(entry + 2 * ROW_WORDS);
    }
    return entry;
}

/* Two rounds of zipping bring either method's sums into the order of their pixels. */
ALWAYS_INLINE void store_in_order(const sums32 sums[QUARTERS], int32_t *to, enum vnni_method method)
{
    const __m512i zip =
        method == METHOD_SINGLES
            ? _mm512_setr_epi32(0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23)
            : _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i zips[2] = {zip, _mm512_add_epi32(zip, _mm512_set1_epi32(BLOCK / 2))};
    UNROLLED for (int half = 0; half < 2; half++)
    {
        __m512i even = _mm512_permutex2var_epi32((__m512i)sums[0], zips[half], (__m512i)sums[2]);
        __m512i odd = _mm512_permutex2var_epi32((__m512i)sums[1], zips[half], (__m512i)sums[3]);
        UNROLLED for (int i = 0; i < 2; i++) _mm512_store_si512(
            to + BLOCK * (2 * half + i), _mm512_permutex2var_epi32(even, zips[i], odd));
    }
}

ALWAYS_INLINE void emit_row_as(enum emit_mode mode, const struct tile *tile, int32_t row,
                               const sums32 *sums, int vectors)
{
    struct emitter_copy emitter = emitter_copy(tile->emitter);
    emit_vectors(mode, &emitter, sums,
                 (struct emitted){&tile->target, (size_t)row, tile->target.outlets, vectors, true});
    emitter_update(mode, &emitter);
}

/* The range is that before pooling, whose least matters until an unsigned layer has reached 0. */
ALWAYS_INLINE void pool_quads(const struct tile *tile, const sums32 *sums, int vectors,
                              sums32 pooled[QUARTERS])
{
    struct emitter *emitter = tile->emitter;
    if (emitter->mode == EMIT_SPLIT && emitter_needs_least(emitter))
        UNROLLED for (int i = 0; i < QUARTERS * vectors; i++) emitter->others.low =
            _mm512_mask_min_epi32(emitter->others.low,
                                  (__mmask16)(tile->target.outlets->sums >> i / QUARTERS * BLOCK),
                                  emitter->others.low, (__m512i)sums[i]);
    UNROLLED for (int v = 0; v < QUARTERS; v++)
    {
        const sums32 *quad = sums + QUARTERS * (v % vectors);
        pooled[v] = (sums32)_mm512_max_epi32(_mm512_max_epi32((__m512i)quad[0], (__m512i)quad[1]),
                                             _mm512_max_epi32((__m512i)quad[2], (__m512i)quad[3]));
    }
}

ALWAYS_INLINE void finish_row(const struct tile *tile, int32_t row, const sums32 *sums, int vectors,
                              enum vnni_method method)
{
    if (tile->finish == FINISH_KEEP) {
        int32_t *kept = tile->sums + row * vectors * VECTOR;
        UNROLLED for (int i = 0; i < QUARTERS * vectors; i++)
            _mm512_store_si512(kept + BLOCK * i, (__m512i)sums[i]);
    } else if (method == METHOD_QUADS) {
        sums32 pooled[QUARTERS];
        pool_quads(tile, sums, vectors, pooled);
        switch (tile->emitter->mode) {
            EMIT_ALL_CASES(emit_row_as, tile, row, pooled, 1)
        }
    } else if (tile->finish == FINISH_BAND) {
        UNROLLED for (int v = 0; v < vectors; v++) store_in_order(
            sums + QUARTERS * v, tile->band + (size_t)row * tile->band_apart + VECTOR * v, method);
    } else {
        switch (tile->emitter->mode) {
            EMIT_FAST_CASES(emit_row_as, tile, row, sums, vectors)
        case EMIT_SLOWLY:
            break; /* its sums are kept */
        }
    }
}

/* A row at a time, finished straight from the registers. */
ALWAYS_INLINE const uint32_t *multiply_rows(const struct tile *given, const uint32_t *stream,
                                            int vectors, enum vnni_method method)
{
    const struct tile tile = *given;
    const int count = QUARTERS * vectors;
    int32_t *kept = tile.sums;
    for (int32_t row = 0; row < tile.rows; row++, kept += VECTOR * vectors) {
        sums32 sums[QUARTERS * TILE_VECTORS];
        const uint32_t *entry = stream + 2;
        for (uint32_t word = 0; vectors <= 2 && word <= stream[1] * ROW_WORDS; word += BLOCK)
            prefetch_at((const uint8_t *)(stream + word), STREAM_AHEAD);
        if (method < METHOD_STRIPS && __builtin_expect(stream[0], 0)) {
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

        finish_row(&tile, row, sums, vectors, method);
    }
    return stream;
}

ALWAYS_INLINE const uint32_t *multiply_any_rows(const struct tile *tile, const uint32_t *stream,
                                                enum vnni_method method)
{
    if (method >= METHOD_STRIPS)
        return tile->vectors == 2 ? multiply_rows(tile, stream, 2, method)
                                  : multiply_rows(tile, stream, TILE_VECTORS, method);
    switch (tile->vectors) {
    case 1:
        return multiply_rows(tile, stream, 1, method);
    case 2:
        return multiply_rows(tile, stream, 2, method);
    case 3:
        return multiply_rows(tile, stream, 3, method);
    default:
        return multiply_rows(tile, stream, TILE_VECTORS, method);
    }
}

static const uint32_t *multiply_singles(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_SINGLES);
}

static const uint32_t *multiply_triples(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_TRIPLES);
}

static const uint32_t *multiply_strips(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_STRIPS);
}

static const uint32_t *multiply_quads(const struct tile *tile, const uint32_t *stream)
{
    return multiply_any_rows(tile, stream, METHOD_QUADS);
}

static void multiply_slabs(const struct pixel_batch *batch, struct tile *tile,
                           const uint8_t *staged)
{
    static const uint32_t *(*const multiply[METHOD_COUNT])(
        const struct tile *, const uint32_t *) = {NULL, multiply_singles, multiply_triples,
                                                  multiply_strips, multiply_quads};
    const struct vnni_layout *layout = batch->layout;
    const struct conv_layout *planes = &layout->planes;
    const bool is_slow = batch->emitter->mode == EMIT_SLOWLY && layout->method != METHOD_QUADS;
    const enum finish last = batch->band ? FINISH_BAND : is_slow ? FINISH_KEEP : FINISH_EMIT;
    const uint32_t *stream = batch->streams;
    for (int32_t slab = 0; slab < planes->slabs; slab++) {
        const int32_t before = slab * planes->slab_bundles;
        const bool is_last = slab == planes->slabs - 1;
        tile->staged = staged + (size_t)before * (size_t)planes->bundle_stride;
        if (has_panel(layout)) {
            vnni_fill_panel(batch, tile->staged,
                            is_last ? batch->planes - before : planes->slab_bundles);
            tile->staged = batch->panel;
        }
        tile->starts = slab ? NULL : batch->starts;
        tile->finish = is_last ? last : FINISH_KEEP;
        stream = multiply[layout->method](tile, stream);
    }
    if (last == FINISH_KEEP)
        emitter_put_rows(batch->emitter, tile->sums, tile->rows, tile->vectors, &tile->target);
}

void vnni_multiply_rows(const struct pixel_batch *batch)
{
    const bool quads = batch->layout->method == METHOD_QUADS;
    struct tile tile = {.rows = batch->rows,
                        .sums = batch->sums,
                        .band_apart = batch->layout->band_sums,
                        .emitter = batch->emitter,
                        .target = batch->target};
    for (int32_t done = 0; done < batch->vectors; done += tile.vectors) {
        /* A tile of one vector is slow. */
        int32_t left = batch->vectors - done;
        tile.vectors = left == TILE_VECTORS + 1 ? 3 : MIN(left, TILE_VECTORS);
        if (batch->band)
            tile.band = batch->band + done * VECTOR;
        else
            tile.target.outlets = batch->target.outlets + (quads ? done / TILE_VECTORS : done);
        multiply_slabs(batch, &tile, batch->staged + done * (quads ? VECTOR / 2 : VECTOR));
    }
}
