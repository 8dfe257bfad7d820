#include "engine/place/a15_cost.h"

/* Instructions for each multiply-accumulate, input element and output element. */
struct prices {
    double mac, input, output;
};

enum { LAYER_INSTRUCTIONS = 3000, MEASURING_INSTRUCTIONS = 3 /* for each accumulator */ };

static struct prices convolution_prices(const struct net *net, const struct layer *layer,
                                        struct layer_work work)
{
    const double sparse = 0.36 * (double)work.nonzero_macs / (double)work.macs;
    int32_t groups = layer->channel_groups;
    if (layer->type == LAYER_DECONVOLUTION)
        return (struct prices){MAX(sparse, A15_DENSE_INSTRUCTIONS), 1, 5};
    if (groups > 1 && groups == layer_output(net, layer, 0)->shape.c)
        return (struct prices){0.7, 0.7, 2.5};
    if (shape_area(layer_output(net, layer, 0)->shape) == 1)
        return (struct prices){0.7};
    return (struct prices){MIN(sparse, A15_DENSE_INSTRUCTIONS), 0.6, 2.2};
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
