#include "engine/meta/meta.h"

static bool check_tensor(const struct meta_tensor *described, const struct tensor *tensor,
                         struct error *err)
{
    if (described->channels && shape_count(tensor->shape) % described->channels != 0)
        return fail(err, ERR_INVALID_MODEL,
                    "%zu gains or offsets do not fit a " SHAPE_FORMAT " tensor",
                    described->channels, SHAPE_ARGS(tensor->shape));
    return true;
}

static bool check_layers(const struct meta *meta, const struct net *net, struct error *err)
{
    if (meta->layer_count && meta->layer_count != net->layer_count)
        return fail(err, ERR_INVALID_MODEL,
                    "it lists %d layers and net.bin has %d, Data layers included",
                    meta->layer_count, net->layer_count);
    for (int i = 0; i < meta->layer_count; i++) {
        const struct meta_layer *described = &meta->layers[i];
        const struct layer *layer = &net->layers[i];
        if (described->output_count && described->output_count != layer->output_count)
            return fail(err, ERR_INVALID_MODEL, "it gives layer %d %d outputs and net.bin gives %d",
                        i, described->output_count, layer->output_count);
        for (int o = 0; o < described->output_count; o++)
            if (!check_tensor(&described->outputs[o], layer_output(net, layer, o), err))
                return fail_within(err, "layer %d", i);
    }
    return true;
}

bool meta_check(const struct meta *meta, const struct net *net, struct error *err)
{
    if (!check_layers(meta, net, err) || !tail_check_net(&meta->tail, net, err))
        return fail_within(err, "model.json belongs to another network");
    if (meta->further_input_count && meta->further_input_count + 1 != net->input_count)
        return fail(err, ERR_INVALID_MODEL,
                    "model.json: preprocess lists %d inputs and the network has %d",
                    meta->further_input_count + 1, net->input_count);
    int planes = net->tensors[net->inputs[0]].shape.c;
    if (meta->raw_planes > planes)
        return fail(err, ERR_INVALID_MODEL, "model.json: raw_planes is %d and the input has %d",
                    meta->raw_planes, planes);
    return true;
}

const char *meta_layer_name(const struct meta *meta, int layer)
{
    return layer < meta->layer_count ? meta->layers[layer].name : NULL;
}

const struct meta_tensor *meta_tensor(const struct meta *meta, const struct net *net, int tensor)
{
    int producer = net->tensors[tensor].producer;
    if (producer >= meta->layer_count)
        return NULL;
    for (int i = 0; i < meta->layers[producer].output_count; i++)
        if (net->layers[producer].outputs[i] == tensor)
            return &meta->layers[producer].outputs[i];
    return NULL;
}

const char *meta_tensor_name(const struct meta *meta, const struct net *net, int tensor)
{
    const struct meta_tensor *described = meta_tensor(meta, net, tensor);
    if (described && described->name)
        return described->name;
    return meta_layer_name(meta, net->tensors[tensor].producer);
}

struct tail_input meta_tail_input(const struct meta *meta, const struct net *net, int port,
                                  const void *data, int32_t q)
{
    const struct meta_tensor *described = meta_tensor(meta, net, net->outputs[port]);
    struct tail_input input = {data, net->tensors[net->outputs[port]].dtype,
                               q ? (float)q_scale(q) : 0};
    if (described) {
        input.channels = described->channels;
        input.gains = described->gains;
        input.offsets = described->offsets;
    }
    return input;
}

struct preprocess meta_preprocess(const struct meta *meta, const struct tensor *input)
{
    return meta->has_preprocess ? meta->preprocess : preprocess_default(input);
}

struct preprocess meta_input_preprocess(const struct meta *meta, const struct net *net, int input)
{
    const struct tensor *tensor = &net->tensors[net->inputs[input]];
    if (input == 0)
        return meta_preprocess(meta, tensor);
    return meta->further_input_count ? meta->further_inputs[input - 1] : preprocess_default(tensor);
}

bool meta_make_input(struct pool *scratch, const struct meta *meta, const struct net *net,
                     int input, const struct raster *raster, const struct picture_rect *part,
                     uint8_t *elements, struct picture_region *region, struct error *err)
{
    const struct tensor *tensor = &net->tensors[net->inputs[input]];
    struct preprocess preprocess = meta_input_preprocess(meta, net, input);
    struct preprocess_target target = {tensor->shape, tensor->dtype, elements};
    if (!preprocess_raster(scratch, &preprocess, raster, part, &target, err))
        return false;
    if (region)
        *region = target.region;
    return true;
}
