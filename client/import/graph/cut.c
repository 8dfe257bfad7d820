/* Which part of a graph is kept: tidying, and cutting at named tensors. */
#include "client/import/graph/graph.h"

#include <string.h>

#include "base/wording.h"

static void remove_identity(struct graph *graph, struct node *node)
{
    int from = node->outputs[0];
    int to = node->inputs[0];
    if (graph_is_output(graph, from) && graph_is_output(graph, to)) {
        node->type = NODE_CROP; /* a copy, so that each name keeps an output */
        return;
    }
    if (graph_is_output(graph, from)) {
        graph->tensors[to].name = graph->tensors[from].name;
        graph->tensors[to].dims = graph->tensors[from].dims;
    }
    if (graph->tensors[to].low == graph->tensors[to].high) {
        graph->tensors[to].low = graph->tensors[from].low;
        graph->tensors[to].high = graph->tensors[from].high;
    }
    graph_redirect(graph, from, to);
}

bool tensors_any_marked(const bool *marks, const int *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (marks[tensors[i]])
            return true;
    return false;
}

void tensors_mark(bool *marks, const int *tensors, int count)
{
    for (int i = 0; i < count; i++)
        marks[tensors[i]] = true;
}

/* Keeps the first of each tensor that is marked, and clears the marks. Returns how many. */
static int keep_marked(bool *marks, int *tensors, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int tensor = tensors[i];
        if (marks[tensor])
            tensors[kept++] = tensor;
        marks[tensor] = false;
    }
    return kept;
}

bool graph_tidy(struct graph *graph, struct error *err)
{
    bool *needed = POOL_NEW(&graph->pool, bool, (uint64_t)graph->tensor_count, err);
    if (!needed)
        return false;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].type == NODE_IDENTITY)
            remove_identity(graph, &graph->nodes[i]);

    tensors_mark(needed, graph->outputs, graph->output_count);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_IDENTITY &&
            tensors_any_marked(needed, node->outputs, node->output_count))
            tensors_mark(needed, node->inputs, node->input_count);
    }
    int kept = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_IDENTITY &&
            tensors_any_marked(needed, node->outputs, node->output_count))
            graph->nodes[kept++] = *node;
    }
    graph->node_count = kept;
    graph->input_count = keep_marked(needed, graph->inputs, graph->input_count);
    tensors_mark(needed, graph->outputs, graph->output_count);
    graph->output_count = keep_marked(needed, graph->outputs, graph->output_count);
    return true;
}

static const char *nearest_tensor(const struct graph *graph, const char *name)
{
    struct nearest nearest = {name};
    for (int i = 0; i < graph->tensor_count; i++)
        nearest_offer(&nearest, graph->tensors[i].name);
    return nearest.name ? nearest.name : "";
}

bool graph_cut(struct graph *graph, const char *const *names, int count, struct error *err)
{
    int outputs[NET_MAX_PORTS];
    if (count > NET_MAX_PORTS)
        return fail(err, ERR_TOO_LARGE, "%d outputs are more than the limit of %d", count,
                    NET_MAX_PORTS);
    for (int i = 0; i < count; i++)
        if ((outputs[i] = graph_find_tensor(graph, names[i])) < 0)
            return fail(err, ERR_NOT_FOUND,
                        "no tensor or layer is named '%s'; the nearest name is '%s'", names[i],
                        nearest_tensor(graph, names[i]));
    memcpy(graph->outputs, outputs, (size_t)count * sizeof *outputs);
    graph->output_count = count;
    return graph_tidy(graph, err);
}
