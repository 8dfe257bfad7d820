/*
 * A table's output uses all 8 bits only if it is lifted above zero, and then a convolution's
 * padding would stand for the wrong value. A layer that pads with the right one costs a copy, so
 * only the first tables get it: there the signal is mostly far smaller than its peaks, and rounding
 * does several times the harm that it does anywhere else.
 */
#include "client/import/passes/passes.h"

#define PADDED_TABLES 1

static bool pad_input(struct graph *graph, int at, struct error *err)
{
    struct node *convolution = &graph->nodes[at];
    struct node_window *w = &convolution->window;
    struct shape out = node_output_shape(graph, convolution, 0);
    struct shape shape = {node_input_shape(graph, convolution, 0).c,
                          (out.h - 1) * w->sh + (w->kh - 1) * w->dh + 1,
                          (out.w - 1) * w->sw + (w->kw - 1) * w->dw + 1};
    int padded = pass_add_tensor(graph, convolution->name, "pad", shape, err);
    if (padded < 0)
        return false;
    struct node pad = {NODE_STRIDED_SLICE,
                       graph->tensors[padded].name,
                       "Pad",
                       1,
                       1,
                       {convolution->inputs[0]},
                       {padded},
                       .axes = {{0, 1}, {-w->top, 1}, {-w->left, 1}}};
    convolution->inputs[0] = padded;
    w->top = w->left = w->bottom = w->right = 0;
    return graph_insert_node(graph, at, &pad, err);
}

bool pass_pad_first_tables(struct graph *graph, struct error *err)
{
    for (int i = 0, padded = 0; i < graph->node_count && padded < PADDED_TABLES; i++) {
        const struct node *table = &graph->nodes[i];
        int reader = table->type == NODE_TABLE ? graph_sole_reader(graph, table->outputs[0]) : -1;
        if (reader < 0 || graph->nodes[reader].type != NODE_CONVOLUTION ||
            !pass_reads_padding(graph, &graph->nodes[reader]))
            continue;
        if (!pad_input(graph, reader, err))
            return false;
        padded++;
    }
    return true;
}
