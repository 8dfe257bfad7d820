/*
 * Table. With stored ranges every channel's 256 bytes are made at load. Otherwise each frame makes
 * those that lie between the channel's least and greatest input.
 */
#include "engine/kernels/reference/table.h"

#include <string.h>

#include "engine/kernels/vector/drivers.h"

enum { BYTES = 256, MAX_CHANNELS = 1 << 14 };

struct filled_tables {
    int32_t input_q;
    struct range range;
    const uint8_t *bytes; /* by channel */
};

/* A channel's accumulators for each element from `elements.low` to `elements.high`. */
struct entries {
    struct range elements;
    int32_t accumulators[BYTES];
};

/* In three loops, so that only the one that fetches the knots is not made of vectors. */
static void evaluate(struct table_line line, struct entries *restrict entries)
{
    int first = entries->elements.low, count = entries->elements.high - first + 1;
    int32_t *segments = entries->accumulators;
    float ends[BYTES][2];
    for (int i = 0; i < count; i++)
        segments[i] = table_segment(&line, table_position(&line, first + i));
    const uint8_t *knots = line.knots->data + line.first_knot * sizeof(float);
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                   "knots are copied as they are stored");
    for (int i = 0; i < count; i++)
        memcpy(ends[i], knots + (size_t)segments[i] * sizeof(float), sizeof ends[i]);
    for (int i = 0; i < count; i++)
        entries->accumulators[i] =
            table_between(&line, table_position(&line, first + i), ends[i][0], ends[i][1]);
}

static void fill_bytes(const struct narrower *narrower, const struct entries *entries,
                       uint8_t bytes[BYTES])
{
    /* Negative elements are the upper bytes. */
    struct range elements = entries->elements;
    int negative = MAX(MIN(elements.high + 1, 0) - elements.low, 0);
    narrow_in_order(narrower, entries->accumulators, (size_t)negative,
                    bytes + (uint8_t)elements.low);
    narrow_in_order(narrower, entries->accumulators + negative,
                    (size_t)(elements.high + 1 - elements.low - negative),
                    bytes + MAX(elements.low, 0));
}

static void find_entries(const struct layer_call *call, size_t channel, size_t length,
                         struct entries *entries)
{
    entries->elements = vector_range_of_elements(call->in[0] + channel * length, length,
                                                 call_input(call, 0)->dtype);
    evaluate(table_line(call->layer, call->input_qs[0], channel), entries);
}

static void run_table(struct layer_call *call)
{
    const struct microkernels *micro = call->kernel->micro;
    const struct filled_tables *filled = call->kernel->packed;
    size_t channels = table_channels(call->layer),
           length = shape_count(call_input(call, 0)->shape) / channels;
    if (filled && !call->measure && filled->input_q == call->input_qs[0] &&
        filled->range.low == call->requant.range.low &&
        filled->range.high == call->requant.range.high) {
        for (size_t c = 0; c < channels; c++)
            micro->look_up(filled->bytes + c * BYTES, call->in[0] + c * length, length,
                           call->out[0] + c * length);
        return;
    }

    struct entries *entries = call->scratch;
    struct range seen = EMPTY_RANGE;
    for (size_t c = 0; call->measure && c < channels; c++) {
        find_entries(call, c, length, &entries[c]);
        struct range elements = entries[c].elements;
        seen = range_joined(
            seen, vector_range_of_accumulators(entries[c].accumulators,
                                               (size_t)(elements.high + 1 - elements.low)));
    }
    if (call->measure)
        call_set_range(call, seen);
    struct narrower narrower = narrower_for(call);
    uint8_t bytes[BYTES] = {0};
    for (size_t c = 0; c < channels; c++) {
        if (!call->measure)
            find_entries(call, c, length, entries);
        fill_bytes(&narrower, call->measure ? &entries[c] : entries, bytes);
        micro->look_up(bytes, call->in[0] + c * length, length, call->out[0] + c * length);
    }
}

static const struct filled_tables *fill_tables(const struct kernel_request *request,
                                               const struct kernel *kernel, struct error *err)
{
    const struct layer *layer = request->layer;
    const struct tensor *output = layer_output(request->net, layer, 0);
    enum dtype dtype = layer_input(request->net, layer, 0)->dtype;
    uint8_t *bytes = pool_alloc(request->pool, table_channels(layer), BYTES, err);
    struct filled_tables filled = {request->expected_q, {output->min, output->max}, bytes};
    struct layer_call call = {request->net, layer, .kernel = kernel};
    call.requant = requant_for(request->net, layer,
                               accumulator_q(request->net, layer, &filled.input_q), filled.range);
    struct narrower narrower = narrower_for(&call);
    struct entries entries = {{dtype_lowest(dtype), dtype_highest(dtype)}};
    for (size_t c = 0; bytes && c < table_channels(layer); c++) {
        evaluate(table_line(layer, filled.input_q, c), &entries);
        fill_bytes(&narrower, &entries, bytes + c * BYTES);
    }
    return bytes ? pool_copy(request->pool, &filled, sizeof filled, err) : NULL;
}

bool vector_table(const struct kernel_request *request, struct kernel *kernel, struct error *err)
{
    size_t channels = table_channels(request->layer);
    size_t length = shape_count(layer_input(request->net, request->layer, 0)->shape) / channels;
    /* The reference goes element by element where channels are short. */
    if (length < BLOCK / 2 || channels > MAX_CHANNELS)
        return true;
    kernel->run = run_table;
    kernel->scratch_bytes = (request->measures ? channels : 1) * sizeof(struct entries);
    if (request->measures || !request->expected_q)
        return true;
    kernel->packed = fill_tables(request, kernel, err);
    return kernel->packed != NULL;
}
