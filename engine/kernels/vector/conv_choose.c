/* Which tile kernel a convolution gets. */
#include <stdlib.h>

#include "engine/kernels/vector/conv.h"

struct weight_sample conv_sample_weights(const struct params *weights)
{
    enum { SAMPLES = 4096 };
    double sum = 0, nonzero = 0, wide = 0, count = 0;
    /* A stride that shares no factor with the usual kernels' sides visits all their taps. */
    size_t stride = MAX(weights->count / SAMPLES, 1);
    while (stride % 2 == 0 || stride % 3 == 0 || stride % 5 == 0 || stride % 7 == 0)
        stride--;
    for (size_t i = 0; i < weights->count; i += stride) {
        int32_t weight = params_weight(weights, i);
        sum += MAX(weight, -weight);
        nonzero += weight != 0;
        wide += weight != (int8_t)weight;
        count++;
    }
    return (struct weight_sample){nonzero / count, wide / count, sum / MAX(nonzero, 1)};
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
    enum { USUAL_SLAB_SLOTS = 100 };
    const double chunk_fill = 0.92; /* the share of its limit that a chunk's weights reach */
    int shift = digit_shift_for(kernel, sample), digits = shift ? 2 : 1;
    double magnitude = shift ? sample.mean / (1 << shift) + (1 << shift) / 4.0 : sample.mean;
    int rows = MIN(kernel->rows, layout->rows);
    double entries = kernel->fill_panel ? 1 : digits * chance_of_any(sample.density, rows * lanes);
    double chunks = kernel->chunk_limit ? MIN(lanes, 2) * sample.density * magnitude /
                                              (chunk_fill * kernel->chunk_limit)
                                        : 0;
    if (lanes == QUAD_LANES)
        chunks = MAX(chunks, entries / MAX_QUAD_CHUNK);

    size_t band_blocks = DIVIDE_UP(band_pixels(layout, layout->band_rows), BLOCK);
    size_t tiles = DIVIDE_UP(band_blocks, (size_t)kernel->tile_blocks);
    double blocks = (double)band_blocks / (double)tiles;
    int32_t streams = DIVIDE_UP(layout->rows, kernel->rows);
    int32_t batches = DIVIDE_UP(layout->rows, MAX_BATCH_ROWS);
    double slots = MIN((double)layout->bundles * bundle_slots(layout), USUAL_SLAB_SLOTS);
    return streams * (entries * per_block(kernel->entry_cycles, blocks) +
                      chunks * per_block(kernel->chunk_cycles, blocks) +
                      per_block(kernel->stream_cycles, blocks) / slots) +
           batches * per_block(kernel->panel_cycles, blocks);
}

/* Of a group. With a stride, phases that have fewer taps than others leave slots empty. */
static double used_slots(const struct conv_layout *layout)
{
    double taps = (double)layout->channels * layout->y.kernel * layout->x.kernel;
    return MIN((double)layout->bundles * bundle_slots(layout),
               taps / layout->lanes + bundle_slots(layout) / 2.0);
}

/* With a panel, a weight cannot be split over entries, and a pixel is added to it in 16 bits. */
static bool fits_panel(const struct params *weights, const struct conv_layout *layout)
{
    int32_t greatest = 0;
    for (size_t i = 0; i < weights->count; i++)
        greatest = MAX(greatest, abs(params_weight(weights, i)));
    return greatest <= INT16_MAX - UINT8_MAX && bundle_slots(layout) <= MAX_PANEL_SLOTS;
}

static bool suits(const struct tile_kernel *kernel, const struct layer *layer,
                  const struct conv_layout *layout)
{
    /* A deconvolution's rows use different slots, so entries of all rows would be mostly zeros. */
    if (layer->type == LAYER_DECONVOLUTION)
        return false;
    return !kernel->fill_panel || fits_panel(&layer->weights, layout);
}

bool conv_choose_kernel(const struct kernel_request *request, struct conv_layout *best)
{
    struct weight_sample sample = conv_sample_weights(&request->layer->weights);
    double least = 0;
    for (int i = 0; i < MAX_TILE_KERNELS && request->micro->tile_kernels[i].accumulate; i++) {
        const struct tile_kernel *kernel = &request->micro->tile_kernels[i];
        struct conv_layout layout;
        if (!conv_lay_out_planes(request, kernel->lanes, &layout))
            return i > 0;
        size_t blocks = DIVIDE_UP(band_pixels(&layout, layout.y.out), BLOCK);
        double cycles = predicted_cycles(kernel, kernel->lanes, &layout, sample) * (double)blocks *
                        used_slots(&layout);
        bool wanted = request->variant ? i == request->variant % MAX_TILE_KERNELS : cycles < least;
        if (i > 0 && !(wanted && suits(kernel, request->layer, &layout)))
            continue;
        least = cycles;
        *best = layout;
        best->tile_kernel = kernel;
        best->cycles = layout.groups * (cycles + (double)blocks * BLOCK * layout.rows *
                                                     request->micro->output_cycles);
        best->digit_shift = digit_shift_for(kernel, sample);
    }
    return true;
}
