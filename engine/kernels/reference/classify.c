/* SoftMax and ArgMax. */
#include "engine/kernels/reference/layers.h"

void reference_run_softmax(struct layer_call *call)
{
    enum dtype dtype = call_input(call, 0)->dtype;
    size_t count = shape_count(call_input(call, 0)->shape);
    const uint8_t *in = call->in[0];
    int least = dtype_highest(dtype), greatest = dtype_lowest(dtype);
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, element_value(dtype, in[i]));
        greatest = MAX(greatest, element_value(dtype, in[i]));
    }

    /* By input byte. TI has 255 in the exponent, where the real value would have 256. */
    double *powers = call->scratch, sum = 0;
    for (int value = least; value <= greatest; value++)
        powers[(uint8_t)value] = arith_exp((value - greatest) * 255.0 / call->input_qs[0]);
    for (size_t i = 0; i < count; i++)
        sum += powers[in[i]];
    /* Most shares are below a step, and need no division, which a DSP does in software. */
    const double surely_zero = sum / 256;
    for (size_t i = 0; i < count; i++)
        call->out[0][i] = powers[in[i]] < surely_zero ? 0 : (uint8_t)(powers[in[i]] / sum * 255);
}

void reference_run_argmax(struct layer_call *call)
{
    const struct tensor input = *call_input(call, 0);
    size_t area = shape_area(input.shape);
    for (size_t i = 0; i < area; i++) {
        const uint8_t *pixel = call->in[0] + i;
        size_t best = 0;
        for (size_t c = 1; c < (size_t)input.shape.c; c++)
            if (element_value(input.dtype, pixel[c * area]) >=
                element_value(input.dtype, pixel[best * area]))
                best = c;
        call->out[0][i] = (uint8_t)best;
    }
}
