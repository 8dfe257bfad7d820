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

/*
 * A channel's accumulators for each element from `elements.low` to `elements.high`. The last is
 * repeated up to a whole block, so that no loop has a slow tail.
 */
struct entries {
    int32_t accumulators[BYTES];
    struct range elements;
};

static size_t entry_blocks(const struct entries *entries)
{
    return (size_t)(entries->elements.high - entries->elements.low) / BLOCK + 1;
}

/* In three loops, as the compiler cannot make vectors of the one that fetches the knots. */
static void evaluate(struct table_line line, struct entries *restrict entries)
{
    const int first = entries->elements.low, last = entries->elements.high;
    const int count = (int)entry_blocks(entries) * BLOCK;
    int32_t *segments = entries->accumulators;
    float positions[BYTES], left[BYTES], right[BYTES];
    for (int i = 0; i < count; i++) {
        positions[i] = table_position(&line, MIN(first + i, last));
        segments[i] = table_segment(&line, positions[i]);
    }
    const uint8_t *knots = line.knots->data + line.first_knot * sizeof(float);
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                   "knots are copied as they are stored");
    for (int i = 0; i < count; i++) {
        memcpy(&left[i], knots + (size_t)segments[i] * sizeof(float), sizeof(float));
        memcpy(&right[i], knots + (size_t)(segments[i] + 1) * sizeof(float), sizeof(float));
    }
    for (int i = 0; i < count; i++)
        entries->accumulators[i] = table_between(&line, positions[i], left[i], right[i]);
}

/* Room for a table, after the bytes of negative elements and before those that run over. */
enum { ROOM_BEFORE = BYTES / 2, ROOM = ROOM_BEFORE + BYTES + BLOCK };

static const uint8_t *fill_bytes(const struct narrower *narrower, const struct entries *entries,
                                 uint8_t room[ROOM])
{
    uint8_t *bytes = room + ROOM_BEFORE;
    narrow_in_order(narrower, entries->accumulators, entry_blocks(entries) * BLOCK,
                    bytes + entries->elements.low);
    if (entries->elements.low < 0)
        memcpy(bytes + BYTES - ROOM_BEFORE, room, ROOM_BEFORE);
    return bytes;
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
        micro->measure(entries[c].accumulators, NULL, entry_blocks(&entries[c]), &seen);
    }
    if (call->measure)
        call_set_range(call, seen);
    struct narrower narrower = narrower_for(call);
    uint8_t room[ROOM] = {0};
    for (size_t c = 0; c < channels; c++) {
        if (!call->measure)
            find_entries(call, c, length, entries);
        const uint8_t *bytes = fill_bytes(&narrower, call->measure ? &entries[c] : entries, room);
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
    call.requant =
        arith_requant_for(request->net, layer,
                          arith_accumulator_q(request->net, layer, &filled.input_q), filled.range);
    struct narrower narrower = narrower_for(&call);
    struct entries entries = {.elements = {dtype_lowest(dtype), dtype_highest(dtype)}};
    uint8_t room[ROOM];
    for (size_t c = 0; bytes && c < table_channels(layer); c++) {
        evaluate(table_line(layer, filled.input_q, c), &entries);
        memcpy(bytes + c * BYTES, fill_bytes(&narrower, &entries, room), BYTES);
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
