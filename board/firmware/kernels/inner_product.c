/* InnerProduct, and a Convolution with one window. Each weight is used once, straight from DDR. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"

/*
 * The stored bytes are multiplied as they are, with inputs made signed. A 16-bit weight is two
 * bytes, so there the inputs are spread out, once for the low bytes and once for the high.
 */
static void accumulate(const struct layer_call *call, size_t part, int32_t *acc)
{
    (void)part;
    const struct params weights = call->layer->weights;
    const uint32_t *corrections = call->kernel->packed;
    const struct tensor *input = call_input(call, 0);
    int inputs = (int)shape_count(input->shape), length = inputs * weights.width;
    size_t outputs = weights.count / (size_t)inputs;
    uint8_t flip = dsp_signed_flip(input->dtype);
    int8_t *values = length < DSP_PIXEL_BYTES ? (int8_t *)dsp_l1()->pixels.bytes
                                              : (int8_t *)call->scratch + outputs * sizeof *acc;
    int32_t total = 0;
    memset(values, 0, (size_t)length + 1);
    for (int i = 0; i < inputs; i++)
        total += values[(i + 1) * weights.width - 1] = (int8_t)(call->in[0][i] ^ flip);

    int32_t ratio = arith_bias_ratio(call->layer, call->acc_q);
    const uint8_t *row = weights.data;
    for (size_t output = 0; output < outputs; output++, row += length) {
        uint32_t sum = 0;
        for (int byte = 0; byte < weights.width; byte++) {
            const int8_t *factors = values + byte;
            int32_t dot = length >= 8 ? dsp_dot(row, factors, length >> 3) : 0;
            for (int i = length & ~7; i < length; i++)
                dot += row[i] * factors[i];
            sum = (sum << 8) + (uint32_t)dot;
        }
        sum += corrections[output] - (uint32_t)weights.zero * (uint32_t)total;
        acc[output] = (int32_t)sum + scaled_bias(call->layer, output, ratio);
    }
}

static void run_inner_product(struct layer_call *call)
{
    dsp_run_in_parts(call, accumulate, 1);
}

bool dsp_choose_inner_product(const struct kernel_request *request, struct kernel *kernel,
                              struct error *err)
{
    enum { MAX_INPUTS = 1 << 15 }; /* whose products with bytes surely fit 31 bits */
    const struct params weights = request->layer->weights;
    const struct tensor *input = layer_input(request->net, request->layer, 0);
    size_t inputs = shape_count(input->shape), outputs = weights.count / inputs;
    if (inputs > MAX_INPUTS)
        return true;
    uint32_t *corrections = POOL_NEW(request->pool, uint32_t, outputs, err);
    uint8_t flip = dsp_signed_flip(input->dtype);
    for (size_t output = 0; corrections && flip && output < outputs; output++) {
        uint32_t sum = 0;
        for (size_t i = output * inputs; i < (output + 1) * inputs; i++)
            sum += (uint32_t)params_weight(&weights, i);
        corrections[output] = sum * flip;
    }
    uint64_t scratch = (outputs + 8) * sizeof(int32_t) + inputs * (size_t)weights.width + 1;
    *kernel = (struct kernel){run_inner_product, scratch, .packed = corrections};
    return corrections != NULL;
}
