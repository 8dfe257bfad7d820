/*
 * From vectors of 64 accumulators to a layer's output.
 *
 * Nearly all accumulators of an 8-bit layer fit 16 bits, and such *words* are narrowed with half
 * the instructions. In mode `frame` no output is known until the last accumulator is. Each word is
 * then *split*: its low byte waits in the output and its high byte in the scratch, and a pass over
 * the whole tensor narrows them in place. A vector that does not fit words is *spilled* to a list,
 * and narrowed after that pass.
 */
#pragma once

#include "engine/kernels/avx512/bytes64.h"
#include "engine/kernels/isa.h"
#include "engine/kernels/vector/parts.h"

enum emit_mode {
    EMIT_WORDS,
    EMIT_WIDE,
    EMIT_SPLIT,
    EMIT_SLOWLY, /* for a range that no narrowing covers */
};

/* Where a vector of pixels goes. */
struct outlet {
    uint64_t outputs;  /* the pixels that are no padding */
    uint32_t words[2]; /* theirs */
    uint64_t sums;     /* likewise */
    uint64_t stored;   /* lanes, once those pixels are moved together */
    size_t offset;
};

struct outlet emitter_outlet(enum sum_order order, uint64_t outputs, size_t offset);

/* Signed words are lifted by 2^15, so that all compare and multiply as unsigned. */
struct word_narrowing {
    __m512i low, high, factor, rounding;
};

struct splitting {
    __m512i low, high;      /* of the words so far, in each lane */
    __m512i floor, ceiling; /* a word beyond these may have been saturated */
};

/* From two vectors of words to their bytes, in the order of the pixels. */
struct word_picks {
    __m512i first, second;
};

struct spill {
    uint8_t *to;
    uint64_t outputs;
};

/* One worker's. */
struct emitter {
    struct narrowing64 wide;
    struct word_narrowing words;
    struct splitting split;
    struct range64 others; /* of the accumulators that count, but are not among the words */
    struct word_picks picks;
    enum emit_mode mode;
    enum sum_order order;
    bool is_signed;
    const struct requant *requant;
    uintptr_t to_high_bytes; /* from an output */
    /* Two workers fill the list from both ends. */
    struct spill *spills;
    sums32 *spilled_sums;
    ptrdiff_t next_spill, spill_step;
};

static inline size_t emitter_high_bytes(const struct net *net, const struct layer *layer)
{
    return ROUND_UP(shape_count(layer_output(net, layer, 0)->shape), VECTOR);
}

/* For a layer that emits at most so many vectors. */
static inline uint64_t emitter_scratch_bytes(const struct kernel_request *request, uint64_t vectors)
{
    return request->measures
               ? emitter_high_bytes(request->net, request->layer) +
                     ROUND_UP(vectors * (QUARTERS * VECTOR + sizeof(struct spill)), VECTOR)
               : 0;
}

void emitter_begin(const struct layer_call *call, enum sum_order order, uint8_t *scratch,
                   size_t vectors, struct emitter emitters[WORKERS]);

/* For a call whose range is set already. It needs no scratch and no end. */
void emitter_begin_with_range(const struct layer_call *call, enum sum_order order,
                              struct emitter emitters[WORKERS]);

/* In mode `frame`, sets the call's range and completes the output. */
void emitter_end(struct layer_call *call, struct emitter emitters[WORKERS]);

/* Whether an accumulator that pooling hides could still lower the range. */
static inline bool emitter_needs_least(const struct emitter *emitter)
{
    return emitter->is_signed ||
           !_mm512_cmple_epi32_mask(emitter->others.low, _mm512_setzero_si512());
}

/* Rows of the output that have the same outlets. */
struct emit_target {
    uint8_t *out;
    size_t apart;
    size_t ahead; /* to what is written a little later, and fetched meanwhile */
    const struct outlet *outlets;
    bool compresses;
};

/* Sums by row and vector. */
void emitter_put_rows(struct emitter *emitter, const int32_t *sums, int32_t rows, int32_t vectors,
                      const struct emit_target *target);

/* Consecutive outputs, for an emitter of ORDER_PLAIN. Reads whole vectors. */
void emitter_put_run(struct emitter *emitter, const int32_t *sums, size_t count, uint8_t *out);

__m512i emitter_requantised(const struct emitter *emitter, const sums32 sums[QUARTERS]);

/*
 * The rest is for kernels that emit straight from their registers. They are compiled for each mode,
 * and work on a copy of the emitter, which the compiler can keep in registers too.
 */

#define EMIT_CASE(mode, function, ...) \
    case mode:                         \
        function(mode, __VA_ARGS__);   \
        break;
#define EMIT_FAST_CASES(...)           \
    EMIT_CASE(EMIT_WORDS, __VA_ARGS__) \
    EMIT_CASE(EMIT_WIDE, __VA_ARGS__) EMIT_CASE(EMIT_SPLIT, __VA_ARGS__)
#define EMIT_ALL_CASES(...) EMIT_FAST_CASES(__VA_ARGS__) EMIT_CASE(EMIT_SLOWLY, __VA_ARGS__)

struct emitter_copy {
    struct emitter *original;
    struct narrowing64 wide;
    struct word_narrowing words;
    struct splitting split;
    struct word_picks picks;
    bool is_signed;
    uintptr_t to_high_bytes;
};

ALWAYS_INLINE struct emitter_copy emitter_copy(struct emitter *emitter)
{
    return (struct emitter_copy){
        emitter,        emitter->wide,      emitter->words,        emitter->split,
        emitter->picks, emitter->is_signed, emitter->to_high_bytes};
}

ALWAYS_INLINE void emitter_update(enum emit_mode mode, const struct emitter_copy *copy)
{
    if (mode == EMIT_SPLIT) {
        copy->original->split.low = copy->split.low;
        copy->original->split.high = copy->split.high;
    }
}

ALWAYS_INLINE void pack_words(const sums32 *sums, bool is_signed, __m512i *words, int count)
{
    if (__builtin_expect(is_signed, 0)) {
        UNROLLED for (int i = 0; i < count; i++) words[i] =
            _mm512_packs_epi32((__m512i)sums[2 * i], (__m512i)sums[2 * i + 1]);
        UNROLLED for (int i = 0; i < count; i++) words[i] ^= _mm512_set1_epi16(INT16_MIN);
    } else {
        UNROLLED for (int i = 0; i < count; i++) words[i] =
            _mm512_packus_epi32((__m512i)sums[2 * i], (__m512i)sums[2 * i + 1]);
    }
}

/* Leaves the outputs in the low bytes. */
ALWAYS_INLINE void narrow_words(const struct word_narrowing *with, bool is_signed, __m512i *words,
                                int count)
{
    if (__builtin_expect(is_signed, 0))
        UNROLLED for (int i = 0; i < count; i++) words[i] = _mm512_max_epu16(words[i], with->low);
    UNROLLED for (int i = 0; i < count; i++) words[i] = _mm512_min_epu16(words[i], with->high);
    UNROLLED for (int i = 0; i < count; i++) words[i] = _mm512_mulhi_epu16(words[i], with->factor);
    UNROLLED for (int i = 0; i < count; i++) words[i] = _mm512_avg_epu16(words[i], with->rounding);
}

ALWAYS_INLINE __m512i bytes_of_words(const struct word_picks *picks, const __m512i words[2],
                                     bool high)
{
#ifdef __AVX512VBMI__
    return _mm512_permutex2var_epi8(words[0], high ? picks->second : picks->first, words[1]);
#else
    __m512i halves[2];
    UNROLLED for (int i = 0; i < 2; i++) halves[i] =
        high ? _mm512_srli_epi16(words[i], 8) : _mm512_maskz_mov_epi8(EVEN_BYTES, words[i]);
    __m512i bytes = _mm512_packus_epi16(halves[0], halves[1]);
    return _mm512_shuffle_epi8(_mm512_permutexvar_epi32(picks->first, bytes), picks->second);
#endif
}

/* Up to four vectors: the same one of consecutive rows, or consecutive ones of a row. */
struct emitted {
    const struct emit_target *target;
    size_t row;
    const struct outlet *outlet;
    int count;
    bool along_row;
};

enum { MOST_EMITTED = 4 };

ALWAYS_INLINE const struct outlet *emitted_outlet(struct emitted what, int i)
{
    return what.outlet + (what.along_row ? i : 0);
}

ALWAYS_INLINE uint8_t *emitted_place(struct emitted what, int i)
{
    return what.target->out + (what.row + (size_t)(what.along_row ? 0 : i)) * what.target->apart +
           emitted_outlet(what, i)->offset;
}

ALWAYS_INLINE void put_bytes(struct emitted what, uintptr_t moved, const __m512i *bytes)
{
    uint8_t *to[MOST_EMITTED];
    UNROLLED for (int i = 0; i < what.count; i++)
    {
        to[i] = (uint8_t *)((uintptr_t)emitted_place(what, i) + moved);
        prefetch_at(to[i], (int64_t)what.target->ahead);
    }
    if (what.target->compresses)
        UNROLLED for (int i = 0; i < what.count; i++) store_together(
            to[i], emitted_outlet(what, i)->outputs, emitted_outlet(what, i)->stored, bytes[i]);
    else
        UNROLLED for (int i = 0; i < what.count; i++)
            _mm512_mask_storeu_epi8(to[i], emitted_outlet(what, i)->stored, bytes[i]);
}

ALWAYS_INLINE void put_words(const struct emitter_copy *copy, struct emitted what,
                             const __m512i *words, bool high)
{
    __m512i bytes[MOST_EMITTED];
    UNROLLED for (int i = 0; i < what.count; i++) bytes[i] =
        bytes_of_words(&copy->picks, words + 2 * i, high);
    put_bytes(what, high ? copy->to_high_bytes : 0, bytes);
}

/* A layer of wide weights spills everything, and its list outgrows the caches. */
ALWAYS_INLINE void prefetch_spill(const sums32 *sums, ptrdiff_t step)
{
    enum { AHEAD = 24 * QUARTERS * VECTOR };
    UNROLLED for (int i = 0; i < QUARTERS; i++)
        prefetch_at((const uint8_t *)(sums + i), step * AHEAD);
}

ALWAYS_INLINE void spill_vectors(struct emitter *emitter, struct emitted what, const sums32 *sums)
{
    const ptrdiff_t step = emitter->spill_step;
    struct spill *spill = emitter->spills + emitter->next_spill;
    sums32 *to = emitter->spilled_sums + emitter->next_spill * QUARTERS;
    struct range64 seen = emitter->others;
    emitter->next_spill += what.count * step;
    UNROLLED for (int i = 0; i < what.count; i++, sums += QUARTERS)
    {
        prefetch_spill(to, step);
        measure_lanes(&seen, sums, emitted_outlet(what, i)->sums);
        UNROLLED for (int k = 0; k < QUARTERS; k++) to[k] = sums[k];
        *spill = (struct spill){emitted_place(what, i), emitted_outlet(what, i)->outputs};
        spill += step;
        to += step * QUARTERS;
    }
    emitter->others = seen;
}

/* False if some may have been saturated. Then they are not counted. */
ALWAYS_INLINE bool measure_words(struct splitting *split, struct emitted what, const __m512i *words)
{
    const int outlets = what.along_row ? what.count : 1, rows = what.count / outlets;
    __m512i low = split->low, high = split->high;
    UNROLLED for (int half = 0; half < 2; half++)
    {
        __m512i least = words[half], greatest = least;
        UNROLLED for (int i = 1; i < rows; i++)
        {
            least = _mm512_min_epu16(least, words[2 * i + half]);
            greatest = _mm512_max_epu16(greatest, words[2 * i + half]);
        }
        UNROLLED for (int i = 0; i < outlets; i++)
        {
            __mmask32 lanes = what.outlet[i].words[half];
            low = _mm512_mask_min_epu16(low, lanes, low, i ? words[2 * i + half] : least);
            high = _mm512_mask_max_epu16(high, lanes, high, i ? words[2 * i + half] : greatest);
        }
    }
    if (!_kortestz_mask32_u8(_mm512_cmplt_epu16_mask(low, split->floor),
                             _mm512_cmpgt_epu16_mask(high, split->ceiling)))
        return false;
    split->low = low;
    split->high = high;
    return true;
}

/* Each step is taken for all vectors before the next, so that few instructions wait for another. */
ALWAYS_INLINE void emit_vectors(enum emit_mode mode, struct emitter_copy *copy, const sums32 *sums,
                                struct emitted what)
{
    __m512i words[2 * MOST_EMITTED], bytes[MOST_EMITTED];
    if (mode == EMIT_WORDS) {
        pack_words(sums, copy->is_signed, words, 2 * what.count);
        narrow_words(&copy->words, copy->is_signed, words, 2 * what.count);
        put_words(copy, what, words, false);
    } else if (mode == EMIT_SPLIT) {
        pack_words(sums, copy->is_signed, words, 2 * what.count);
        if (__builtin_expect(measure_words(&copy->split, what, words), 1)) {
            put_words(copy, what, words, false);
            put_words(copy, what, words, true);
        } else {
            spill_vectors(copy->original, what, sums);
        }
    } else {
        UNROLLED for (int i = 0; i < what.count; i++, sums += QUARTERS) bytes[i] =
            mode == EMIT_WIDE ? narrow64(&copy->wide, sums)
                              : emitter_requantised(copy->original, sums);
        put_bytes(what, 0, bytes);
    }
}
