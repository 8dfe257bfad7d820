#include "client/import/quantise/describe.h"

#include <math.h>

#include "client/import/passes/lower.h"

/* An input stands for the source's too, which has the normalisation that the network does later. */
static bool describe_input(struct import *import, int index, struct meta_tensor *described,
                           struct error *err)
{
    const struct lowered *lowered = import->lowered;
    const struct graph *source = &import->source.graph;
    const struct graph_tensor *seen = &source->tensors[input_tensor(source, index)];
    size_t channels = (size_t)seen->shape.c;
    float *gains = POOL_NEW(&import->pool, float, 2 * (uint64_t)channels, err);
    if (!gains)
        return false;
    float *offsets = gains + channels;
    for (int c = 0; c < seen->shape.c; c++) {
        double gain = 1 / lowered->inputs[index].gain[input_plane(c)];
        gains[c] = (float)gain;
        offsets[c] = (float)(0 - lowered->inputs[index].offset[input_plane(c)] * gain);
    }
    *described = (struct meta_tensor){described->name, seen->name, channels, gains, offsets};
    return true;
}

/*
 * The source's tensor that a lowered one holds, or -1. Where a ReLU has moved ahead of a max
 * pooling, that is the pooling's input, less its negative values.
 */
static int source_tensor_of(const struct import *import, int tensor)
{
    const struct graph *graph = &import->lowered->graph, *source = &import->source.graph;
    if (tensor < source->tensor_count)
        return tensor;
    int reader = graph_sole_reader(graph, tensor);
    if (reader < 0 || !node_is_max_pooling(&graph->nodes[reader]))
        return -1;
    int after = graph_producer(source, graph->nodes[reader].outputs[0]);
    if (after < 0 || source->nodes[after].activation != ACT_RELU)
        return -1;
    const struct node *pooling =
        &source->nodes[graph_producer(source, source->nodes[after].inputs[0])];
    return node_is_max_pooling(pooling) &&
                   shape_equal(node_input_shape(source, pooling, 0), graph->tensors[tensor].shape)
               ? pooling->inputs[0]
               : -1;
}

static bool describe_scaling(struct pool *pool, const struct profile *profile, int tensor,
                             struct meta_tensor *described, struct error *err)
{
    const struct profiled_tensor *profiled = &profile->tensors[tensor];
    const struct channel_stats *channels = profiled->channels;
    size_t count = channels ? (size_t)profile->graph->tensors[tensor].shape.c : 0;
    bool scaled = profiled->is_shifted;
    for (size_t i = 0; i < count; i++)
        scaled |= fabs(channels[i].gain - 1) > 1e-6;
    if (!scaled)
        return true;
    float *values = POOL_NEW(pool, float, 2 * (uint64_t)count, err);
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)channels[i].gain;
        values[count + i] = (float)(-channels[i].centre * channels[i].gain);
    }
    described->channels = count;
    described->gains = values;
    described->offsets = profiled->is_shifted ? values + count : NULL;
    return true;
}

static bool describe_tensor(struct import *import, const struct profile *profile, int tensor,
                            struct meta_tensor *described, struct error *err)
{
    const struct lowered *lowered = import->lowered;
    int origin = lowered->graph_tensors[tensor], layer = lowered->net.tensors[tensor].producer;
    described->name =
        lowered->nodes[layer] ? lowered->graph.tensors[origin].name : lowered->names[layer];
    int source = source_tensor_of(import, origin);
    if (source < 0)
        return true;
    described->source = import->source.graph.tensors[source].name;
    return describe_scaling(&import->pool, profile, origin, described, err);
}

bool describe_layers(struct import *import, const struct profile *profile, struct error *err)
{
    const struct net *net = import->net;
    struct meta_layer *layers =
        POOL_NEW(&import->pool, struct meta_layer, (uint64_t)net->layer_count, err);
    if (!layers)
        return false;
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        layers[i] = (struct meta_layer){
            import->names[i], layer->output_count,
            POOL_NEW(&import->pool, struct meta_tensor, (uint64_t)layer->output_count, err)};
        if (!layers[i].outputs)
            return false;
        for (int j = 0; j < layer->output_count; j++)
            if (!describe_tensor(import, profile, layer->outputs[j], &layers[i].outputs[j], err))
                return false;
    }
    for (int i = 0; i < net->input_count; i++) {
        struct meta_tensor *input = layers[net->tensors[net->inputs[i]].producer].outputs;
        if (!input->source && !describe_input(import, i, input, err))
            return false;
    }
    import->meta.layers = layers;
    import->meta.layer_count = net->layer_count;
    return true;
}
