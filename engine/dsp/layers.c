#include "engine/dsp/layers.h"

size_t dsp_linear_spans(const struct net *net, const struct layer *layer)
{
    if (layer->type == LAYER_CHANNEL_PRODUCT)
        return (size_t)layer_input(net, layer, 0)->shape.c;
    if (layer->type == LAYER_CONCAT)
        return (size_t)layer->input_count;
    return layer->type == LAYER_ELTWISE ? 1 : layer->biases.count;
}

bool dsp_spans_are_long(const struct net *net, const struct layer *layer)
{
    return shape_count(layer_output(net, layer, 0)->shape) / dsp_linear_spans(net, layer) >= 8;
}

bool dsp_pooling_of(const struct net *net, const struct layer *layer, struct dsp_pooling *pooling)
{
    enum { OVERSHOOT = 16 };
    const struct dsp_planes *p = &pooling->planes;
    /* The reciprocal of 1 or 2 does not fit a signed word. */
    bool few = layer->pooling == POOLING_AVERAGE && layer->window.kw * layer->window.kh < 3;
    if (layer->window.kw == 0 || few || !dsp_keeps_type(net, layer) ||
        !dsp_planes_of(net, layer, &pooling->planes))
        return false;
    int32_t planes = p->count + p->y.phases + 1;
    int32_t rows = dsp_rows_within(p, DSP_PIXEL_BYTES / planes, OVERSHOOT);
    pooling->resident = rows == p->y.out || rows > 2 * p->y.halo;
    if (!pooling->resident)
        rows = dsp_rows_within(p, DSP_L2_BYTES / planes, OVERSHOOT);
    if (rows <= 0)
        return false;
    pooling->band_rows = DIVIDE_UP(p->y.out, DIVIDE_UP(p->y.out, rows));
    pooling->plane_bytes = dsp_plane_bytes(p, pooling->band_rows, OVERSHOOT);
    return true;
}
