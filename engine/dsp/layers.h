/* Which of the firmware's kernels the layers other than convolutions take, and their cycles. */
#pragma once

#include "engine/dsp/tiling.h"

enum { DSP_MAX_RESIZED_WIDTH = DSP_SPARE_BYTES };

/* The layers that do not requantise have no fast way to clamp to another type. */
static inline bool dsp_keeps_type(const struct net *net, const struct layer *layer)
{
    return layer_input(net, layer, 0)->dtype == layer_output(net, layer, 0)->dtype;
}

/* The runs of outputs with a formula of their own, in a layer that scales and adds its inputs. */
size_t dsp_linear_spans(const struct net *net, const struct layer *layer);
bool dsp_spans_are_long(const struct net *net, const struct layer *layer);

/* The length of a span of one term from which a look-up is quicker. */
static inline size_t dsp_worth_a_table(const struct layer *layer)
{
    return layer->activation == ACT_PRELU ? 1024 : 4096;
}

static inline bool dsp_resizes(const struct net *net, const struct layer *layer)
{
    return layer_output(net, layer, 0)->shape.w <= DSP_MAX_RESIZED_WIDTH &&
           layer_input(net, layer, 0)->shape.w <= 2 * DSP_MAX_RESIZED_WIDTH;
}

/* After a band's planes come one for each y phase, and one for the outputs. */
struct dsp_pooling {
    struct dsp_planes planes;
    int32_t band_rows, plane_bytes;
    bool resident; /* in L1 rather than L2 */
};

/* False if the layer is global, or left to the reference. */
bool dsp_pooling_of(const struct net *net, const struct layer *layer, struct dsp_pooling *pooling);

/* The work of one frame. `weights` may be NULL for the layer's own. */
struct dsp_work dsp_layer_work(const struct net *net, const struct layer *layer,
                               const struct dsp_weights *weights, bool measures);
