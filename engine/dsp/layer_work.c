#include "engine/dsp/layers.h"
struct dsp_work dsp_layer_work(const struct net *net, const struct layer *layer,
                               const struct dsp_weights *weights, bool measures)
{
    struct dsp_tiling t = {0};
    if (layer->channel_groups && !dsp_is_inner_product(net, layer))
        dsp_tiling_choose(net, layer,
                          (struct dsp_tiling_options){weights ? *weights : dsp_weights_of(layer),
                                                      measures, SIZE_MAX},
                          &t);
    return t.work;
}
