#include "engine/model/net.h"
#include "engine/model/validate.h"

struct layer *net_add_layer(struct net *net, const struct layer *layer,
                            const struct tensor *outputs, struct error *err)
{
    if (net->layer_count == NET_MAX_LAYERS) {
        error_set(err, ERR_TOO_LARGE,
                  "a net.bin holds at most %d layers, Data layers included; cut the network in two",
                  NET_MAX_LAYERS);
        return NULL;
    }
    if (!check_range("the number of inputs", layer->input_count, 0, LAYER_MAX_TENSORS, err) ||
        !check_range("the number of outputs", layer->output_count, 0, LAYER_MAX_TENSORS, err) ||
        !validate_tensor_room(net, layer->output_count, err))
        return NULL;
    struct layer *added = &net->layers[net->layer_count];
    *added = *layer;
    for (int i = 0; i < layer->output_count; i++) {
        struct tensor *tensor = &net->tensors[net->tensor_count];
        *tensor = outputs[i];
        tensor->id = added->outputs[i] = net->tensor_count++;
        tensor->producer = net->layer_count;
        tensor->min = UNCALIBRATED_MIN;
        tensor->max = UNCALIBRATED_MAX;
    }
    net->layer_count++;
    return added;
}
