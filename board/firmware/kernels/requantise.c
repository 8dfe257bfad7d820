/* From accumulators to bytes, and their range. */
#include "board/firmware/kernels/drivers.h"

/*
 * The activation only moves the ends at which outputs saturate, so it is applied to them instead.
 * Outputs that can be negative are raised by 128 to saturate as unsigned bytes, and flipped back.
 */
struct dsp_narrower dsp_narrower_for(const struct requant *requant, uint8_t flip)
{
    struct dsp_narrower narrower = {.requant = requant, .flip = flip};
    if ((int64_t)requant->factor >> (requant->shift - 1))
        return narrower;
    bool raised = requant->lowest < 0 && requant->activation.low < 0;
    int cap = 2 * requantise(requant, INT32_MAX), rounding = raised ? 257 : 1;
    narrower.words = (struct narrowing_words){
        .factor = requant->factor << (32 - requant->shift),
        .caps = TWO_HALVES(cap, cap),
        .roundings = TWO_HALVES(rounding, rounding),
        .flips = FOUR_BYTES(flip ^ (raised ? 0x80 : 0)),
    };
    return narrower;
}

void dsp_narrow_rows(const struct dsp_narrower *narrower, uint8_t *to, int to_pitch,
                     const int32_t *acc, int octets, int rows)
{
    if (narrower->words.factor) {
        dsp_narrow(to, to_pitch, acc, &narrower->words, octets, rows);
        return;
    }
    for (int row = 0; row < rows; row++)
        for (int x = 0; x < 8 * octets; x++)
            to[row * to_pitch + x] = requantise(narrower->requant, *acc++) ^ narrower->flip;
}

void dsp_narrow_run(const struct dsp_narrower *narrower, uint8_t *to, const int32_t *acc, int count)
{
    int whole = count & ~7;
    if (whole)
        dsp_narrow_rows(narrower, to, 0, acc, whole / 8, 1);
    if (whole < count) {
        uint8_t tail[8];
        dsp_narrow_rows(narrower, tail, 0, acc + whole, 1, 1);
        for (int i = whole; i < count; i++)
            to[i] = tail[i - whole];
    }
}

struct range dsp_range_of(const int32_t *acc, int count)
{
    struct range range = EMPTY_RANGE;
    if (count >= 8) {
        int32_t extremes[2];
        dsp_extremes(extremes, acc, count / 8);
        range = (struct range){extremes[0], extremes[1]};
    }
    for (int i = count & ~7; i < count; i++)
        range = range_with(range, acc[i]);
    return range;
}

void dsp_run_in_parts(struct layer_call *call, accumulate_fn *accumulate, size_t parts)
{
    size_t length = shape_count(call_output(call, 0)->shape) / parts;
    int32_t *acc = length <= DSP_PIECE ? dsp_l1()->acc : call->scratch;
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        for (size_t part = 0; part < parts; part++) {
            accumulate(call, part, acc);
            seen = range_joined(seen, dsp_range_of(acc, (int)length));
        }
        call_set_range(call, seen);
    }
    struct dsp_narrower narrower = dsp_narrower_for(&call->requant, 0);
    for (size_t part = 0; part < parts; part++) {
        if (parts > 1 || !call->measure)
            accumulate(call, part, acc);
        dsp_narrow_run(&narrower, call->out[0] + part * length, acc, (int)length);
    }
}

struct range dsp_element_range(const uint8_t *elements, size_t count, enum dtype dtype)
{
    struct range range = EMPTY_RANGE;
    if (count < 8) {
        for (size_t i = 0; i < count; i++)
            range = range_with(range, element_value(dtype, elements[i]));
        return range;
    }
    uint8_t flip = dsp_unsigned_flip(dtype);
    int32_t extremes[2];
    dsp_byte_extremes(extremes, elements, (int)count, FOUR_BYTES(flip));
    return (struct range){extremes[0] - flip, extremes[1] - flip};
}

void dsp_look_up_run(uint8_t *to, const uint8_t *from, const uint8_t *table, size_t count)
{
    if (count < 8) {
        for (size_t i = 0; i < count; i++)
            to[i] = table[from[i]];
        return;
    }
    dsp_look_up(to, from, table, (int)(count / 8));
    if (count % 8)
        dsp_look_up(to + count - 8, from + count - 8, table, 1);
}
