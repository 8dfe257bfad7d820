#include "client/import/tail/mean_score.h"

#include <string.h>

#include "client/import/passes/passes.h"
#include "client/import/tail/writer.h"

#define MEAN "mean_score"

/* The node with the weights, past any biases and scales that follow it. Otherwise -1. */
static int find_weights(const struct graph *graph)
{
    const struct graph_tensor *output = &graph->tensors[graph->outputs[0]];
    /* A limit is on the sum, and says nothing of its parts. */
    if (graph->output_count > 1 || shape_area(output->shape) > 1 || output->limit > 0)
        return -1;
    for (int at = graph_producer(graph, graph->outputs[0]);;) {
        const struct node *node = &graph->nodes[at];
        if (node->activation != ACT_NONE)
            return -1;
        if (node->type == NODE_INNER_PRODUCT ||
            (node->type == NODE_CONVOLUTION && node->groups == 1))
            return at;
        if (node->type != NODE_AFFINE || graph_sole_reader(graph, node->inputs[0]) != at)
            return -1;
        at = graph_producer(graph, node->inputs[0]);
    }
}

static void fold_followers(struct graph *graph, int at)
{
    struct node *node = &graph->nodes[at];
    while (node->outputs[0] != graph->outputs[0]) {
        int next = graph_sole_reader(graph, node->outputs[0]);
        const struct node *affine = &graph->nodes[next];
        pass_absorb_affine(node, affine);
        node->outputs[0] = affine->outputs[0];
        graph_remove_node(graph, next);
    }
}

/* Leaves each of the rows less their mean, which goes into `means`. */
static bool take_means(struct graph *graph, struct floats rows, size_t count, struct floats *means,
                       struct error *err)
{
    size_t each = rows.count / count;
    if (!graph_new_floats(graph, each, 0, means, err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        means->data[i % each] += rows.data[i] / (float)count;
    for (size_t i = 0; i < rows.count; i++)
        rows.data[i] -= means->data[i % each];
    return true;
}

static bool split_node(struct graph *graph, int at, struct error *err)
{
    fold_followers(graph, at);
    struct node *node = &graph->nodes[at], mean = *node;
    struct graph_tensor scores = graph->tensors[graph->outputs[0]];
    size_t count = node->biases.count;
    graph->output_count = 2;
    graph->outputs[0] = node->outputs[0] =
        pass_add_tensor(graph, scores.name, "centred", scores.shape, err);
    graph->outputs[1] = mean.outputs[0] =
        pass_add_tensor(graph, scores.name, MEAN, (struct shape){1, 1, 1}, err);
    if (graph->outputs[0] < 0 || graph->outputs[1] < 0)
        return false;
    graph->tensors[graph->outputs[1]].is_mean_score = true;
    return (mean.name = pool_printf(&graph->pool, err, "%s/" MEAN, node->name)) &&
           take_means(graph, node->weights, count, &mean.weights, err) &&
           take_means(graph, node->biases, count, &mean.biases, err) &&
           graph_insert_node(graph, at, &mean, err);
}

/* The tail is written again, with the sum in the place of its input. */
static bool add_in_tail(struct graph *graph, struct tail *tail, struct error *err)
{
    struct tail old = *tail;
    struct tail_writer w = {graph, tail, .err = err};
    int *moved = POOL_NEW(&graph->pool, int, (uint64_t)old.step_count, err);
    if (!moved || !(tail->steps = POOL_NEW(&graph->pool, struct tail_step, TAIL_MAX_STEPS, err)))
        return false;
    tail->step_count = 0;
    for (int i = 0; i < old.step_count; i++) {
        struct tail_step *step = &old.steps[i];
        for (int j = 0; j < step->operand_count; j++)
            step->operands[j] = moved[step->operands[j]];
        if ((moved[i] = tail_write(&w, step->operation, step->operands, step->operand_count)) < 0)
            return false;
        tail->steps[moved[i]].values = step->values;
        if (step->operation.op != TAIL_INPUT)
            continue;
        int mean =
            tail_write(&w, (struct tail_operation){TAIL_INPUT, {3, {1, 1, 1}}, {1}}, NULL, 0);
        if ((moved[i] = tail_write_pair(&w, TAIL_ADD, moved[i], mean)) < 0)
            return false;
    }
    for (int i = 0; i < tail->output_count; i++)
        tail->outputs[i].step = moved[tail->outputs[i].step];
    return tail_prepare(tail, err);
}

bool mean_score_split(struct graph *graph, struct tail *tail, struct error *err)
{
    int at = find_weights(graph);
    return at < 0 || (split_node(graph, at, err) && add_in_tail(graph, tail, err));
}

bool mean_score_would_add(const struct graph *graph, const char *name)
{
    const char *last = strrchr(name, '/');
    return last && strcmp(last + 1, MEAN) == 0 && graph_find_tensor(graph, name) < 0;
}
