/* BatchNorm, Bias, EltWise, Concat and ChannelProduct, a span at a time, and ReLU and ArgMax. */
#include "engine/kernels/spans.h"
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/drivers.h"

enum { STRETCH = 512 }; /* pixels; its accumulators stay in the nearest cache */

enum { WORTH_A_TRIAL = 4096 }; /* pixels; trying every byte costs as much as 256 */

struct sweep {
    const struct layer_call *call;
    struct range *seen; /* while measuring */
    struct narrower narrower;
};

/* Pixels past the end repeat the last, so that they cannot widen the range. */
static void scale_pixels(const struct microkernels *micro, const uint8_t *in, uint8_t flip,
                         int32_t factor, const int32_t *start, size_t count, int32_t *accumulators)
{
    size_t whole = count - count % BLOCK;
    micro->scale(in, flip, factor, start, whole / BLOCK, accumulators);
    if (whole < count) {
        uint8_t tail[BLOCK];
        memset(tail, in[count - 1], BLOCK);
        memcpy(tail, in + whole, count - whole);
        micro->scale(tail, flip, factor, start, 1, accumulators + whole);
    }
}

/* What to start from, so that a flipped byte counts as its element. */
static int32_t flip_correction(const struct span *span, int term)
{
    return -unsigned_flip(span->dtypes[term]) * span->factors[term];
}

static void accumulate_stretch(const struct sweep *sweep, const struct span *span, size_t at,
                               size_t count, int32_t *restrict accumulators)
{
    const struct microkernels *micro = sweep->call->kernel->micro;
    size_t filled = ROUND_UP(count, BLOCK);
    bool sum = span->op == ELTWISE_SUM;
    int32_t start = span->bias;
    for (int k = 0; k < (sum ? span->terms : 1); k++)
        start += flip_correction(span, k);
    for (int k = 0; k < span->terms; k++) {
        bool apart = k > 0 && !sum;
        int32_t *restrict other = accumulators + STRETCH, own = flip_correction(span, k);
        const int32_t *from = apart ? &own : k == 0 ? &start : NULL;
        scale_pixels(micro, span->in[k] + at, unsigned_flip(span->dtypes[k]), span->factors[k],
                     from, count, apart ? other : accumulators);
        for (size_t i = 0; apart && i < filled; i++)
            accumulators[i] = span->op == ELTWISE_MAX ? MAX(accumulators[i], other[i])
                                                      : accumulators[i] * other[i];
    }
    if (span->has_slope)
        for (size_t i = 0; i < filled; i++)
            accumulators[i] = prelu(accumulators[i], span->slope);
}

static void sweep_stretches(const struct sweep *sweep, const struct span *span)
{
    int32_t *accumulators = sweep->call->scratch;
    for (size_t at = 0; at < span->length; at += STRETCH) {
        size_t count = MIN(span->length - at, STRETCH);
        accumulate_stretch(sweep, span, at, count, accumulators);
        if (sweep->seen)
            sweep->call->kernel->micro->measure(accumulators, NULL, DIVIDE_UP(count, BLOCK),
                                                sweep->seen);
        else
            narrow_pixels(&sweep->narrower, accumulators, count, span->out + at);
    }
}

/* False for the rarer spans, which go through accumulators in memory. */
static bool as_pair(const struct span *span, struct pair_sum *pair)
{
    if (span->terms > 2 || span->op != ELTWISE_SUM || span->length < BLOCK || span->has_slope)
        return false;
    *pair =
        (struct pair_sum){{span->in[0], span->in[0]}, .bias = span->bias, .count = span->length};
    for (int k = 0; k < span->terms; k++) {
        if (span->factors[k] != (int16_t)span->factors[k])
            return false;
        pair->in[k] = span->in[k];
        pair->flips[k] = unsigned_flip(span->dtypes[k]);
        pair->factors[k] = (int16_t)span->factors[k];
        pair->bias += flip_correction(span, k);
    }
    return true;
}

static void sweep_pixels(const struct sweep *sweep, const struct span *span)
{
    const struct microkernels *micro = sweep->call->kernel->micro;
    struct pair_sum pair;
    if (!(sweep->seen || sweep->narrower.narrowing.factor) || !as_pair(span, &pair))
        sweep_stretches(sweep, span);
    else if (sweep->seen)
        micro->measure_pair(&pair, sweep->seen);
    else
        micro->narrow_pair(&pair, &sweep->narrower.narrowing, span->out);
}

/* Tries a long span of one term on every byte. A Concat usually passes on one input as it is. */
static void sweep_by_table(const struct sweep *sweep, const struct span *span)
{
    const struct microkernels *micro = sweep->call->kernel->micro;
    uint8_t bytes[UINT8_MAX + 1], results[sizeof bytes];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    struct span trial = *span;
    trial.in[0] = bytes;
    trial.length = sizeof bytes;
    trial.out = results;
    sweep_pixels(sweep, &trial);
    if (memcmp(bytes, results, sizeof bytes) == 0)
        memcpy(span->out, span->in[0], span->length);
    else if (micro->looks_up_fastest || span->has_slope)
        micro->look_up(results, span->in[0], span->length, span->out);
    else
        sweep_pixels(sweep, span);
}

struct range vector_range_of_elements(const uint8_t *bytes, size_t count, enum dtype dtype)
{
    uint8_t flip = unsigned_flip(dtype), low = UINT8_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, (uint8_t)(bytes[i] ^ flip));
        high = MAX(high, (uint8_t)(bytes[i] ^ flip));
    }
    return (struct range){low - flip, high - flip};
}

static void sweep_span(const struct span *span, void *context)
{
    const struct sweep *sweep = context;
    if (sweep->seen && span_is_monotonic(span)) {
        struct range in = vector_range_of_elements(span->in[0], span->length, span->dtypes[0]);
        *sweep->seen = range_joined(*sweep->seen, span_range(span, in));
    } else if (!sweep->seen && span->terms == 1 && span->length >= WORTH_A_TRIAL) {
        sweep_by_table(sweep, span);
    } else {
        sweep_pixels(sweep, span);
    }
}

static void run_elementwise(struct layer_call *call)
{
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        spans_visit(call, sweep_span, &(struct sweep){call, &seen});
        call_set_range(call, seen);
    }
    spans_visit(call, sweep_span, &(struct sweep){call, NULL, narrower_for(call)});
}

void vector_elementwise(const struct kernel_request *request, struct kernel *kernel)
{
    size_t elements = shape_count(layer_output(request->net, request->layer, 0)->shape);
    if (elements < BLOCK * request->layer->biases.count)
        return; /* channels shorter than a block */
    kernel->run = run_elementwise;
    kernel->scratch_bytes = 2 * STRETCH * sizeof(int32_t);
}

void vector_run_relu(struct layer_call *call)
{
    size_t count = shape_count(call_input(call, 0)->shape);
    uint8_t flip = unsigned_flip(call_input(call, 0)->dtype);
    bytes16 flips = bytes_all(flip), highest = bytes_all((uint8_t)relu_highest(call));
    for (size_t i = 0; i < count; i += BLOCK) {
        bytes16 values = bytes_load_before(call->in[0] + count, call->in[0], i);
        values = bytes_min(bytes_max(values ^ flips, flips) ^ flips, highest);
        bytes_store_before(call->out[0] + count, call->out[0], i, values);
    }
}

void vector_run_argmax(struct layer_call *call)
{
    struct shape shape = call_input(call, 0)->shape;
    size_t area = shape_area(shape);
    const uint8_t *in = call->in[0], *end = in + shape_count(shape);
    uint8_t *out = call->out[0];
    bytes16 flips = bytes_all(unsigned_flip(call_input(call, 0)->dtype));
    for (size_t i = 0; i < area; i += BLOCK) {
        bytes16 greatest = bytes_load_before(end, in, i) ^ flips, best = bytes_all(0);
        for (size_t c = 1; c < (size_t)shape.c; c++) {
            bytes16 values = bytes_load_before(end, in, c * area + i) ^ flips;
            greatest = bytes_max(greatest, values);
            best = bytes_max(best, bytes_equal(values, greatest) & bytes_all((uint8_t)c));
        }
        bytes_store_before(out + area, out, i, best);
    }
}
