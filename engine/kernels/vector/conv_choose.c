/* Which tile kernel a convolution gets. */
#include "engine/kernels/vector/conv.h"

struct weight_sample {
    double density; /* the share that is not zero */
    double mean;    /* of their magnitudes */
};

static struct weight_sample sample_weights(const struct params *weights)
{
    enum { SAMPLES = 4096 };
    double sum = 0, nonzero = 0, count = 0;
    /* A stride that is odd and no multiple of 3 or 5 visits every tap of the usual kernels. */
    for (size_t i = 0, stride = weights->count / SAMPLES / 30 * 30 +
                                (weights->count > 7 * SAMPLES ? 7 : 1);
         i < weights->count; i += stride) {
        int32_t weight = params_weight(weights, i);
        sum += MAX(weight, -weight);
        nonzero += weight != 0;
        count++;
    }
    return (struct weight_sample){nonzero / count, sum / MAX(nonzero, 1)};
}

/* A weight too large for an entry takes several. Where that is the rule, two digits are cheaper. */
static int digit_shift_for(const struct tile_kernel *kernel, struct weight_sample sample)
{
    enum { ONE_DIGIT_MEAN = 110, LONGEST_SHIFT = 8 };
    if (kernel->width == 2 || sample.mean <= ONE_DIGIT_MEAN)
        return 0;
    int shift = 1; /* at which the two digits are about equally large */
    while (shift < LONGEST_SHIFT && sample.mean > 1 << (2 * shift - 1))
        shift++;
    return shift;
}

static double per_block(struct cycles cycles, double blocks)
{
    return cycles.once / blocks + cycles.per_block;
}

/* For one slot of every row of a group, on one block. */
static double predicted_cycles(const struct tile_kernel *kernel, int lanes,
                               const struct conv_layout *layout, struct weight_sample sample)
{
    enum { USUAL_SLAB_SLOTS = 50 };
    const double chunk_fill = 0.92;
    int shift = digit_shift_for(kernel, sample), digits = shift ? 2 : 1;
    double magnitude = shift ? sample.mean / (1 << shift) + (1 << shift) / 4.0 : sample.mean;
    double empty = 1;
    for (int i = 0; i < MIN(kernel->rows, layout->rows) * lanes; i++)
        empty *= 1 - sample.density;
    double chunks = kernel->chunk_limit
                        ? lanes * sample.density * magnitude / (chunk_fill * kernel->chunk_limit)
                        : 0;

    size_t band_blocks = DIVIDE_UP(band_pixels(layout, layout->band_rows), BLOCK);
    double blocks = (double)MIN(band_blocks, (size_t)kernel->tile_blocks);
    int32_t streams = DIVIDE_UP(layout->rows, kernel->rows);
    double slots =
        MIN((double)layout->bundles * layout->y.kernel * layout->x.kernel, USUAL_SLAB_SLOTS);
    return streams * (digits * (1 - empty) * per_block(kernel->entry_cycles, blocks) +
                      chunks * per_block(kernel->chunk_cycles, blocks) +
                      per_block(kernel->stream_cycles, blocks) / slots);
}

void conv_choose_kernel(const struct kernel_request *request, struct conv_layout *layout)
{
    const struct microkernels *micro = request->micro;
    struct weight_sample sample = sample_weights(&request->layer->weights);
    /* A deconvolution's phases use different slots, which leaves dense entries mostly zeros. */
    bool dense = micro->dense.accumulate && request->layer->type == LAYER_CONVOLUTION &&
                 predicted_cycles(&micro->dense, micro->lanes, layout, sample) <
                     predicted_cycles(&micro->sparse, micro->lanes, layout, sample);
    layout->tile_kernel = dense ? &micro->dense : &micro->sparse;
    layout->digit_shift = digit_shift_for(layout->tile_kernel, sample);
}
