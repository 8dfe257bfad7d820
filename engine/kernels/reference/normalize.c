/* Caffe-SSD's Normalize: each pixel's channels, or the whole tensor, divided by their length. */
#include <string.h>

#include "engine/kernels/reference/layers.h"

/* Rounded down, for a value below 2^62. */
static int32_t square_root(uint64_t value)
{
    uint32_t root = 0;
    for (uint32_t bit = UINT32_C(1) << 30; bit; bit >>= 1)
        if ((uint64_t)(root | bit) * (root | bit) <= value)
            root |= bit;
    return (int32_t)root;
}

/* The input's Q cancels out. A vector of zeros stays zeros. */
static float inverse_length(uint64_t squares)
{
    return squares ? 256 / (float)square_root(squares << 16) : 0;
}

/* The scratch holds a channel's accumulators, then a float and a sum for each pixel. */
static float *inverse_lengths(const struct layer_call *call)
{
    return (float *)call->scratch + shape_area(call_input(call, 0)->shape);
}

static void accumulate(const struct layer_call *call, size_t channel, int32_t *accumulators)
{
    const struct params *scales = &call->layer->factors;
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    const uint8_t *in = call->in[0] + channel * area;
    const float *inverses = inverse_lengths(call);
    float scale = params_float(scales, scales->count == 1 ? 0 : channel) * ((float)scales->q / 256);
    for (size_t i = 0; i < area; i++)
        accumulators[i] =
            rounded_accumulator((float)element_value(input->dtype, in[i]) * inverses[i] * scale);
}

static void run_normalize(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    float *inverses = inverse_lengths(call);
    uint64_t *squares = (uint64_t *)call->scratch + area, total = 0;
    memset(squares, 0, area * sizeof *squares);
    const uint8_t *in = call->in[0];
    for (int32_t c = 0; c < input->shape.c; c++) {
        for (size_t i = 0; i < area; i++) {
            int value = element_value(input->dtype, *in++);
            squares[i] += (uint32_t)(value * value);
        }
    }
    for (size_t i = 0; i < area; i++)
        total += squares[i];
    float whole = inverse_length(total);
    for (size_t i = 0; i < area; i++)
        inverses[i] = call->layer->across_pixels ? whole : inverse_length(squares[i]);
    run_in_parts(call, accumulate, (size_t)input->shape.c);
}

struct kernel reference_normalize(const struct net *net, const struct layer *layer)
{
    uint64_t area = shape_area(layer_input(net, layer, 0)->shape);
    return (struct kernel){run_normalize,
                           area * (sizeof(int32_t) + sizeof(float) + sizeof(uint64_t))};
}
