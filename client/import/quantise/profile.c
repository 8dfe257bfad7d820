#include "client/import/quantise/profile.h"

#include <math.h>

/* SoftMax and DetectionOutput take a step as 255 / Q. */
#define DEQUANTISING_GAIN (256.0 / 255)

/* Each lane has sums of its own, which lets the compiler use vectors without reordering them. */
struct sums profile_sums_of(const float *values, size_t count)
{
    enum { LANES = 8 };
    double sums[LANES] = {0}, squares[LANES] = {0};
    struct sums all = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            sums[lane] += values[i + lane];
            squares[lane] += (double)values[i + lane] * values[i + lane];
        }
    for (; i < count; i++)
        sums_add(&all, (struct sums){values[i], (double)values[i] * values[i]});
    for (size_t lane = 0; count >= LANES && lane < LANES; lane++)
        sums_add(&all, (struct sums){sums[lane], squares[lane]});
    return all;
}

bool node_chooses_range(const struct node *node)
{
    return node_sets_gains(node) || node_is_product(node) || node->type == NODE_ELTWISE ||
           (node_is_global_pooling(node) && node->pooling == POOLING_AVERAGE);
}

bool node_has_free_factor(const struct graph *graph, const struct node *node)
{
    if (!node_is_product(node) || node->inputs[0] == node->inputs[1] ||
        graph_sole_reader(graph, node->inputs[1]) < 0)
        return false;
    const struct node *factor = &graph->nodes[graph_producer(graph, node->inputs[1])];
    return node_sets_gains(factor) && factor->activation != ACT_RELU6;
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
            tracked[node->outputs[j]] = !only_carries && node->type != NODE_DETECTION;
        for (int j = 0; j < node->input_count; j++) {
            struct profiled_tensor *input = &profile->tensors[node->inputs[j]];
            input->is_result |= gain != 0;
            if (input->fixed_gain == 0)
                input->fixed_gain = gain;
            tracked[node->inputs[j]] |= gain == 0;
        }
    }
}

bool profile_create(struct pool *pool, const struct graph *graph, bool has_tail,
                    struct profile *profile, struct error *err)
{
    uint64_t count = (uint64_t)graph->tensor_count, channels = 0;
    *profile = (struct profile){graph, POOL_NEW(pool, struct profiled_tensor, count, err)};
    bool *tracked = profile->tensors ? POOL_NEW(pool, bool, count, err) : NULL;
    if (!tracked)
        return false;
    choose_tensors(profile, has_tail, tracked);
    for (int i = 0; i < graph->tensor_count; i++)
        channels += tracked[i] ? (uint64_t)graph->tensors[i].shape.c : 0;
    if (!(profile->channels = POOL_NEW(pool, struct channel_stats, channels, err)))
        return false;
    for (int i = 0; i < graph->tensor_count; i++)
        if (tracked[i]) {
            profile->tensors[i].channels = profile->channels + profile->channel_count;
            profile->channel_count += (size_t)graph->tensors[i].shape.c;
        }
    return true;
}

/* Links tensors that hold the same elements, the `part` from element `offset` of the `whole`. */
static void link_part(const struct profile *profile, int part, int whole, size_t *offset,
                      bool part_is_input, channel_link_fn *visit, void *context)
{
    struct shape shape = profile->graph->tensors[part].shape;
    size_t part_area = shape_area(shape);
    size_t whole_area = shape_area(profile->graph->tensors[whole].shape);
    for (size_t at = 0; at < shape_count(shape); at += MIN(part_area, whole_area)) {
        struct channel_stats *small = &profile->tensors[part].channels[at / part_area];
        struct channel_stats *large =
            &profile->tensors[whole].channels[(*offset + at) / whole_area];
        visit(context, part_is_input ? small : large, part_is_input ? large : small);
    }
    *offset += shape_count(shape);
}

void profile_visit_links(const struct profile *profile, const struct node *node,
                         channel_link_fn *visit, void *context)
{
    struct channel_stats *out = output_channels(profile, node);
    size_t offset = 0;
    if (!out)
        return;
    if (node->type == NODE_SLICE) {
        for (int i = 0; i < node->output_count; i++)
            link_part(profile, node->outputs[i], node->inputs[0], &offset, false, visit, context);
    } else if (node->type == NODE_CONCAT || node->type == NODE_FLATTEN) {
        for (int i = 0; i < node->input_count; i++)
            link_part(profile, node->inputs[i], node->outputs[0], &offset, true, visit, context);
    } else if (node->type == NODE_STRIDED_SLICE) {
        struct axis_map map = node->axes[AXIS_C];
        for (int64_t c = 0; c < node_output_shape(profile->graph, node, 0).c; c++) {
            int64_t from = map.start + c * map.step;
            if (from >= 0 && from < node_input_shape(profile->graph, node, 0).c)
                visit(context, &input_channels(profile, node)[from], &out[c]);
        }
    } else if (node->type == NODE_POOLING || node->type == NODE_CROP || node->type == NODE_RESIZE ||
               node->type == NODE_ELTWISE || node->type == NODE_CHANNEL_PRODUCT) {
        /* A product is linked with its first factor alone. */
        for (int i = 0; i < (node_is_product(node) ? 1 : node->input_count); i++)
            for (int c = 0; c < node_output_shape(profile->graph, node, 0).c; c++)
                visit(context, &profile->tensors[node->inputs[i]].channels[c], &out[c]);
    }
}
