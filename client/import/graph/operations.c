/* What the float runner and the tail both take from a node. */
#include "client/import/graph/graph.h"

enum tail_op graph_eltwise_operator(enum eltwise_op op)
{
    return op == ELTWISE_SUM ? TAIL_ADD : op == ELTWISE_MAX ? TAIL_MAX : TAIL_MUL;
}

struct tail_operation graph_view_operation(const struct walk *walk)
{
    struct tail_operation operation = {TAIL_VIEW, walk->dims, {(double)walk->start}};
    for (int i = 0; i < walk->dims.rank; i++)
        operation.arguments[1 + i] = walk->dims.at[i] > 1 ? (double)walk->strides[i] : 0;
    return operation;
}

struct tail_operation node_bilinear_operation(const struct node *node, struct dims dims)
{
    struct axis_map y = node->axes[AXIS_Y], x = node->axes[AXIS_X];
    return (struct tail_operation){TAIL_RESIZE,
                                   dims,
                                   {(double)y.step / y.divisor, (double)y.start / y.divisor,
                                    (double)x.step / x.divisor, (double)x.start / x.divisor}};
}

int64_t graph_nearest_position(struct axis_map map, int64_t output, int64_t size)
{
    int64_t position = (map.start + output * map.step) / map.divisor;
    return CLAMP(position, 0, size - 1);
}

void node_as_operation(const struct graph *graph, const struct node *node,
                       struct host_operation *host)
{
    struct shape shape = node_input_shape(graph, node, 0);
    struct dims dims = {3, {shape.c, shape.h, shape.w}};
    *host = node->host ? *node->host : (struct host_operation){{TAIL_SOFTMAX, dims}, 1, {{dims}}};
    if (node->type == NODE_ARGMAX)
        host->operation =
            (struct tail_operation){TAIL_ARGMAX, {3, {1, shape.h, shape.w}}, {0, node->last_wins}};
}

float node_function(const struct node *node, int channel, float x)
{
    float y;
    formula_run(node->formula, (size_t)channel, &x, &y, 1);
    return y;
}
