/* BatchNorm, Bias, EltWise, Concat and ChannelProduct: sums of inputs, each times a factor. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"

/* The pair kernel reads a byte past its last pixel. */
enum { TERM_BYTES = DSP_PIECE + 8 };

/* A run of outputs that one formula covers: a channel, a Concat's input, or a whole EltWise. */
struct span {
    size_t length;
    int terms;
    const uint8_t *in[LAYER_MAX_TENSORS];
    enum dtype dtypes[LAYER_MAX_TENSORS];
    int32_t factors[LAYER_MAX_TENSORS];
    int32_t bias, slope;
};

struct sweep {
    const struct layer_call *call;
    struct span span;
    struct range *seen; /* while measuring */
    struct dsp_narrower narrower;
    uint8_t *out;
};

static bool has_slope(const struct sweep *sweep)
{
    return sweep->call->layer->activation == ACT_PRELU;
}

static void apply_slope(const struct span *span, int32_t *acc, int count)
{
    int64_t most = UINT8_MAX * (int64_t)MAX(span->factors[0], -span->factors[0]) +
                   MAX(span->bias, -span->bias);
    if (most * MAX(span->slope, -span->slope) <= INT32_MAX)
        dsp_slope(acc, count, span->slope);
    else
        for (int i = 0; i < count; i++)
            acc[i] = prelu(acc[i], span->slope);
}

static int32_t *accumulate(const struct sweep *sweep, const uint8_t *const *in, size_t at,
                           int count)
{
    const struct span *span = &sweep->span;
    struct dsp_l1 *l1 = dsp_l1();
    struct tap_pair pairs[LAYER_MAX_TENSORS];
    int32_t start = span->bias, *acc = l1->acc;
    bool fits = true;
    for (int k = 0; k < span->terms; k++) {
        uint8_t flip = dsp_signed_flip(span->dtypes[k]);
        dsp_move_run(l1->pixels.bytes + k * TERM_BYTES, in[k] + at, count, flip);
        pairs[k] = (struct tap_pair){(uint16_t)span->factors[k], k * TERM_BYTES};
        start += flip * span->factors[k];
        fits &= span->factors[k] >= INT16_MIN && span->factors[k] <= INT16_MAX;
    }
    if (fits)
        dsp_sum_pairs(acc, pairs, span->terms, l1->pixels.bytes, (count + 7) >> 3, start);
    for (int i = 0; !fits && i < count; i++) {
        acc[i] = start;
        for (int k = 0; k < span->terms; k++)
            acc[i] += span->factors[k] * (int8_t)l1->pixels.bytes[k * TERM_BYTES + i];
    }
    if (has_slope(sweep))
        apply_slope(span, acc, count);
    return acc;
}

/* A single term that keeps its order has its extremes where its input has. */
static void measure_term(struct sweep *sweep)
{
    const struct span *span = &sweep->span;
    struct range elements = dsp_element_range(span->in[0], span->length, span->dtypes[0]);
    int32_t slope = has_slope(sweep) ? span->slope : 256;
    struct range seen =
        range_with(*sweep->seen, prelu(span->factors[0] * elements.low + span->bias, slope));
    *sweep->seen = range_with(seen, prelu(span->factors[0] * elements.high + span->bias, slope));
}

/* A long single term goes through its outputs for all 256 bytes. A Concat often changes none. */
static void look_term_up(struct sweep *sweep)
{
    uint8_t *table = dsp_l1()->spare.bytes, *bytes = table + 256;
    for (int i = 0; i < 256; i++)
        bytes[i] = (uint8_t)i;
    const uint8_t *in = bytes;
    dsp_narrow_run(&sweep->narrower, table, accumulate(sweep, &in, 0, 256), 256);
    if (memcmp(table, bytes, 256) == 0)
        dsp_move_run(sweep->out, sweep->span.in[0], (int)sweep->span.length, 0);
    else
        dsp_look_up_run(sweep->out, sweep->span.in[0], table, sweep->span.length);
}

static void sweep_span(struct sweep *sweep)
{
    const struct span *span = &sweep->span;
    if (sweep->seen && span->terms == 1 && span->slope >= 0) {
        measure_term(sweep);
    } else if (!sweep->seen && span->terms == 1 &&
               span->length >= dsp_worth_a_table(sweep->call->layer)) {
        look_term_up(sweep);
    } else {
        for (size_t at = 0; at < span->length; at += DSP_PIECE) {
            int count = (int)MIN(span->length - at, DSP_PIECE);
            const int32_t *acc = accumulate(sweep, span->in, at, count);
            if (sweep->seen)
                *sweep->seen = range_joined(*sweep->seen, dsp_range_of(acc, count));
            else
                dsp_narrow_run(&sweep->narrower, sweep->out + at, acc, count);
        }
    }
    sweep->out += span->length;
}

static void sweep_channels(struct sweep *sweep)
{
    const struct layer_call *call = sweep->call;
    const struct layer *layer = call->layer;
    struct span *span = &sweep->span;
    bool gated = layer->type == LAYER_CHANNEL_PRODUCT;
    size_t channels = dsp_linear_spans(call->net, layer);
    int32_t ratio = gated ? 0 : bias_ratio(layer, call->acc_q);
    span->length = shape_count(call_input(call, 0)->shape) / channels;
    span->dtypes[0] = call_input(call, 0)->dtype;
    for (size_t c = 0; c < channels; c++) {
        span->in[0] = call->in[0] + c * span->length;
        span->factors[0] = gated ? element_value(call_input(call, 1)->dtype, call->in[1][c])
                                 : channel_weight(layer, c);
        span->bias = gated ? 0 : scaled_bias(layer, c, ratio);
        span->slope = has_slope(sweep) ? prelu_slope(layer, c) : 0;
        sweep_span(sweep);
    }
}

static void sweep_inputs(struct sweep *sweep)
{
    const struct layer_call *call = sweep->call;
    struct span *span = &sweep->span;
    bool concat = call->layer->type == LAYER_CONCAT;
    int32_t multipliers[LAYER_MAX_TENSORS];
    input_multipliers(call->layer, call->input_qs, multipliers);
    for (int k = 0; k < call->layer->input_count; k++) {
        int term = concat ? 0 : k;
        span->terms = term + 1;
        span->length = shape_count(call_input(call, k)->shape);
        span->in[term] = call->in[k];
        span->dtypes[term] = call_input(call, k)->dtype;
        span->factors[term] = multipliers[k];
        if (concat || k == call->layer->input_count - 1)
            sweep_span(sweep);
    }
}

static void sweep_layer(const struct layer_call *call, struct range *seen)
{
    struct sweep sweep = {call, {.terms = 1}, seen, .out = call->out[0]};
    if (!seen)
        sweep.narrower = dsp_narrower_for(&call->requant, 0);
    if (call->layer->type == LAYER_CONCAT || call->layer->type == LAYER_ELTWISE)
        sweep_inputs(&sweep);
    else
        sweep_channels(&sweep);
}

static void run_linear(struct layer_call *call)
{
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        sweep_layer(call, &seen);
        call_set_range(call, seen);
    }
    sweep_layer(call, NULL);
}

static void run_product_or_maximum(struct layer_call *call)
{
    dsp_run_in_parts(call, reference_accumulate_eltwise, (size_t)call_output(call, 0)->shape.c);
}

bool dsp_choose_linear(const struct kernel_request *request, struct kernel *kernel,
                       struct error *err)
{
    (void)err;
    if (request->layer->type == LAYER_ELTWISE && request->layer->op != ELTWISE_SUM)
        kernel->run = run_product_or_maximum;
    else if (dsp_spans_are_long(request->net, request->layer))
        *kernel = (struct kernel){run_linear};
    return true;
}
