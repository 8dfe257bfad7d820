/* From accumulators to bytes. */
#include <string.h>

#include "engine/kernels/vector/drivers.h"

/*
 * TI's formula needs 64 bits only for accumulators that saturate anyway. Clamping them first, to
 * the last that do not, leaves a product whose top byte is the output. That takes a factor which
 * skips no output value; the tiny and the huge ranges that have none go the plain way.
 */
struct narrower narrower_for(const struct layer_call *call)
{
    const struct requant *requant = &call->requant;
    struct narrower narrower = {call->kernel->micro, requant};
    int64_t one = INT64_C(1) << requant->shift, factor = requant->factor;
    if (requant->shift > 24 || factor >= one)
        return narrower;
    int64_t high = DIVIDE_UP(requant->highest * one - one / 2, factor);
    int64_t low = -DIVIDE_UP(-requant->lowest * one - one / 2 + 1, factor);
    narrower.narrowing = (struct narrowing){
        .low = requant->lowest == 0 ? 0 : (int32_t)MAX(low, requant->activation.low),
        .high = (int32_t)MIN(high, requant->activation.high),
        .factor = (uint32_t)factor << (24 - requant->shift),
        .rounding = UINT32_C(1) << 23,
    };
    return narrower;
}

static void narrow_blocks(const struct narrower *narrower, const int32_t *accumulators,
                          size_t blocks, uint8_t *bytes)
{
    if (narrower->narrowing.factor) {
        narrower->micro->narrow(accumulators, &narrower->narrowing, blocks, bytes);
        return;
    }
    for (size_t i = 0; i < blocks * BLOCK; i++)
        bytes[i - i % BLOCK + narrower->micro->order[i % BLOCK]] =
            requantise(narrower->requant, accumulators[i]);
}

void narrow_pixels(const struct narrower *narrower, const int32_t *accumulators, size_t count,
                   uint8_t *bytes)
{
    size_t whole = count - count % BLOCK;
    narrow_blocks(narrower, accumulators, whole / BLOCK, bytes);
    if (whole < count) {
        uint8_t tail[BLOCK];
        narrow_blocks(narrower, accumulators + whole, 1, tail);
        memcpy(bytes + whole, tail, count - whole);
    }
}

void narrow_in_order(const struct narrower *narrower, const int32_t *restrict accumulators,
                     size_t count, uint8_t *restrict bytes)
{
    const struct narrowing with = narrower->narrowing;
    if (with.factor)
        for (size_t i = 0; i < count; i++)
            bytes[i] =
                (uint8_t)(((uint32_t)MIN(MAX(accumulators[i], with.low), with.high) * with.factor +
                           with.rounding) >>
                          24);
    else
        for (size_t i = 0; i < count; i++)
            bytes[i] = requantise(narrower->requant, accumulators[i]);
}

struct range vector_range_of_accumulators(const int32_t *accumulators, size_t count)
{
    struct range seen = EMPTY_RANGE;
    for (size_t i = 0; i < count; i++)
        seen = range_with(seen, accumulators[i]);
    return seen;
}

void vector_requantise_all(struct layer_call *call, const int32_t *accumulators)
{
    size_t count = shape_count(call_output(call, 0)->shape);
    if (call->measure)
        call_set_range(call, vector_range_of_accumulators(accumulators, count));
    struct narrower narrower = narrower_for(call);
    narrow_in_order(&narrower, accumulators, count, call->out[0]);
}
