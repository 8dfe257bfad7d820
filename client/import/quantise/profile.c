#include "client/import/quantise/profile.h"

#include <math.h>

/* SoftMax and DetectionOutput take a step as 255 / Q. */
#define DEQUANTISING_GAIN (256.0 / 255)

bool node_chooses_range(const struct node *node)
{
    return node_sets_gains(node) || node_is_product(node) || node->type == NODE_ELTWISE ||
           (node_is_global_pooling(node) && node->pooling == POOLING_AVERAGE);
}

bool node_has_free_factor(const struct graph *graph, const struct node *node)
{
    return node_is_product(node) && node->inputs[0] != node->inputs[1] &&
           graph_sole_reader(graph, node->inputs[1]) >= 0 &&
           graph->nodes[graph_producer(graph, node->inputs[1])].type == NODE_TABLE;
}

/* The gain that a node needs on its inputs if they are results; otherwise 0. */
static double gain_of_results(const struct profile *profile, const struct node *node,
                              const bool *tracked)
{
    if (node->type == NODE_SOFTMAX || node->type == NODE_DETECTION)
        return DEQUANTISING_GAIN;
    if (node->type == NODE_ARGMAX)
        return 1;
    if ((node->type != NODE_FLATTEN && node->type != NODE_CONCAT) || tracked[node->outputs[0]])
        return 0;
    double after = profile->tensors[node->outputs[0]].fixed_gain;
    return (after != 0 ? after : 1) / (node->type == NODE_CONCAT ? CONCAT_GAIN : 1);
}

/*
 * Marks the results, and the tensors that get channels. A detector's flattened heads would have a
 * channel for each of a million elements, so the tensors before them stand in as the results.
 */
static void choose_tensors(struct profile *profile, bool has_tail, bool *tracked)
{
    const struct graph *graph = profile->graph;
    for (int i = 0; i < graph->output_count; i++)
        profile->tensors[graph->outputs[i]] =
            (struct profiled_tensor){.is_result = true, .fixed_gain = !has_tail};
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        double gain = gain_of_results(profile, node, tracked);
        bool only_carries = gain != 0 && (node->type == NODE_FLATTEN || node->type == NODE_CONCAT);
        for (int j = 0; j < node->output_count; j++)
            tracked[node->outputs[j]] = !only_carries;
        for (int j = 0; j < node->input_count; j++) {
            struct profiled_tensor *input = &profile->tensors[node->inputs[j]];
            input->is_result |= gain != 0;
            if (input->fixed_gain == 0)
                input->fixed_gain = gain;
            tracked[node->inputs[j]] |= gain == 0;
        }
    }
}

/* Padding would stand for the centre, and not for zero. */
static bool can_undo_centres(const struct graph *graph, const struct node *node)
{
    if (node->type != NODE_CONVOLUTION)
        return node->type == NODE_INNER_PRODUCT || node->type == NODE_AFFINE ||
               node->type == NODE_TABLE;
    const struct node_window *w = &node->window;
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    return w->top <= 0 && w->left <= 0 &&
           (out.h - 1) * w->sh + (w->kh - 1) * w->dh - w->top < in.h &&
           (out.w - 1) * w->sw + (w->kw - 1) * w->dw - w->left < in.w;
}

/* A signed tensor uses all its levels only if it is centred on zero. */
static void choose_shifted(struct profile *profile)
{
    const struct graph *graph = profile->graph;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        struct profiled_tensor *output = &profile->tensors[node->outputs[0]];
        output->is_shifted = (node_has_weights(node) || node->type == NODE_TABLE) &&
                             !output->is_unsigned && node->activation == ACT_NONE &&
                             output->fixed_gain == 0;
        for (int i = 0; i < node->input_count; i++)
            profile->tensors[node->inputs[i]].is_shifted &= can_undo_centres(graph, node);
    }
}

static void note_types(struct profile *profile, const struct lowered *lowered)
{
    const struct net *net = &lowered->net;
    for (int i = 0; i < net->layer_count; i++) {
        const struct node *node = lowered->nodes[i];
        if (!node)
            continue;
        const struct tensor *output = layer_output(net, &net->layers[i], 0);
        struct profiled_tensor *tensor = &profile->tensors[node->outputs[0]];
        tensor->is_unsigned = output->dtype == DTYPE_U8;
    }
}

static void note_possible_inputs(struct profile *profile, const struct lowered *lowered)
{
    for (size_t i = 0; i < profile->channel_count; i++)
        profile->channels[i].possible = UNBOUNDED;
    for (int i = 0; i < lowered->net.input_count; i++) {
        const struct tensor *input = &lowered->net.tensors[lowered->net.inputs[i]];
        int tensor = lowered->graph_tensors[lowered->net.inputs[i]];
        for (int c = 0; c < profile->graph->tensors[tensor].shape.c; c++)
            profile->tensors[tensor].channels[c].possible =
                (struct interval){dtype_lowest(input->dtype) * q_scale(input->q),
                                  dtype_highest(input->dtype) * q_scale(input->q)};
    }
}

bool profile_create(struct pool *pool, const struct lowered *lowered, bool has_tail,
                    struct profile *profile, struct error *err)
{
    const struct graph *graph = &lowered->graph;
    uint64_t count = (uint64_t)graph->tensor_count, channels = 0;
    *profile = (struct profile){graph, POOL_NEW(pool, struct profiled_tensor, count, err)};
    bool *tracked = profile->tensors ? POOL_NEW(pool, bool, count, err) : NULL;
    if (!tracked)
        return false;
    choose_tensors(profile, has_tail, tracked);
    note_types(profile, lowered);
    choose_shifted(profile);
    for (int i = 0; i < graph->tensor_count; i++)
        channels += tracked[i] ? (uint64_t)graph->tensors[i].shape.c : 0;
    if (!(profile->channels = POOL_NEW(pool, struct channel_stats, channels, err)))
        return false;
    for (int i = 0; i < graph->tensor_count; i++)
        if (tracked[i]) {
            profile->tensors[i].channels = profile->channels + profile->channel_count;
            profile->channel_count += (size_t)graph->tensors[i].shape.c;
        }
    note_possible_inputs(profile, lowered);
    return true;
}

static bool summarise(struct profile *profile, const struct node *node, int output,
                      struct error *err)
{
    struct channel_stats *channels = profile->tensors[node->outputs[output]].channels;
    struct shape shape = node_output_shape(profile->graph, node, output);
    double count = (double)profile->frames * (double)shape_area(shape);
    for (int c = 0; channels && c < shape.c; c++) {
        struct channel_stats *channel = &channels[c];
        if (!(channel->before.squares < 1e30))
            return fail(err, ERR_INVALID_MODEL,
                        "the float model overflows at layer %s; see that --mean and --scale are "
                        "those of its training",
                        node->name);
        /* Correcting the biases takes away most of what the mean would add. */
        double mean = channel->after.values / count;
        channel->spread = (float)MAX(channel->after.squares / count - 0.75 * mean * mean, 0);
        channel->gain = 1;
    }
    return true;
}

bool profile_finish(struct profile *profile, struct error *err)
{
    const struct graph *graph = profile->graph;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; i < node->output_count; i++)
            if (!summarise(profile, node, i, err))
                return false;
    /* The ranges raise the spread of quiet channels, which the sensitivities depend on. */
    profile_estimate_sensitivities(profile);
    if (!profile_estimate_ranges(profile, err))
        return false;
    profile_estimate_sensitivities(profile);
    return true;
}
