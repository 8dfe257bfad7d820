/*
 * A convolution with no activation and the 1x1 convolution after it are one. The tensor between
 * them is often a narrow bottleneck, where rounding does much harm.
 */
#include "client/import/passes/passes.h"

static size_t count_nonzero(const struct floats *weights)
{
    size_t count = 0;
    for (size_t i = 0; i < weights->count; i++)
        count += weights->data[i] != 0;
    return count;
}

/* `merged` has zeros for weights, and the second node's biases. */
static void multiply(const struct graph *graph, const struct node *first, const struct node *second,
                     struct node *merged)
{
    struct weight_layout a = weight_layout(graph, first), b = weight_layout(graph, second);
    size_t each = merged->weights.count / b.outputs, own = a.inputs * a.taps;
    for (size_t o = 0; o < b.outputs; o++)
        for (size_t i = 0, between = first_input_of(&b, o); i < b.inputs; i++, between++) {
            float factor = second->weights.data[o * b.inputs + i];
            float *row = merged->weights.data + o * each + first_input_of(&a, between) * a.taps;
            for (size_t k = 0; k < own; k++)
                row[k] += factor * first->weights.data[between * own + k];
            merged->biases.data[o] += factor * first->biases.data[between];
        }
}

/* Only if that takes no more work, on cores that skip zeros and on those that do not. */
static bool merge(struct graph *graph, const struct node *first, struct node *second,
                  struct error *err)
{
    size_t outputs = second->biases.count;
    uint64_t count = (uint64_t)outputs * (uint64_t)node_input_shape(graph, first, 0).c *
                     weight_layout(graph, first).taps;
    if (count > (uint64_t)first->weights.count + second->weights.count)
        return true;
    struct node merged = *second;
    if (!graph_new_floats(graph, count, 0, &merged.weights, err) ||
        !(merged.biases.data =
              pool_copy(&graph->pool, second->biases.data, outputs * sizeof(float), err)))
        return false;
    multiply(graph, first, second, &merged);
    merged.inputs[0] = first->inputs[0];
    merged.window = first->window;
    merged.groups = 1;
    merged.learned |= first->learned;
    if (count_nonzero(&merged.weights) <=
        count_nonzero(&first->weights) + count_nonzero(&second->weights))
        *second = merged;
    return true;
}

bool pass_merge_convolutions(struct graph *graph, struct error *err)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool is_linear = node->type == NODE_CONVOLUTION && node->activation == ACT_NONE;
        int reader = is_linear ? graph_sole_reader(graph, node->outputs[0]) : -1;
        if (reader >= 0 && node_is_pointwise(&graph->nodes[reader]) &&
            !merge(graph, node, &graph->nodes[reader], err))
            return false;
    }
    return graph_tidy(graph, err);
}
