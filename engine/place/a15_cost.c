#include "engine/place/a15_cost.h"

#include <math.h>

/* Instructions for each multiply-accumulate, input element and output element. */
struct prices {
    double mac, input, output;
};

enum { LAYER_INSTRUCTIONS = 3000, MEASURING_INSTRUCTIONS = 3 /* for each accumulator */ };

/* Winograd's convolution cuts an axis of the kernel into pieces of three taps, phase by phase. */
static int32_t kernel_pieces(int32_t kernel, int32_t stride)
{
    return stride == 1 ? DIVIDE_UP(kernel, 3) : DIVIDE_UP(kernel, 6) + DIVIDE_UP(kernel - 1, 6);
}

/* For the whole layer, or infinity where engine/kernels/channelwise would decline it. */
static double winograd_instructions(const struct net *net, const struct layer *layer)
{
    const struct window *w = &layer->window;
    if (w->kh * w->kw == 1 || MAX(w->sh, w->sw) > 2 || layer->weights.width > 1 ||
        layer->pooling == POOLING_AVERAGE)
        return INFINITY;
    const struct shape out = convolution_shape(net, layer);
    const int32_t groups = layer->channel_groups, blocks = DIVIDE_UP(out.c / groups, 8);
    const int32_t channels = layer_input(net, layer, 0)->shape.c / groups;
    const double planes =
        (double)channels * kernel_pieces(w->kh, w->sh) * kernel_pieces(w->kw, w->sw);
    const int32_t tiles = DIVIDE_UP(out.h, 4) * DIVIDE_UP(out.w, 4), patches = DIVIDE_UP(tiles, 64);
    const double inputs = 72 * planes * tiles, weights = 195 * planes * patches;
    return groups * (inputs + blocks * (weights + tiles * (94 * planes + 1000)));
}

static struct prices convolution_prices(const struct net *net, const struct layer *layer,
                                        struct layer_work work)
{
    const double sparse = 0.36 * (double)work.nonzero_macs / (double)work.macs;
    const struct shape out = layer_output(net, layer, 0)->shape;
    if (layer->type == LAYER_DECONVOLUTION)
        return (struct prices){MAX(sparse, A15_DENSE_INSTRUCTIONS), 1, 5};
    if (layer->channel_groups > 1 && layer->channel_groups == out.c)
        return (struct prices){0.5, 0.65, 0.9 + 110 / (double)shape_area(out)};
    if (shape_area(out) == 1)
        return (struct prices){0.7};
    /* The engine takes Winograd's convolution only where it saves 30%. */
    const struct prices direct = {MIN(sparse, A15_DENSE_INSTRUCTIONS), 0.6, 2.2};
    const double macs = (double)work.macs,
                 outputs = (double)shape_count(convolution_shape(net, layer));
    const double winograd = winograd_instructions(net, layer);
    return winograd < 0.7 * (direct.mac * macs + direct.output * outputs)
               ? (struct prices){winograd / macs}
               : direct;
}

static struct prices prices_of(const struct net *net, const struct layer *layer,
                               struct layer_work work)
{
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        return convolution_prices(net, layer, work);
    case LAYER_INNER_PRODUCT:
        return (struct prices){0.7};
    case LAYER_POOLING:
        return (struct prices){.input = layer->window.kw ? 1.6 : 0.8};
    case LAYER_SOFTMAX:
        return (struct prices){.input = 50};
    case LAYER_DETECTION_OUTPUT:
        return (struct prices){.input = 5};
    case LAYER_TABLE:
        return (struct prices){.input = 3.2};
    case LAYER_NORMALIZE:
        return (struct prices){.input = 20}; /* not counted: three scalar passes */
    case LAYER_CONCAT:
    case LAYER_ELTWISE:
    case LAYER_ARGMAX:
        return (struct prices){.input = 1.4};
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
    case LAYER_CHANNEL_PRODUCT:
    case LAYER_RESIZE:
        return (struct prices){.output = 2.3};
    default:
        return (struct prices){.output = 0.5};
    }
}

double a15_instructions(const struct net *net, const struct layer *layer, struct layer_work work,
                        bool measures)
{
    struct prices prices = prices_of(net, layer, work);
    double inputs = (double)layer_input_elements(net, layer);
    struct shape out = layer->type == LAYER_CONVOLUTION ? convolution_shape(net, layer)
                                                        : layer_output(net, layer, 0)->shape;
    if (measures && work.macs > 0)
        prices.output += MEASURING_INSTRUCTIONS;
    return prices.mac * (double)work.macs + prices.input * inputs +
           prices.output * (double)shape_count(out) + LAYER_INSTRUCTIONS;
}
