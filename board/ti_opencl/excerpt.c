#include "board/ti_opencl/excerpt.h"

/* In the excerpt, a tensor's id is also its index. */
static bool add_layer(struct net *net, struct layer layer, const struct net *whole,
                      struct ti_tensor_name *names, struct error *err)
{
    struct tensor outputs[LAYER_MAX_TENSORS];
    for (int i = 0; i < layer.input_count; i++)
        layer.inputs[i] = names[layer.inputs[i]].id;
    for (int i = 0; i < layer.output_count; i++) {
        outputs[i] = whole->tensors[layer.outputs[i]];
        outputs[i].q = CLAMP(outputs[i].q, 1, NET_MAX_Q);
    }
    const struct layer *added = net_add_layer(net, &layer, outputs, err);
    for (int i = 0; added && i < layer.output_count; i++) {
        struct tensor *tensor = &net->tensors[added->outputs[i]];
        tensor->min = outputs[i].min;
        tensor->max = outputs[i].max;
        names[layer.outputs[i]] = (struct ti_tensor_name){tensor->id, tensor->producer};
    }
    return added != NULL;
}

/*
 * The firmware reads the Q of a Data layer from the file, and takes it from the host only for a
 * layer of another group. So a tensor that was computed elsewhere passes through one, which never
 * runs.
 */
static bool add_input(struct net *net, const struct net *whole, int tensor,
                      struct ti_tensor_name *names, struct error *err)
{
    struct layer data = {LAYER_DATA, .output_count = 1, .outputs = {tensor}};
    struct layer copy = {LAYER_SPLIT, .input_count = 1, .output_count = 1, .inputs = {tensor},
                         .outputs = {tensor}};
    return add_layer(net, data, whole, names, err) &&
           (whole->layers[whole->tensors[tensor].producer].type == LAYER_DATA ||
            add_layer(net, copy, whole, names, err));
}

bool ti_excerpt_make(struct pool *pool, const struct group_spec *spec, struct ti_excerpt *excerpt,
                     struct ti_tensor_name *names, struct error *err)
{
    const struct net *whole = spec->net;
    struct net *net = POOL_NEW(pool, struct net, 1, err);
    if (!net)
        return false;
    net->has_params = true;
    *excerpt = (struct ti_excerpt){net};
    struct layer closing = {LAYER_DATA};
    for (int tensor = 0; tensor < whole->tensor_count; tensor++) {
        if (layer_set_takes(whole, &spec->layers, tensor) &&
            !add_input(net, whole, tensor, names, err))
            return false;
        if (layer_set_gives(whole, &spec->layers, tensor) &&
            closing.input_count < LAYER_MAX_TENSORS)
            closing.inputs[closing.input_count++] = tensor;
    }
    FOR_EACH_LAYER (index, &spec->layers) {
        const struct layer *layer = &whole->layers[index];
        if (layer_is_extended(layer))
            return fail(err, ERR_UNSUPPORTED,
                        "layer %d: TI's firmware has no such %s; place it on the cpu", index,
                        layer_type_name(layer->type));
        if (!add_layer(net, *layer, whole, names, err))
            return false;
        layer_set_add(&excerpt->layers, net->layer_count - 1);
    }
    return add_layer(net, closing, whole, names, err) && net_validate(net, err) &&
           (net->layer_count <= NET_MAX_TI_LAYERS ||
            fail(err, ERR_UNSUPPORTED,
                 "the group from layer %d comes to %d layers with its inputs and outputs, but TI's "
                 "firmware takes %d; split it",
                 layer_set_next(&spec->layers, 0), net->layer_count, NET_MAX_TI_LAYERS));
}
