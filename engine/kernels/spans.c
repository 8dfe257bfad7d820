#include "engine/kernels/spans.h"

#include "engine/kernels/offsets.h"

static void visit_channels(const struct layer_call *call, struct span *span, span_fn *visit,
                           void *context)
{
    const struct layer *layer = call->layer;
    const struct tensor *input = call_input(call, 0);
    bool gated = layer->type == LAYER_CHANNEL_PRODUCT;
    size_t channels = gated ? (size_t)input->shape.c : layer->biases.count;
    int32_t ratio = gated ? 0 : arith_bias_ratio(layer, call->acc_q);
    span->length = shape_count(input->shape) / channels;
    span->dtypes[0] = input->dtype;
    span->has_slope = layer->activation == ACT_PRELU;
    for (size_t c = 0; c < channels; c++, span->out += span->length) {
        span->in[0] = call->in[0] + c * span->length;
        span->factors[0] = gated ? element_value(call_input(call, 1)->dtype, call->in[1][c])
                                 : channel_weight(layer, c);
        span->bias =
            gated ? offsets_product_bias(call, c, span->factors[0]) : scaled_bias(layer, c, ratio);
        span->slope = span->has_slope ? arith_prelu_slope(layer, c) : 0;
        visit(span, context);
    }
}

static void visit_inputs(const struct layer_call *call, struct span *span, span_fn *visit,
                         void *context)
{
    const struct layer *layer = call->layer;
    bool concat = layer->type == LAYER_CONCAT;
    int32_t multipliers[LAYER_MAX_TENSORS] = {1, 1};
    span->op = concat ? ELTWISE_SUM : layer->op;
    if (span->op != ELTWISE_PRODUCT)
        arith_input_multipliers(layer, call->input_qs, multipliers);
    for (int k = 0; k < layer->input_count; k++) {
        int term = concat ? 0 : k;
        span->terms = term + 1;
        span->length = shape_count(call_input(call, k)->shape);
        span->in[term] = call->in[k];
        span->dtypes[term] = call_input(call, k)->dtype;
        span->factors[term] = multipliers[k];
        if (concat || k == layer->input_count - 1) {
            visit(span, context);
            span->out += span->length;
        }
    }
}

void spans_visit(const struct layer_call *call, span_fn *visit, void *context)
{
    struct span span = {.terms = 1, .op = ELTWISE_SUM, .out = call->out[0]};
    if (call->layer->type == LAYER_CONCAT || call->layer->type == LAYER_ELTWISE)
        visit_inputs(call, &span, visit, context);
    else
        visit_channels(call, &span, visit, context);
}

static int32_t accumulator_of(const struct span *span, int32_t element)
{
    int32_t accumulator = span->factors[0] * element + span->bias;
    return span->has_slope ? prelu(accumulator, span->slope) : accumulator;
}

struct range span_range(const struct span *span, struct range elements)
{
    return range_with(range_with(EMPTY_RANGE, accumulator_of(span, elements.low)),
                      accumulator_of(span, elements.high));
}
