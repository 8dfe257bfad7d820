#include "engine/place/measures.h"

#include "engine/model/priors.h"
#include "engine/place/flow.h"

static struct measure one(int32_t value)
{
    return (struct measure){{value, 0}};
}

static struct measure two(int32_t first, int32_t second)
{
    return (struct measure){{first, second}};
}

static struct shape input_shape(const struct net *net, const struct layer *layer)
{
    return layer_input(net, layer, 0)->shape;
}

static struct shape output_shape(const struct net *net, const struct layer *layer)
{
    return layer_output(net, layer, 0)->shape;
}

static bool is_flat(struct shape shape)
{
    return shape.c == 1 && shape.h == 1;
}

/* Every measure has the same parameters, whichever it needs. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct measure measure_stride(const struct net *net, const struct layer *layer)
{
    bool global = layer->type == LAYER_POOLING && layer->window.kw == 0;
    return global ? one(0) : two(layer->window.sw, layer->window.sh);
}

struct measure measure_dilation(const struct net *net, const struct layer *layer)
{
    /* There is nothing to dilate along an axis with one tap. */
    const struct window *window = &layer->window;
    return two(window->kw > 1 ? window->dw : 0, window->kh > 1 ? window->dh : 0);
}

struct measure measure_kernel(const struct net *net, const struct layer *layer)
{
    return two(layer->window.kw, layer->window.kh);
}

struct measure measure_padding(const struct net *net, const struct layer *layer)
{
    return two(layer->window.pw, layer->window.ph);
}

struct measure measure_channels(const struct net *net, const struct layer *layer)
{
    return two(input_shape(net, layer).c, output_shape(net, layer).c);
}

struct measure measure_input_channels(const struct net *net, const struct layer *layer)
{
    return one(input_shape(net, layer).c);
}

struct measure measure_elements(const struct net *net, const struct layer *layer)
{
    return two((int32_t)shape_count(input_shape(net, layer)),
               (int32_t)shape_count(output_shape(net, layer)));
}

struct measure measure_input_elements(const struct net *net, const struct layer *layer)
{
    return one((int32_t)shape_count(input_shape(net, layer)));
}

struct measure measure_depthwise_stride(const struct net *net, const struct layer *layer)
{
    return flow_is_depthwise(net, layer) ? measure_stride(net, layer) : one(0);
}

struct measure measure_depthwise_dilation(const struct net *net, const struct layer *layer)
{
    return flow_is_depthwise(net, layer) ? measure_dilation(net, layer) : one(0);
}

struct measure measure_dense_flow_outputs(const struct net *net, const struct layer *layer)
{
    bool dense = flow_of_layer(layer).used == FLOW_DENSE && !flow_is_depthwise(net, layer);
    return one(dense ? output_shape(net, layer).c : 0);
}

struct measure measure_channels_per_group(const struct net *net, const struct layer *layer)
{
    return two(input_shape(net, layer).c / layer->channel_groups,
               output_shape(net, layer).c / layer->channel_groups);
}

struct measure measure_fused_pooling_input(const struct net *net, const struct layer *layer)
{
    if (layer->pooling == POOLING_NONE)
        return one(0);
    struct shape shape = convolution_shape(net, layer);
    return two(shape.w, shape.h);
}

/* The channels of a Cx1x1 input. */
struct measure measure_column_height(const struct net *net, const struct layer *layer)
{
    struct shape shape = input_shape(net, layer);
    return one(shape_area(shape) == 1 ? shape.c : 0);
}

struct measure measure_rows(const struct net *net, const struct layer *layer)
{
    return one(input_shape(net, layer).c * input_shape(net, layer).h);
}

struct measure measure_rows_of_planes(const struct net *net, const struct layer *layer)
{
    return shape_area(input_shape(net, layer)) == 1 ? one(0) : measure_rows(net, layer);
}

struct measure measure_heads(const struct net *net, const struct layer *layer)
{
    const struct params *priors = &layer->detection.priors;
    int32_t heads = 0;
    struct prior_head head;
    for (size_t at = 0; priors->data && priors_next(priors, &at, &head);)
        heads++;
    return one(heads);
}

struct measure measure_unusable_dense_request(const struct net *net, const struct layer *layer)
{
    return one(flow_of_layer(layer).reason != NULL);
}

struct measure measure_sparse_depthwise(const struct net *net, const struct layer *layer)
{
    return one(flow_is_depthwise(net, layer) && layer->flow == FLOW_SPARSE &&
               !flow_obstacle_to_dense(layer));
}

/* At stride 1 it needs the dense flow, which does not take its kernel. */
struct measure measure_untested_depthwise(const struct net *net, const struct layer *layer)
{
    const struct window *window = &layer->window;
    bool plain = window->sw == 1 && window->sh == 1 && window->dw == 1 && window->dh == 1;
    return one(flow_is_depthwise(net, layer) && plain && flow_obstacle_to_dense(layer));
}

struct measure measure_plane_axis(const struct net *net, const struct layer *layer)
{
    bool joins = layer->type == LAYER_CONCAT;
    struct shape whole = joins ? output_shape(net, layer) : input_shape(net, layer);
    for (int i = 0; i < (joins ? layer->input_count : layer->output_count); i++) {
        struct shape part =
            (joins ? layer_input(net, layer, i) : layer_output(net, layer, i))->shape;
        bool same_planes = part.h == whole.h && part.w == whole.w;
        if (!same_planes && !(is_flat(part) && is_flat(whole)))
            return one(1);
    }
    return one(0);
}

struct measure measure_cropped_channels(const struct net *net, const struct layer *layer)
{
    return one(input_shape(net, layer).c != output_shape(net, layer).c);
}

struct measure measure_bias_per_element(const struct net *net, const struct layer *layer)
{
    return one(layer->biases.count > (size_t)input_shape(net, layer).c);
}

struct measure measure_extended(const struct net *net, const struct layer *layer)
{
    return one(layer_is_extended(layer));
}

struct measure measure_any_layer(const struct net *net, const struct layer *layer)
{
    return one(1);
}
