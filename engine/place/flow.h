/* TI's library has two code paths for a convolution, and does not always take the one asked for. */
#pragma once

#include "engine/model/net.h"

enum { DENSE_FLOW_LEAST_OUTPUTS = 48 }; /* with fewer, it has been seen to fail */

/* "sparse" or "dense". */
const char *flow_name(enum conv_flow flow);

struct flow_choice {
    enum conv_flow asked, used;
    const char *reason; /* why they differ, or NULL */
};

static inline bool flow_applies(const struct layer *layer)
{
    return layer->type == LAYER_CONVOLUTION || layer->type == LAYER_DECONVOLUTION;
}

/* As many groups as outputs, and more than one. */
bool flow_is_depthwise(const struct net *net, const struct layer *layer);

/* Why the dense flow cannot take the layer, or NULL if it can. */
const char *flow_obstacle_to_dense(const struct layer *layer);

struct flow_choice flow_of_layer(const struct layer *layer);

/* The flow that an importer should ask for: one that is known to work. */
enum conv_flow flow_advised(const struct net *net, const struct layer *layer);
