/* Table: each channel's function at the values that its elements take, and then a look-up. */
#include "engine/kernels/reference/table.h"

#include "board/firmware/kernels/drivers.h"

/* The accumulators of the elements from range.low to range.high. */
static int32_t *accumulate(const struct layer_call *call, size_t channel, struct range range)
{
    const struct table_line line = table_line(call->layer, call->input_qs[0], channel);
    int32_t *acc = dsp_l1()->acc;
    int count = range.high - range.low + 1;
    if (line.last_segment <= INT16_MAX) {
        struct table_place *places = (void *)dsp_l1()->pixels.bytes;
        dsp_place_elements(places, range.low, count, line.step, line.start,
                           (int32_t)line.last_segment);
        if (!dsp_interpolate(acc, places, count, line.knots->data + line.first_knot * sizeof(float),
                             line.scale, line.offset))
            return acc;
    }
    for (int element = range.low; element <= range.high; element++)
        acc[element - range.low] = table_accumulator(&line, element);
    return acc;
}

void dsp_run_table(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t channels = table_channels(call->layer), length = shape_count(input->shape) / channels;
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        for (size_t c = 0; c < channels; c++) {
            struct range range = dsp_element_range(call->in[0] + c * length, length, input->dtype);
            seen = range_joined(
                seen, dsp_range_of(accumulate(call, c, range), range.high - range.low + 1));
        }
        call_set_range(call, seen);
    }
    struct dsp_narrower narrower = dsp_narrower_for(&call->requant, 0);
    /* Negative elements are the upper half of the bytes, so they are copied there. */
    uint8_t *table = dsp_l1()->spare.bytes + 128;
    for (size_t c = 0; c < channels; c++) {
        const uint8_t *in = call->in[0] + c * length;
        struct range range = dsp_element_range(in, length, input->dtype);
        dsp_narrow_rows(&narrower, table + range.low, 0, accumulate(call, c, range),
                        (range.high - range.low + 8) >> 3, 1);
        if (range.low < 0)
            dsp_copy_rows(table + 128, 0, table - 128, 0, 128, 1, 0);
        dsp_look_up_run(call->out[0] + c * length, in, table, length);
    }
}
