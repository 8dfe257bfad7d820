#include "client/import/quantise/centres.h"

#include "engine/model/table.h"

/* An average over a window counts its padding as zeros. */
static bool passes_centres(const struct node *node)
{
    switch (node->type) {
    case NODE_POOLING:
        return node->pooling == POOLING_MAX || node_is_global_pooling(node);
    case NODE_ELTWISE:
        return node->op == ELTWISE_SUM && node->activation == ACT_NONE;
    case NODE_CONCAT:
    case NODE_SLICE:
    case NODE_CROP:
    case NODE_FLATTEN:
    case NODE_RESIZE:
    case NODE_STRIDED_SLICE:
        return true;
    default:
        return false;
    }
}

/* A convolution's padding would stand for the centre, and not for zero. */
static bool takes_centres(const struct profile *profile, const struct node *node, int input)
{
    if (passes_centres(node)) {
        bool all = true;
        for (int i = 0; i < node->output_count; i++)
            all &= profile->tensors[node->outputs[i]].is_shifted;
        return all;
    }
    return node->type == NODE_INNER_PRODUCT || node->type == NODE_AFFINE ||
           node->type == NODE_TABLE || (node->type == NODE_CHANNEL_PRODUCT && input == 0) ||
           (node->type == NODE_CONVOLUTION && !pass_reads_padding(profile->graph, node));
}

static bool passes_padding(const struct profile *profile, const struct node *node)
{
    bool any = node->type == NODE_STRIDED_SLICE;
    for (int i = 0; passes_centres(node) && i < node->output_count; i++)
        any |= profile->tensors[node->outputs[i]].is_padded;
    return any;
}

static bool can_lift(const struct node *node)
{
    return node->type == NODE_TABLE || node->type == NODE_CHANNEL_PRODUCT;
}

bool centres_are_chosen(const struct profile *profile, const struct node *node)
{
    return profile->tensors[node->outputs[0]].is_shifted && !passes_centres(node);
}

void centres_choose_tensors(struct profile *profile, struct lowered *lowered)
{
    const struct graph *graph = profile->graph;
    struct profiled_tensor *tensors = profile->tensors;
    for (int i = 0; i < graph->tensor_count; i++)
        tensors[i].is_shifted = tensors[i].channels && tensors[i].fixed_gain == 0;
    for (int i = graph->node_count - 1; i >= 0; i--)
        for (int j = 0; j < graph->nodes[i].input_count; j++) {
            struct profiled_tensor *input = &tensors[graph->nodes[i].inputs[j]];
            input->is_shifted &= takes_centres(profile, &graph->nodes[i], j);
            input->is_padded |= passes_padding(profile, &graph->nodes[i]);
        }

    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool has = (node_has_weights(node) || can_lift(node)) && node->activation == ACT_NONE;
        for (int i = 0; passes_centres(node) && i < node->input_count; i++)
            has |= tensors[node->inputs[i]].is_shifted;
        for (int i = 0; i < node->output_count; i++)
            tensors[node->outputs[i]].is_shifted &= has;
    }

    for (int i = 0; i < lowered->net.layer_count; i++) {
        const struct node *node = lowered->nodes[i];
        const struct layer *layer = &lowered->net.layers[i];
        if (layer->output_count && tensors[lowered->graph_tensors[layer->outputs[0]]].is_shifted)
            lower_set_type(lowered, i, node && can_lift(node));
        for (int j = 0; j < layer->output_count; j++) {
            bool is_unsigned = layer_output(&lowered->net, layer, j)->dtype == DTYPE_U8;
            tensors[lowered->graph_tensors[layer->outputs[j]]].is_unsigned = is_unsigned;
            if (node) /* another tensor, if a pooling is fused */
                tensors[node->outputs[j]].is_unsigned = is_unsigned;
        }
    }
}

static void add_centre(void *context, struct channel_stats *from, struct channel_stats *to)
{
    (void)context;
    to->centre += from->centre;
}

void centres_pass_on(const struct profile *profile, const struct node *node)
{
    if (!passes_centres(node) || !output_channels(profile, node))
        return;
    for (int i = 0; i < node->output_count; i++)
        for (int c = 0; c < node_output_shape(profile->graph, node, i).c; c++)
            profile->tensors[node->outputs[i]].channels[c].centre = 0;
    profile_visit_links(profile, node, add_centre, NULL);
}

void centres_align(const struct profile *profile, const struct node *node, double step)
{
    int channels = node_output_shape(profile->graph, node, 0).c;
    bool is_threshold =
        profile->task == TASK_MASK && channels == 1 && profile->tensors[node->outputs[0]].is_result;
    if (!centres_are_chosen(profile, node) || !(is_threshold || can_lift(node)))
        return;
    for (int c = 0; c < channels; c++) {
        struct channel_stats *channel = &output_channels(profile, node)[c];
        double own_step = step / channel->gain, steps = channel->centre / own_step;
        channel->centre = (float)((is_threshold ? floor(steps) + 0.5 : round(steps)) * own_step);
    }
}

bool centres_encode(struct pool *pool, const struct profile *profile, const struct node *node,
                    struct layer *layer, struct error *err)
{
    if ((node->type != NODE_CHANNEL_PRODUCT && node->type != NODE_STRIDED_SLICE) ||
        !(profile->tensors[node->inputs[0]].is_shifted ||
          profile->tensors[node->outputs[0]].is_shifted))
        return true;
    struct shape shape = node_output_shape(profile->graph, node, 0);
    size_t count = offsets_count(layer, shape), at = 0;
    float *offsets = POOL_NEW(pool, float, count, err);
    for (int c = 0; offsets && c < shape.c; c++) {
        const struct channel_stats *out = &output_channels(profile, node)[c];
        if (node->type == NODE_CHANNEL_PRODUCT) {
            const struct channel_stats *in = &input_channels(profile, node)[c];
            offsets[at++] = (float)(in->centre * in->gain);
        }
        offsets[at++] = (float)(-out->centre * out->gain);
    }
    return offsets && offsets_encode(pool, layer, offsets, count, err);
}
