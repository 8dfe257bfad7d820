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

bool identity_affine(struct graph *graph, int channels, struct node *node, struct error *err)
{
    *node = (struct node){
        .type = NODE_AFFINE, .source_type = "Scale", .input_count = 1, .output_count = 1};
    return graph_new_floats(graph, (uint64_t)channels, 1, &node->weights, err) &&
           graph_new_floats(graph, (uint64_t)channels, 0, &node->biases, err);
}

int derived_tensor(struct graph *graph, const char *name, const char *suffix, struct shape shape,
                   struct error *err)
{
    const char *joined = pool_printf(&graph->pool, err, "%s/%s", name, suffix);
    return joined ? graph_add_tensor(graph, joined, shape, err) : -1;
}

struct node *add_follower(struct graph *graph, int at, struct shape shape, struct node follower,
                          const char *suffix, struct error *err)
{
    struct node *node = &graph->nodes[at];
    follower.name = pool_printf(&graph->pool, err, "%s/%s", node->name, suffix);
    int between = follower.name ? derived_tensor(graph, follower.name, "input", shape, err) : -1;
    if (between < 0)
        return NULL;
    follower.input_count = follower.output_count = 1;
    follower.inputs[0] = between;
    follower.outputs[0] = node->outputs[0];
    node->outputs[0] = between;
    return graph_insert_node(graph, at + 1, &follower, err);
}

struct node *sole_inner_product(struct graph *graph, int tensor)
{
    int reader = graph_sole_reader(graph, tensor);
    if (reader >= 0 && graph->nodes[reader].type == NODE_FLATTEN)
        reader = graph_sole_reader(graph, graph->nodes[reader].outputs[0]);
    bool found = reader >= 0 && graph->nodes[reader].type == NODE_INNER_PRODUCT;
    return found ? &graph->nodes[reader] : NULL;
}
