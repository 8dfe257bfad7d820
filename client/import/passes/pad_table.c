/*
 * A table's output can use all 8 bits only if it is centred, and then a convolution's padding would
 * stand for the wrong value. Padding the table's input instead is exact where f(0) is 0. It costs a
 * copy, so only the first table gets it: there the signal is mostly far smaller than its peaks, and
 * rounding does several times the harm that it does anywhere else.
 */
#include "client/import/passes/passes.h"

static bool keeps_zero(const struct graph *graph, const struct node *table)
{
    for (int c = 0; c < node_output_shape(graph, table, 0).c; c++)
        if (node_function(table, c, 0) != 0)
            return false;
    return true;
}

bool pass_pad_first_table(struct graph *graph, struct error *err)
{
    int at = 0;
    while (at < graph->node_count && graph->nodes[at].type != NODE_TABLE)
        at++;
    int reader =
        at < graph->node_count ? graph_sole_reader(graph, graph->nodes[at].outputs[0]) : -1;
    if (reader < 0 || graph->nodes[reader].type != NODE_CONVOLUTION ||
        !keeps_zero(graph, &graph->nodes[at]))
        return true;
    struct node *table = &graph->nodes[at], *convolution = &graph->nodes[reader];
    struct node_window *w = &convolution->window;
    struct shape in = node_input_shape(graph, convolution, 0);
    struct shape out = node_output_shape(graph, convolution, 0);
    struct shape padded = {in.c, (out.h - 1) * w->sh + (w->kh - 1) * w->dh + 1,
                           (out.w - 1) * w->sw + (w->kw - 1) * w->dw + 1};
    if (w->top <= 0 && w->left <= 0 && padded.h <= in.h && padded.w <= in.w)
        return true;
    int before = derived_tensor(graph, table->name, "pad", padded, err);
    int after = before < 0 ? -1 : derived_tensor(graph, table->name, "padded", padded, err);
    if (after < 0)
        return false;
    struct node pad = {NODE_STRIDED_SLICE,
                       graph->tensors[before].name,
                       "Pad",
                       1,
                       1,
                       {table->inputs[0]},
                       {before},
                       .axes = {{0, 1}, {-w->top, 1}, {-w->left, 1}}};
    table->inputs[0] = before;
    table->outputs[0] = convolution->inputs[0] = after;
    w->top = w->left = w->bottom = w->right = 0;
    return graph_insert_node(graph, at, &pad, err);
}
