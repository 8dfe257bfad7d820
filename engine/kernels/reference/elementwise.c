/* Layers in which an output depends on the inputs at its own position only. */
#include "engine/kernels/offsets.h"
#include "engine/kernels/reference/layers.h"

void reference_accumulate_per_channel(const struct layer_call *call, size_t part,
                                      int32_t *accumulators)
{
    const struct layer *layer = call->layer;
    const struct tensor *input = call_input(call, 0);
    size_t length = shape_count(input->shape) / layer->biases.count;
    const uint8_t *in = call->in[0] + part * length;
    int32_t weight = channel_weight(layer, part);
    int32_t bias = scaled_bias(layer, part, arith_bias_ratio(layer, call->acc_q));
    int32_t slope = layer->activation == ACT_PRELU ? arith_prelu_slope(layer, part) : 256;
    for (size_t i = 0; i < length; i++)
        accumulators[i] = prelu(weight * element_value(input->dtype, in[i]) + bias, slope);
}

void reference_accumulate_eltwise(const struct layer_call *call, size_t part, int32_t *accumulators)
{
    const struct layer *layer = call->layer;
    size_t area = shape_area(call_output(call, 0)->shape);
    int32_t multipliers[LAYER_MAX_TENSORS] = {1, 1};
    if (layer->op != ELTWISE_PRODUCT)
        arith_input_multipliers(layer, call->input_qs, multipliers);
    for (int k = 0; k < layer->input_count; k++) {
        const uint8_t *in = call->in[k] + part * area;
        enum dtype dtype = call_input(call, k)->dtype;
        for (size_t i = 0; i < area; i++) {
            int32_t term = multipliers[k] * element_value(dtype, in[i]);
            if (k == 0)
                accumulators[i] = term;
            else if (layer->op == ELTWISE_SUM)
                accumulators[i] += term;
            else if (layer->op == ELTWISE_MAX)
                accumulators[i] = MAX(accumulators[i], term);
            else
                accumulators[i] *= term;
        }
    }
}

void reference_accumulate_channel_product(const struct layer_call *call, size_t part,
                                          int32_t *accumulators)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    int32_t factor = element_value(call_input(call, 1)->dtype, call->in[1][part]);
    int32_t bias = offsets_product_bias(call, part, factor);
    for (size_t i = 0; i < area; i++)
        accumulators[i] = factor * element_value(input->dtype, call->in[0][part * area + i]) + bias;
}

void reference_run_concat(struct layer_call *call)
{
    int32_t multipliers[LAYER_MAX_TENSORS];
    arith_input_multipliers(call->layer, call->input_qs, multipliers);
    const struct requant requant = call->requant;
    uint8_t *out = call->out[0];
    for (int k = 0; k < call->layer->input_count; k++) {
        const struct tensor input = *call_input(call, k);
        for (size_t i = 0; i < shape_count(input.shape); i++)
            *out++ =
                requantise(&requant, multipliers[k] * element_value(input.dtype, call->in[k][i]));
    }
}

void reference_run_relu(struct layer_call *call)
{
    const struct tensor input = *call_input(call, 0);
    int32_t highest = relu_highest(call);
    for (size_t i = 0; i < shape_count(input.shape); i++) {
        int32_t value = element_value(input.dtype, call->in[0][i]);
        call->out[0][i] = (uint8_t)CLAMP(value, 0, highest);
    }
}
