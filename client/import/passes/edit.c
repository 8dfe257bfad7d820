/* Small steps that the passes share. */
#include "client/import/passes/passes.h"

struct weight_layout weight_layout(const struct graph *graph, const struct node *node)
{
    size_t in = (size_t)node_input_shape(graph, node, 0).c;
    size_t out = node->biases.count;
    size_t groups = node->type == NODE_AFFINE ? out : (size_t)MAX(node->groups, 1);
    size_t inputs = in / groups;
    return (struct weight_layout){out, inputs, node->weights.count / out / inputs, out / groups};
}

bool pass_identity_affine(struct graph *graph, int channels, struct node *node, struct error *err)
{
    *node = (struct node){
        .type = NODE_AFFINE, .source_type = "Scale", .input_count = 1, .output_count = 1};
    return graph_new_floats(graph, (uint64_t)channels, 1, &node->weights, err) &&
           graph_new_floats(graph, (uint64_t)channels, 0, &node->biases, err);
}

int pass_add_tensor(struct graph *graph, const char *name, const char *suffix, struct shape shape,
                    struct error *err)
{
    const char *joined = pool_printf(&graph->pool, err, "%s/%s", name, suffix);
    return joined ? graph_add_tensor(graph, joined, shape, err) : -1;
}

struct node *pass_add_follower(struct graph *graph, int at, struct shape shape,
                               struct node follower, const char *suffix, struct error *err)
{
    struct node *node = &graph->nodes[at];
    follower.name = pool_printf(&graph->pool, err, "%s/%s", node->name, suffix);
    int between = follower.name ? pass_add_tensor(graph, follower.name, "input", shape, err) : -1;
    if (between < 0)
        return NULL;
    follower.input_count = follower.output_count = 1;
    follower.inputs[0] = between;
    follower.outputs[0] = node->outputs[0];
    node->outputs[0] = between;
    return graph_insert_node(graph, at + 1, &follower, err);
}

int pass_reader_past_flatten(const struct graph *graph, int tensor)
{
    int reader = graph_sole_reader(graph, tensor);
    if (reader >= 0 && graph->nodes[reader].type == NODE_FLATTEN)
        reader = graph_sole_reader(graph, graph->nodes[reader].outputs[0]);
    return reader;
}

struct node *pass_sole_inner_product(struct graph *graph, int tensor)
{
    int reader = pass_reader_past_flatten(graph, tensor);
    bool found = reader >= 0 && graph->nodes[reader].type == NODE_INNER_PRODUCT;
    return found ? &graph->nodes[reader] : NULL;
}

bool pass_reads_padding(const struct graph *graph, const struct node *node)
{
    const struct node_window *w = &node->window;
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    return w->top > 0 || w->left > 0 ||
           (int64_t)(out.h - 1) * w->sh + (int64_t)(w->kh - 1) * w->dh - w->top >= in.h ||
           (int64_t)(out.w - 1) * w->sw + (int64_t)(w->kw - 1) * w->dw - w->left >= in.w;
}
