/* Table: each channel's function at the values that its elements take, and then a look-up. */
#include "engine/kernels/reference/table.h"

#include "board/firmware/kernels/drivers.h"

/* The accumulators of the elements from range.low to range.high. */
static int32_t *accumulate(const struct layer_call *call, size_t channel, struct range range)
{
    const struct table_line line = table_line(call->layer, call->input_qs[0], channel);
    int32_t *acc = dsp_l1()->acc;
    for (int element = range.low; element <= range.high; element++)
        acc[element - range.low] = table_accumulator(&line, element);
    return acc;
}

static void run_table_layer(struct layer_call *call)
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

bool dsp_choose_table(const struct kernel_request *request, struct kernel *kernel,
                      struct error *err)
{
    (void)request;
    (void)err;
    kernel->run = run_table_layer;
    return true;
}

void dsp_run_normalize(struct layer_call *call)
{
    reference_normalize(call->net, call->layer).run(call);
}
