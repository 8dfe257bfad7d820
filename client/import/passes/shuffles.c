/* A channel shuffle arrives as a 1x1 convolution that picks channels. The next one can pick too. */
#include "client/import/passes/passes.h"

static bool is_plain_1x1(const struct node *node)
{
    return node_is_pointwise(node) && node->groups == 1;
}

static bool only_picks(const struct node *node)
{
    if (!is_plain_1x1(node) || node->learned)
        return false;
    size_t ones = 0, each = node->weights.count / node->biases.count;
    for (size_t i = 0; i < node->weights.count; i++) {
        float weight = node->weights.data[i];
        if (weight != 0 && (weight != 1 || ones++ != i / each || node->biases.data[i / each] != 0))
            return false;
    }
    return ones == node->biases.count;
}

/* A deconvolution that only repeats or blends pixels, or a convolution that averages them. */
static bool only_blends(const struct node *node)
{
    bool blends =
        (node->type == NODE_DECONVOLUTION || node->type == NODE_CONVOLUTION) && !node->learned;
    for (size_t i = 0; blends && i < node->weights.count; i++)
        blends = node->weights.data[i] >= 0;
    for (size_t i = 0; blends && i < node->biases.count; i++)
        blends = node->biases.data[i] >= 0;
    return blends;
}

static bool keeps_sign(const struct node *node)
{
    return node->type == NODE_POOLING || node->type == NODE_CONCAT || node->type == NODE_SLICE ||
           node->type == NODE_CROP || node->type == NODE_RESIZE ||
           node->type == NODE_STRIDED_SLICE || node->type == NODE_CHANNEL_PRODUCT ||
           node->type == NODE_ELTWISE || only_blends(node);
}

static bool merge_pick(struct graph *graph, const struct node *pick, struct node *reader,
                       struct error *err)
{
    size_t picked = pick->biases.count, all = pick->weights.count / picked;
    struct floats merged;
    if (!graph_new_floats(graph, (uint64_t)reader->biases.count * all, 0, &merged, err))
        return false;
    for (size_t i = 0; i < pick->weights.count; i++)
        for (size_t o = 0; pick->weights.data[i] != 0 && o < reader->biases.count; o++)
            merged.data[o * all + i % all] += reader->weights.data[o * picked + i / all];
    reader->weights = merged;
    reader->inputs[0] = pick->inputs[0];
    return true;
}

bool pass_merge_shuffles(struct graph *graph, struct error *err)
{
    bool *nonnegative = POOL_NEW(&graph->pool, bool, (uint64_t)graph->tensor_count, err);
    if (!nonnegative)
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        bool passes_sign_on = keeps_sign(node);
        for (int j = 0; j < node->input_count; j++)
            passes_sign_on &= nonnegative[node->inputs[j]];
        for (int j = 0; j < node->output_count; j++)
            nonnegative[node->outputs[j]] =
                passes_sign_on || node->activation == ACT_RELU || node->activation == ACT_RELU6;
        /* A ReLU changes nothing here but the type, and u8 has twice the levels. */
        if (passes_sign_on && node_has_weights(node) && node->activation == ACT_NONE)
            node->activation = ACT_RELU;

        bool linear =
            node->activation == ACT_NONE || (node->activation == ACT_RELU && passes_sign_on);
        int reader = linear && only_picks(node) ? graph_sole_reader(graph, node->outputs[0]) : -1;
        if (reader >= 0 && is_plain_1x1(&graph->nodes[reader]) &&
            !merge_pick(graph, node, &graph->nodes[reader], err))
            return false;
    }
    return graph_tidy(graph, err);
}
