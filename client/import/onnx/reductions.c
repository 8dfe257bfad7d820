/* ONNX operators that combine the elements along axes. */
#include "client/import/onnx/onnx.h"

#include <string.h>

/* Sets the axes, of which there may be none, and the result's dims. */
static bool read_axes(struct onnx_node *node, unsigned *axes, struct dims *dims)
{
    struct dims in = node->x->dims;
    bool keep = onnx_int(node, "keepdims", 1), none = onnx_int(node, "noop_with_empty_axes", 0);
    if (!onnx_axes(node, in.rank, axes))
        return false;
    if (!*axes && !none)
        *axes = (1U << in.rank) - 1;
    *dims = (struct dims){0};
    for (int i = 0; i < in.rank; i++)
        if (keep || !(*axes >> i & 1))
            dims->at[dims->rank++] = *axes >> i & 1 ? 1 : in.at[i];
    return true;
}

static const struct value *reduce(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *x = node->x;
    const char *kind = b->type + strlen("Reduce");
    unsigned axes;
    struct dims dims;
    if (!read_axes(node, &axes, &dims))
        return NULL;
    if (strcmp(kind, "Mean") == 0 || strcmp(kind, "Max") == 0)
        return emit_pooled(b, kind[1] == 'a' ? POOLING_MAX : POOLING_AVERAGE, x, axes, dims);
    if (strcmp(kind, "L1") == 0)
        x = emit_on_host(b, TAIL_ABS, ONLY(x));
    if (onnx_is_listed("L2 SumSquare", kind))
        x = emit_host_pair(b, TAIL_MUL, x, x);
    x = emit_reduction(b, node->op->tail_op, x, axes, dims);
    return strcmp(kind, "L2") == 0 ? emit_on_host(b, TAIL_SQRT, ONLY(x)) : x;
}

static const struct value *softmax(struct onnx_node *node)
{
    struct builder *b = node->b;
    int rank = node->x->dims.rank, axis;
    if (!dims_axis(rank, onnx_int(node, "axis", node->opset < 13 ? MIN(rank - 1, 1) : -1), &axis,
                   b->err))
        return NULL;
    int end = node->opset < 13 ? rank : axis + 1;
    return strcmp(node->op->name, "Softmax") == 0 ? emit_softmax(b, node->x, axis, end)
                                                  : emit_log_softmax(b, node->x, axis, end);
}

static const struct value *argmax(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *x = node->x;
    int axis;
    if (!dims_axis(x->dims.rank, onnx_int(node, "axis", 0), &axis, b->err))
        return NULL;
    if (strcmp(b->type, "ArgMin") == 0)
        x = emit_binary(b, TAIL_MUL, emit_cast(b, x, NUMBERS_FLOAT), emit_scalar(b, -1));
    return emit_argmax(b, x, axis, onnx_int(node, "keepdims", 1),
                       onnx_int(node, "select_last_index", 0));
}

static const struct value *normalise(struct onnx_node *node)
{
    int64_t power = onnx_int(node, "p", 2);
    int axis;
    if (!dims_axis(node->x->dims.rank, onnx_int(node, "axis", -1), &axis, node->b->err))
        return NULL;
    if (power != 2)
        return emit_unsupported(node->b, node->inputs, node->x->dims, "only p = 2 is read");
    return emit_unit_length(node->b, node->x, axis);
}

#define REDUCE(name, op)                                  \
    {                                                     \
        name, reduce, NODE_POOLING, 1, 1, .tail_op = (op) \
    }

const struct onnx_operator onnx_reductions[] = {
    {"ArgMax", argmax, NODE_ARGMAX, 1, 1},
    {"ArgMin", argmax, NODE_ARGMAX, 1, 1},
    {"LogSoftmax", softmax, NODE_SOFTMAX, 1, 1},
    {"LpNormalization", normalise, NODE_NORMALIZE, 1, 1},
    REDUCE("ReduceL1", TAIL_REDUCE_SUM),
    REDUCE("ReduceL2", TAIL_REDUCE_SUM),
    REDUCE("ReduceMax", TAIL_REDUCE_MAX),
    REDUCE("ReduceMean", TAIL_REDUCE_SUM),
    REDUCE("ReduceMin", TAIL_REDUCE_MIN),
    REDUCE("ReduceProd", TAIL_REDUCE_PRODUCT),
    REDUCE("ReduceSum", TAIL_REDUCE_SUM),
    REDUCE("ReduceSumSquare", TAIL_REDUCE_SUM),
    {"Softmax", softmax, NODE_SOFTMAX, 1, 1},
    {0},
};
