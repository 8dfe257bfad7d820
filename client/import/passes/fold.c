/*
 * Every layer that is left rounds to 8 bits again, so whatever works per channel is merged into a
 * neighbour where that is exact. An activation is taken as an affine node that changes nothing,
 * which is also how TI's files hold one that stands alone.
 */
#include <math.h>

#include "client/import/passes/passes.h"

static bool all_near(const struct floats *values, float value)
{
    for (size_t i = 0; i < values->count; i++)
        if (fabsf(values->data[i] - value) > 1e-7f)
            return false;
    return true;
}

static bool only_activates(const struct node *affine)
{
    return all_near(&affine->weights, 1) && all_near(&affine->biases, 0);
}

static bool normalise_input(struct graph *graph, int at, const struct input_format *format,
                            struct error *err)
{
    int seen = graph->nodes[at].outputs[0];
    struct shape shape = graph->tensors[seen].shape;
    struct node affine;
    if (!pass_identity_affine(graph, shape.c, &affine, err))
        return false;
    for (int c = 0; c < shape.c; c++) {
        affine.weights.data[c] = (float)format->gain[input_plane(c)];
        affine.biases.data[c] = (float)format->offset[input_plane(c)];
    }
    if (only_activates(&affine))
        return true;
    const struct node *added = pass_add_follower(graph, at, shape, affine, "normalise", err);
    if (!added)
        return false;
    for (int i = 0; i < graph->input_count; i++)
        if (graph->inputs[i] == seen)
            graph->inputs[i] = added->inputs[0];
    graph->tensors[added->inputs[0]].name = graph->tensors[seen].name;
    graph->tensors[seen].name = added->name;
    return true;
}

bool pass_normalise_inputs(struct graph *graph, const struct input_format *formats,
                           struct error *err)
{
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].type == NODE_INPUT && !normalise_input(graph, i, formats++, err))
            return false;
    return true;
}

static bool activation_to_affine(struct graph *graph, struct node *node, struct error *err)
{
    struct node affine;
    if (!pass_identity_affine(graph, node_output_shape(graph, node, 0).c, &affine, err))
        return false;
    node->type = NODE_AFFINE;
    node->weights = affine.weights;
    node->biases = affine.biases;
    return true;
}

/* The node that writes the tensor for node `reader` alone, if it has no activation yet. */
static struct node *open_producer(struct graph *graph, int tensor, int reader)
{
    struct node *producer = &graph->nodes[graph_producer(graph, tensor)];
    bool open = graph_sole_reader(graph, tensor) == reader && producer->activation == ACT_NONE;
    return open ? producer : NULL;
}

static bool can_absorb(const struct node *producer, const struct node *affine)
{
    if (affine->activation == ACT_PRELU)
        return producer->type == NODE_AFFINE;
    return node_has_weights(producer) || (producer->type == NODE_ELTWISE && only_activates(affine));
}

void pass_absorb_affine(struct node *producer, const struct node *affine)
{
    size_t outputs = producer->biases.count;
    for (size_t o = 0; o < outputs; o++) {
        size_t each = producer->weights.count / outputs;
        float factor = affine->weights.data[o];
        for (size_t i = 0; i < each; i++)
            producer->weights.data[o * each + i] *= factor;
        producer->biases.data[o] = producer->biases.data[o] * factor + affine->biases.data[o];
    }
    producer->activation = affine->activation;
    producer->slopes = affine->slopes;
}

static bool never_decreases(const struct node *affine)
{
    for (size_t c = 0; c < affine->weights.count; c++)
        if (affine->weights.data[c] < 0)
            return false;
    return affine->activation != ACT_PRELU;
}

/* Merges affine node `at` into the node before it, or into the one before a max pooling. */
static bool fold_backward(struct graph *graph, int at, bool *folded, struct error *err)
{
    const struct node *affine = &graph->nodes[at];
    struct node *last = open_producer(graph, affine->inputs[0], at), *target = last;
    if (last && last->pooling == POOLING_MAX && never_decreases(affine))
        target = open_producer(graph, last->inputs[0], (int)(last - graph->nodes));
    *folded = target && can_absorb(target, affine);
    if (!*folded)
        return true;
    if (target != last) {
        int changed = pass_add_tensor(graph, target->name, "activated",
                                      node_output_shape(graph, target, 0), err);
        if (changed < 0)
            return false;
        target->outputs[0] = last->inputs[0] = changed;
    }
    pass_absorb_affine(target, affine);
    last->outputs[0] = affine->outputs[0];
    graph_remove_node(graph, at);
    return true;
}

/* Padding stands for zero after the affine node, so an offset cannot move past it. */
static bool can_take_over(const struct graph *graph, const struct node *reader,
                          const struct node *affine)
{
    if (reader->type == NODE_INNER_PRODUCT ||
        (reader->type == NODE_CONVOLUTION && !pass_reads_padding(graph, reader)))
        return true;
    return node_has_weights(reader) && reader->type != NODE_AFFINE && all_near(&affine->biases, 0);
}

static void take_over(struct graph *graph, struct node *reader, const struct node *affine)
{
    reader->inputs[0] = affine->inputs[0];
    struct weight_layout layout = weight_layout(graph, reader);
    float *weight = reader->weights.data;
    for (size_t o = 0; o < layout.outputs; o++) {
        double bias = reader->biases.data[o];
        for (size_t i = 0, c = first_input_of(&layout, o); i < layout.inputs; i++, c++)
            for (size_t tap = 0; tap < layout.taps; tap++, weight++) {
                bias += (double)*weight * affine->biases.data[c];
                *weight *= affine->weights.data[c];
            }
        reader->biases.data[o] = (float)bias;
    }
}

/* Merges affine node `at` into all its readers, or into none. graph_tidy then drops it. */
static void fold_forward(struct graph *graph, int at)
{
    const struct node *affine = &graph->nodes[at];
    int tensor = affine->outputs[0];
    if (affine->activation != ACT_NONE || graph_is_output(graph, tensor))
        return;
    struct node *inner_product = pass_sole_inner_product(graph, tensor);
    if (inner_product) {
        take_over(graph, inner_product, affine);
        return;
    }
    for (int i = at; (i = graph_next_reader(graph, tensor, i)) >= 0;)
        if (!can_take_over(graph, &graph->nodes[i], affine))
            return;
    for (int i = at; (i = graph_next_reader(graph, tensor, i)) >= 0;)
        take_over(graph, &graph->nodes[i], affine);
}

bool pass_fold(struct graph *graph, struct error *err)
{
    for (int i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        if (node->type == NODE_ACTIVATION && !activation_to_affine(graph, node, err))
            return false;
        if (node->type == NODE_FLATTEN && shape_area(node_input_shape(graph, node, 0)) == 1)
            node->type = NODE_IDENTITY;
    }
    if (!graph_tidy(graph, err))
        return false;
    for (int i = 0; i < graph->node_count;) {
        bool folded = false;
        if (graph->nodes[i].type == NODE_AFFINE && !fold_backward(graph, i, &folded, err))
            return false;
        i += !folded;
    }
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].type == NODE_AFFINE)
            fold_forward(graph, i);
    return graph_tidy(graph, err);
}
