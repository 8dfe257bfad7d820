/* Table: each channel's function at the values that its elements take, and then a look-up. */
#include "engine/kernels/reference/table.h"

#include "board/firmware/kernels/drivers.h"

enum { BYTES = 256 };

/* Made at load, for the Q and the range that a frame is then expected to have. */
struct filled_tables {
    int32_t input_q;
    struct range range;
    const uint8_t *bytes; /* by channel */
};

/* The accumulators of the elements from range.low to range.high. */
static int32_t *accumulate(const struct table_line line, struct range range)
{
    int32_t *acc = dsp_l1()->acc;
    int count = range.high - range.low + 1;
    if (line.last_segment <= INT16_MAX) {
        struct table_place *places = (void *)dsp_l1()->pixels.bytes;
        dsp_place_elements(places, range.low, count, line.step, line.start,
                           (int32_t)line.last_segment);
        const uint8_t *knots = line.knots->data + line.first_knot * sizeof(float);
        const int32_t limit = (int32_t)FLOAT_ACCUMULATOR_LIMIT;
        if (dsp_interpolate(acc, places, count, knots, line.scale, line.offset))
            for (int i = 0; i < count; i++)
                acc[i] = CLAMP(acc[i], -limit, limit);
        return acc;
    }
    for (int element = range.low; element <= range.high; element++)
        acc[element - range.low] = table_accumulator(&line, element);
    return acc;
}

/* The output for each byte whose element is in the range. */
static const uint8_t *fill(const struct table_line line, struct range range,
                           const struct dsp_narrower *narrower)
{
    uint8_t *table = dsp_l1()->spare.bytes + BYTES / 2;
    dsp_narrow_rows(narrower, table + range.low, 0, accumulate(line, range),
                    (range.high - range.low + 8) >> 3, 1);
    /* Negative elements are the upper half of the bytes. */
    if (range.low < 0)
        dsp_copy_rows(table + BYTES / 2, 0, table - BYTES / 2, 0, BYTES / 2, 1, 0);
    return table;
}

static void run_table_layer(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t channels = table_channels(call->layer), length = shape_count(input->shape) / channels;
    int32_t q = call->input_qs[0];
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        for (size_t c = 0; c < channels; c++) {
            struct range range = dsp_element_range(call->in[0] + c * length, length, input->dtype);
            const int32_t *acc = accumulate(table_line(call->layer, q, c), range);
            seen = range_joined(seen, dsp_range_of(acc, range.high - range.low + 1));
        }
        call_set_range(call, seen);
    }
    const struct filled_tables *filled = call->kernel->packed;
    bool ready = filled && filled->input_q == q && filled->range.low == call->requant.range.low &&
                 filled->range.high == call->requant.range.high;
    struct dsp_narrower narrower = dsp_narrower_for(&call->requant, 0);
    for (size_t c = 0; c < channels; c++) {
        const uint8_t *in = call->in[0] + c * length, *table = dsp_l1()->spare.bytes;
        if (ready)
            dsp_copy_rows(dsp_l1()->spare.bytes, 0, filled->bytes + c * BYTES, 0, BYTES, 1, 0);
        else
            table = fill(table_line(call->layer, q, c), dsp_element_range(in, length, input->dtype),
                         &narrower);
        dsp_look_up_run(call->out[0] + c * length, in, table, length);
    }
}

bool dsp_choose_table(const struct kernel_request *request, struct kernel *kernel,
                      struct error *err)
{
    const struct layer *layer = request->layer;
    const struct tensor *output = layer_output(request->net, layer, 0);
    size_t channels = table_channels(layer);
    kernel->run = run_table_layer;
    if (request->measures || !request->expected_q || channels > DSP_PLAN_BYTES / BYTES ||
        request->pool->size + channels * BYTES > DSP_PLAN_BYTES)
        return true;
    uint8_t *bytes = pool_alloc(request->pool, channels, BYTES, err);
    struct filled_tables filled = {request->expected_q, {output->min, output->max}, bytes};
    struct requant requant =
        arith_requant_for(request->net, layer,
                          arith_accumulator_q(request->net, layer, &filled.input_q), filled.range);
    struct dsp_narrower narrower = dsp_narrower_for(&requant, 0);
    enum dtype dtype = layer_input(request->net, layer, 0)->dtype;
    struct range all = {dtype_lowest(dtype), dtype_highest(dtype)};
    for (size_t c = 0; bytes && c < channels; c++)
        dsp_copy_rows(bytes + c * BYTES, 0,
                      fill(table_line(layer, filled.input_q, c), all, &narrower), 0, BYTES, 1, 0);
    kernel->packed = bytes ? pool_copy(request->pool, &filled, sizeof filled, err) : NULL;
    return kernel->packed != NULL;
}
