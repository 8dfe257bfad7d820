#include "engine/place/flow.h"

const char *flow_name(enum conv_flow flow)
{
    return flow == FLOW_DENSE ? "dense" : "sparse";
}

bool flow_is_depthwise(const struct net *net, const struct layer *layer)
{
    return layer->type == LAYER_CONVOLUTION && layer->channel_groups > 1 &&
           layer->channel_groups == layer_output(net, layer, 0)->shape.c;
}

const char *flow_obstacle_to_dense(const struct layer *layer)
{
    const struct window *window = &layer->window;
    if (layer->type != LAYER_CONVOLUTION)
        return "the dense flow has no deconvolution";
    if (window->kw != window->kh || (window->kw != 1 && window->kw != 3))
        return "the dense flow takes only 1x1 and 3x3 kernels";
    if (window->sw != 1 || window->sh != 1)
        return "the dense flow takes only stride 1";
    if (window->dw != 1 || window->dh != 1)
        return "the dense flow takes only dilation 1";
    return NULL;
}

struct flow_choice flow_of_layer(const struct layer *layer)
{
    const char *reason = layer->flow == FLOW_DENSE ? flow_obstacle_to_dense(layer) : NULL;
    return (struct flow_choice){layer->flow, reason ? FLOW_SPARSE : layer->flow, reason};
}

enum conv_flow flow_advised(const struct net *net, const struct layer *layer)
{
    if (flow_obstacle_to_dense(layer))
        return FLOW_SPARSE;
    if (flow_is_depthwise(net, layer))
        return FLOW_DENSE;
    /* TI's own models all take the dense flow for 1x1, and its Jacinto family for nothing else. */
    bool wide = layer_output(net, layer, 0)->shape.c >= DENSE_FLOW_LEAST_OUTPUTS;
    return layer->window.kw == 1 && wide ? FLOW_DENSE : FLOW_SPARSE;
}
