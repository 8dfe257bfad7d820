#include "engine/model/layer_set.h"

struct layer_set net_all_layers(const struct net *net)
{
    struct layer_set set = {0};
    for (int i = 0; i < net->layer_count; i++)
        if (net->layers[i].type != LAYER_DATA)
            layer_set_add(&set, i);
    return set;
}

static bool is_read(const struct net *net, const struct layer_set *set, bool inside, int tensor)
{
    for (int i = net->tensors[tensor].producer + 1; i < net->layer_count; i++)
        for (int k = 0; k < net->layers[i].input_count; k++)
            if (net->layers[i].inputs[k] == tensor && layer_set_has(set, i) == inside)
                return true;
    return false;
}

bool layer_set_takes(const struct net *net, const struct layer_set *set, int tensor)
{
    return !layer_set_has(set, net->tensors[tensor].producer) && is_read(net, set, true, tensor);
}

bool layer_set_gives(const struct net *net, const struct layer_set *set, int tensor)
{
    return layer_set_has(set, net->tensors[tensor].producer) && is_read(net, set, false, tensor);
}
