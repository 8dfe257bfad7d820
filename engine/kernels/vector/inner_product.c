/*
 * InnerProduct, straight from the stored weights: each is used once, so packing would gain nothing.
 * A convolution whose one window is its whole input is the same sum, over weights in the same
 * order. The zero point comes off afterwards, as zero * sum(x). Sums wrap on the way and end up
 * right.
 */
#include <string.h>

#include "engine/kernels/vector/drivers.h"

static uint32_t dot(const struct microkernels *micro, const uint8_t *bytes, const int16_t *values,
                    size_t count)
{
    uint32_t sum = micro->dot(bytes, values, count / BLOCK);
    for (size_t i = count - count % BLOCK; i < count; i++)
        sum += (uint32_t)(bytes[i] * values[i]);
    return sum;
}

static void run_inner_product(struct layer_call *call)
{
    const struct layer *layer = call->layer;
    const struct tensor *input = call_input(call, 0);
    size_t width = (size_t)layer->weights.width, row = shape_count(input->shape) * width;
    size_t outputs = shape_count(call_output(call, 0)->shape);
    int32_t *accumulators = call->scratch;

    /* For wide weights the inputs have zeros between them. From values + 1 they meet the weights'
     * low bytes, and from values the high ones. */
    int16_t *values = (int16_t *)(accumulators + outputs);
    memset(values, 0, (row + 1) * sizeof *values);
    uint32_t input_sum = 0;
    for (size_t i = 0; i < shape_count(input->shape); i++) {
        values[1 + i * width] = (int16_t)element_value(input->dtype, call->in[0][i]);
        input_sum += (uint32_t)values[1 + i * width];
    }

    int32_t ratio = arith_bias_ratio(layer, call->acc_q);
    for (size_t output = 0; output < outputs; output++) {
        const uint8_t *stored = layer->weights.data + output * row;
        uint32_t sum = dot(call->kernel->micro, stored, values + 1, row);
        if (width == 2)
            sum += dot(call->kernel->micro, stored, values, row) << 8;
        sum -= (uint32_t)layer->weights.zero * input_sum;
        accumulators[output] = (int32_t)sum + scaled_bias(layer, output, ratio);
    }
    vector_requantise_all(call, accumulators);
}

void vector_inner_product(const struct kernel_request *request, struct kernel *kernel)
{
    const struct layer *layer = request->layer;
    uint64_t row = shape_count(layer_input(request->net, layer, 0)->shape);
    row *= (uint64_t)layer->weights.width;
    uint64_t outputs = shape_count(layer_output(request->net, layer, 0)->shape);
    kernel->run = run_inner_product;
    kernel->scratch_bytes = outputs * sizeof(int32_t) + (row + 1) * sizeof(int16_t);
}
