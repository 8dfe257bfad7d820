#include "engine/kernels/avx512/emitter.h"

#include "engine/kernels/vector/drivers.h"

enum {
    WORD_LIFT = 1 << 15,
    STRETCH = 4 << 10, /* outputs in a part of the pass that narrows split words */
};

#ifdef __AVX512VBMI__
/* Among the 64 words that pack_words makes. */
static inline int word_of_pixel(enum sum_order order, int pixel)
{
    int at = accumulator_of_pixel(order, pixel), quarter = at / BLOCK;
    return quarter / 2 * 32 + at % BLOCK / 4 * 8 + quarter % 2 * 4 + at % 4;
}
#endif

static inline struct outlet outlet_for(enum sum_order order, uint64_t outputs, size_t offset)
{
    uint64_t lanes = accumulator_lanes(order, outputs), counted = 0;
    UNROLLED for (int i = 0; i < QUARTERS; i++) counted |=
        _pdep_u64(lanes >> BLOCK * i, UINT64_C(0x0f0f0f0f) << (i / 2 * 32 + i % 2 * 4));
    return (struct outlet){outputs,
                           {(uint32_t)counted, (uint32_t)(counted >> 32)},
                           lanes,
                           first_lanes(__builtin_popcountll(outputs)),
                           offset};
}

struct outlet emitter_outlet(enum sum_order order, uint64_t outputs, size_t offset)
{
    return outlet_for(order, outputs, offset);
}

ALWAYS_INLINE void set_order(struct emitter *emitter, const struct narrowing *narrowing,
                             enum sum_order order)
{
    emitter->order = order;
    emitter->wide = narrowing64_for(narrowing, order);
#ifdef __AVX512VBMI__
    uint8_t places[VECTOR];
    _Pragma("GCC unroll 64") for (int pixel = 0; pixel < VECTOR; pixel++) places[pixel] =
        (uint8_t)(2 * word_of_pixel(order, pixel));
    __m512i low = _mm512_loadu_si512(places);
    emitter->picks = (struct word_picks){low, low | _mm512_set1_epi8(1)};
#else
    emitter->picks = (struct word_picks){emitter->wide.fours, emitter->wide.picks};
#endif
}

static void set_narrowing(struct emitter *emitter, const struct narrowing *narrowing,
                          enum sum_order order)
{
    if (order == ORDER_PLAIN)
        set_order(emitter, narrowing, ORDER_PLAIN);
    else if (order == ORDER_UNPACKED)
        set_order(emitter, narrowing, ORDER_UNPACKED);
    else
        set_order(emitter, narrowing, ORDER_STRIDED);
}

static __m512i all_words(int32_t value)
{
    return _mm512_set1_epi16((int16_t)value);
}

/*
 * Twice the factor leaves one bit for the average to round away. The lift comes out as the factor
 * itself, and `rounding` takes it off modulo 512, as only the low byte of the half is kept. Returns
 * whether words can be narrowed so.
 */
static bool prepare_narrowing(struct emitter *emitter, const struct layer_call *call,
                              enum sum_order order)
{
    const struct narrowing narrowing = narrower_for(call).narrowing;
    const int32_t lift = emitter->is_signed ? WORD_LIFT : 0, factor = call->requant.factor;
    set_narrowing(emitter, &narrowing, order);
    emitter->requant = &call->requant;
    emitter->mode = narrowing.factor ? EMIT_WIDE : EMIT_SLOWLY;
    if (!narrowing.factor || call->requant.shift != 16 || 2 * factor > UINT16_MAX)
        return false;
    const int32_t low = narrowing.low + lift, high = narrowing.high + lift;
    emitter->words =
        (struct word_narrowing){all_words(MAX(low, 0)), all_words(MIN(high, UINT16_MAX)),
                                all_words(2 * factor), all_words(lift ? -factor & 511 : 0)};
    if (low >= 0 && high <= UINT16_MAX)
        emitter->mode = EMIT_WORDS;
    return true;
}

void emitter_begin_with_range(const struct layer_call *call, enum sum_order order,
                              struct emitter emitters[WORKERS])
{
    emitters->is_signed = call->requant.activation.low < 0;
    prepare_narrowing(emitters, call, order);
    if (call->helper)
        emitters[1] = emitters[0];
}

void emitter_begin(const struct layer_call *call, enum sum_order order, uint8_t *scratch,
                   size_t vectors, struct emitter emitters[WORKERS])
{
    if (!call->measure) {
        emitter_begin_with_range(call, order, emitters);
        return;
    }
    struct emitter *emitter = emitters;
    const struct range passed = arith_activation_range(call->net, call->layer, call->acc_q);
    emitter->is_signed = passed.low < 0;
    set_narrowing(emitter, &(struct narrowing){0}, order);
    emitter->mode = EMIT_SPLIT;
    /* A word that saturates loses nothing if the activation would have cut it anyway. */
    emitter->split =
        (struct splitting){all_words(UINT16_MAX), all_words(0), all_words(emitter->is_signed),
                           all_words(UINT16_MAX - (passed.high > UINT16_MAX))};
    emitter->others = range64_of(EMPTY_RANGE);
    emitter->to_high_bytes = (uintptr_t)scratch - (uintptr_t)call->out[0];
    emitter->spilled_sums = (void *)(scratch + emitter_high_bytes(call->net, call->layer));
    emitter->spills = (void *)(emitter->spilled_sums + vectors * QUARTERS);
    emitter->next_spill = 0;
    emitter->spill_step = 1;
    if (!call->helper)
        return;
    emitters[1] = *emitter;
    emitters[1].spills += vectors - 1;
    emitters[1].spilled_sums += (vectors - 1) * QUARTERS;
    emitters[1].spill_step = -1;
}

__m512i emitter_requantised(const struct emitter *emitter, const sums32 sums[QUARTERS])
{
    uint8_t bytes[VECTOR];
    for (int pixel = 0; pixel < VECTOR; pixel++) {
        int at = accumulator_of_pixel(emitter->order, pixel);
        bytes[pixel] = requantise(emitter->requant, (int32_t)sums[at / BLOCK][at % BLOCK]);
    }
    return _mm512_loadu_si512(bytes);
}

ALWAYS_INLINE void emit_from(enum emit_mode mode, struct emitter_copy *copy, const int32_t *from,
                             size_t apart, struct emitted what)
{
    sums32 sums[MOST_EMITTED * QUARTERS];
    UNROLLED for (int i = 0; i < what.count; i++, from += apart)
        load_sums(from, sums + i * QUARTERS, QUARTERS);
    emit_vectors(mode, copy, sums, what);
}

ALWAYS_INLINE void emit_rows_as(enum emit_mode mode, struct emitter *emitter, const int32_t *sums,
                                size_t rows, size_t vectors, const struct emit_target target)
{
    struct emitter_copy copy = emitter_copy(emitter);
    const size_t apart = vectors * VECTOR;
    for (size_t i = 0; i < vectors; i++, sums += VECTOR) {
        const struct outlet outlet = target.outlets[i];
        size_t row = 0;
        for (; mode != EMIT_SLOWLY && row + MOST_EMITTED <= rows; row += MOST_EMITTED)
            emit_from(mode, &copy, sums + row * apart, apart,
                      (struct emitted){&target, row, &outlet, MOST_EMITTED});
        for (; row < rows; row++)
            emit_from(mode, &copy, sums + row * apart, 0,
                      (struct emitted){&target, row, &outlet, 1});
    }
    emitter_update(mode, &copy);
}

void emitter_put_rows(struct emitter *emitter, const int32_t *sums, int32_t rows, int32_t vectors,
                      const struct emit_target *target)
{
    switch (emitter->mode) {
        EMIT_ALL_CASES(emit_rows_as, emitter, sums, (size_t)rows, (size_t)vectors, *target)
    }
}

/* As rows of one vector each. */
void emitter_put_run(struct emitter *emitter, const int32_t *sums, size_t count, uint8_t *out)
{
    static const struct outlet whole = {
        UINT64_MAX, {UINT32_MAX, UINT32_MAX}, UINT64_MAX, UINT64_MAX};
    const size_t rest = count % VECTOR;
    struct emit_target target = {out, VECTOR, count, &whole};
    if (count >= VECTOR)
        emitter_put_rows(emitter, sums, (int32_t)(count / VECTOR), 1, &target);
    if (rest) {
        const struct outlet last =
            outlet_for(ORDER_PLAIN, first_lanes((int64_t)rest), count - rest);
        target.outlets = &last;
        emitter_put_rows(emitter, sums + count - rest, 1, 1, &target);
    }
}

static struct range range_of_words(const struct emitter *emitter)
{
    int32_t low = least_word(emitter->split.low),
            high = UINT16_MAX - least_word(~emitter->split.high);
    int32_t lift = emitter->is_signed ? WORD_LIFT : 0;
    return low > high ? EMPTY_RANGE : (struct range){low - lift, high - lift};
}

static __m512i narrow_wide(const struct emitter *emitter, const sums32 sums[QUARTERS])
{
    return emitter->mode == EMIT_SLOWLY ? emitter_requantised(emitter, sums)
                                        : narrow64(&emitter->wide, sums);
}

static void narrow_spills(const struct emitter *list, const struct emitter *narrower)
{
    /* The last ones are the nearest. */
    for (ptrdiff_t i = list->next_spill; i != 0;) {
        i -= list->spill_step;
        const struct spill *spill = &list->spills[i];
        const sums32 *sums = list->spilled_sums + i * QUARTERS;
        prefetch_spill(sums, -list->spill_step);
        store_together(spill->to, spill->outputs, first_lanes(__builtin_popcountll(spill->outputs)),
                       narrow_wide(narrower, sums));
    }
}

struct split_tensor {
    uint8_t *low;
    const uint8_t *high;
    size_t count;
    struct emitter narrower; /* of ORDER_UNPACKED */
    bool as_words;
};

enum split_kind { SPLIT_UNSIGNED, SPLIT_SIGNED, SPLIT_WIDENED };

ALWAYS_INLINE __m512i narrow_split(const struct emitter *narrower,
                                   const struct word_narrowing *with, __m512i low, __m512i high,
                                   enum split_kind kind)
{
    __m512i words[2] = {_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high)};
    if (kind != SPLIT_WIDENED) {
        const __m512i byte = all_words(kind == SPLIT_SIGNED ? UINT8_MAX : UINT16_MAX);
        narrow_words(with, kind == SPLIT_SIGNED, words, 2);
        return _mm512_packus_epi16(words[0] & byte, words[1] & byte);
    }
    sums32 sums[QUARTERS];
    UNROLLED for (int i = 0; i < QUARTERS; i++) sums[i] =
        (sums32)(i % 2 ? _mm512_unpackhi_epi16(words[i / 2], _mm512_setzero_si512())
                       : _mm512_unpacklo_epi16(words[i / 2], _mm512_setzero_si512())) -
        (narrower->is_signed ? WORD_LIFT : 0);
    return narrow_wide(narrower, sums);
}

ALWAYS_INLINE void narrow_stretch_as(const struct split_tensor *tensor, size_t at,
                                     enum split_kind kind)
{
    const struct word_narrowing with = tensor->narrower.words;
    uint8_t *low = tensor->low + at, *end = tensor->low + MIN(at + STRETCH, tensor->count);
    const uint8_t *high = tensor->high + at;
    for (; end - low >= VECTOR; low += VECTOR, high += VECTOR) {
        prefetch_at(low, -STRETCH);
        prefetch_at(high, -STRETCH);
        _mm512_storeu_si512(low, narrow_split(&tensor->narrower, &with, _mm512_loadu_si512(low),
                                              _mm512_load_si512(high), kind));
    }
    uint64_t lanes = first_lanes(end - low);
    if (lanes)
        _mm512_mask_storeu_epi8(low, lanes,
                                narrow_split(&tensor->narrower, &with, load_lanes(lanes, low, 0),
                                             _mm512_load_si512(high), kind));
}

static void narrow_stretch(void *context, int worker, int32_t part)
{
    (void)worker;
    const struct split_tensor *tensor = context;
    if (!tensor->as_words)
        narrow_stretch_as(tensor, (size_t)part * STRETCH, SPLIT_WIDENED);
    else if (tensor->narrower.is_signed)
        narrow_stretch_as(tensor, (size_t)part * STRETCH, SPLIT_SIGNED);
    else
        narrow_stretch_as(tensor, (size_t)part * STRETCH, SPLIT_UNSIGNED);
}

void emitter_end(struct layer_call *call, struct emitter emitters[WORKERS])
{
    if (!call->measure)
        return;
    const struct emitter *end = emitters + (call->helper ? WORKERS : 1);
    struct range words = EMPTY_RANGE, others = EMPTY_RANGE;
    for (const struct emitter *emitter = emitters; emitter < end; emitter++) {
        words = range_joined(words, range_of_words(emitter));
        others = range_joined(others, range64_reduced(emitter->others));
    }
    call_set_range(call, range_joined(words, others));

    struct split_tensor tensor;
    tensor.low = call->out[0];
    tensor.high = (const uint8_t *)((uintptr_t)tensor.low + emitters->to_high_bytes);
    tensor.count = shape_count(call_output(call, 0)->shape);
    tensor.narrower.is_signed = emitters->is_signed;
    tensor.as_words = prepare_narrowing(&tensor.narrower, call, ORDER_UNPACKED);
    /* Backwards, as what was written last is still near, and the next layer begins at the front. */
    if (words.low <= words.high)
        parts_run(call, (int32_t)DIVIDE_UP(tensor.count, STRETCH), true, narrow_stretch, &tensor);

    for (const struct emitter *emitter = emitters; emitter < end; emitter++) {
        if (emitter->next_spill) {
            prepare_narrowing(&tensor.narrower, call, emitter->order);
            narrow_spills(emitter, &tensor.narrower);
        }
    }
}
