/*
 * Operators on quantised integers, which ONNX Runtime's quantiser writes in its QOperator and
 * dynamic forms. Each is read as the float operator, on the real values of its operands.
 */
#include "client/import/onnx/onnx.h"

#include <string.h>

/* The operand that is input `first`, with its scale and zero point after it. */
static const struct value *operand(struct onnx_node *node, int first, int64_t axis)
{
    if (!onnx_input(node, first))
        return invalid(node->b, "input %d is missing", first + 1);
    return onnx_to_reals(node->b, onnx_input(node, first), onnx_input(node, first + 1),
                         onnx_input(node, first + 2), axis);
}

/* The result, quantised by input `first` and the zero point after it. */
static const struct value *result(struct onnx_node *node, const struct value *real, int first)
{
    struct quantised q = {real, onnx_input(node, first), onnx_input(node, first + 1)};
    if (!real || real->dims.rank == DIMS_UNKNOWN)
        return real;
    return onnx_to_integers(node->b, q, 1, q.zero ? q.zero->type : node->x->type);
}

/* Builds a float operator with the node's attributes and other operands. */
static const struct value *build_as(struct onnx_node *node, const char *name,
                                    struct value_list operands)
{
    struct onnx_node real = *node;
    real.op = onnx_float_operator(name);
    for (int i = 0; i < operands.count; i++) {
        if (!operands.items[i])
            return NULL;
        if (real.op->computed != ALL_INPUTS && i >= real.op->computed &&
            !operands.items[i]->numbers)
            return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS,
                                    "its weights must be constants");
    }
    real.inputs = operands;
    real.x = operands.items[0];
    const struct value *made = real.op->build(&real);
    node->attributes_read = real.attributes_read;
    return made;
}

static const char *float_name(const struct onnx_node *node)
{
    return node->op->name + strlen("QLinear");
}

static const struct value *unary(struct onnx_node *node)
{
    const struct value *x = operand(node, 0, 1);
    if (onnx_int(node, "channels_last", 0))
        return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS, "channels_last is not read");
    int64_t opset = node->opset;
    node->opset = onnx_int(node, "opset", opset); /* of the Softmax that it was made from */
    x = build_as(node, float_name(node), ONLY(x));
    node->opset = opset;
    return result(node, x, 3);
}

static const struct value *binary(struct onnx_node *node)
{
    const struct value *both[2];
    both[0] = operand(node, 0, -2);
    both[1] = both[0] ? operand(node, 3, -1) : NULL;
    return result(node, build_as(node, float_name(node), (struct value_list){both, 2}), 6);
}

static const struct value *concat(struct onnx_node *node)
{
    int count = DIVIDE_UP(node->inputs.count - 2, 3);
    struct value_list parts = {SCRATCH(node->b, const struct value *, count), count};
    for (int i = 0; i < count; i++)
        if (!parts.items || !(parts.items[i] = operand(node, 2 + 3 * i, 1)))
            return NULL;
    return result(node, build_as(node, "Concat", parts), 0);
}

/* Input, weights, and any bias at input `bias`, which is in the product of their scales. */
static const struct value *weighted(struct onnx_node *node, const char *name, int64_t weight_axis,
                                    int bias)
{
    struct builder *b = node->b;
    const struct value *items[3] = {operand(node, 0, 1)}, *integers = onnx_input(node, bias);
    if (!items[0] || !(items[1] = operand(node, 3, weight_axis)))
        return NULL;
    if (integers) {
        const struct value *scale =
            emit_host_pair(b, TAIL_MUL, onnx_input(node, 1), onnx_input(node, 4));
        items[2] = scale ? onnx_to_reals(b, integers, scale, NULL, -1) : NULL;
    }
    return build_as(node, name, (struct value_list){items, integers ? 3 : 2});
}

static const struct value *convolution(struct onnx_node *node)
{
    return result(node, weighted(node, "Conv", 0, 8), 6);
}

static const struct value *gemm(struct onnx_node *node)
{
    if (onnx_real(node, "alpha", 1) != 1)
        return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS, "only an alpha of 1 is read");
    const struct value *real = weighted(node, "Gemm", !onnx_int(node, "transB", 0), 6);
    return onnx_input(node, 7) ? result(node, real, 7) : real;
}

/* ConvInteger and MatMulInteger. The scales follow in operators of their own. */
static const struct value *unscaled(struct onnx_node *node)
{
    struct builder *b = node->b;
    bool convolves = node->op->nominal == NODE_CONVOLUTION;
    const struct value *one = emit_scalar(b, 1), *both[2] = {0};
    if (one && (both[0] = onnx_to_reals(b, node->x, one, onnx_input(node, 2), -2)))
        both[1] =
            onnx_to_reals(b, onnx_input(node, 1), one, onnx_input(node, 3), convolves ? 0 : -1);
    return build_as(node, convolves ? "Conv" : "MatMul", (struct value_list){both, 2});
}

const struct onnx_operator onnx_integer[] = {
    {"ConvInteger", unscaled, NODE_CONVOLUTION, 2, 1},
    {"MatMulInteger", unscaled, NODE_INNER_PRODUCT, 2, 2},
    {"QGemm", gemm, NODE_INNER_PRODUCT, 5, 1},
    {"QLinearAdd", binary, NODE_ELTWISE, 2, ALL_INPUTS},
    {"QLinearAveragePool", unary, NODE_POOLING, 2, 1},
    {"QLinearConcat", concat, NODE_CONCAT, 4, ALL_INPUTS},
    {"QLinearConv", convolution, NODE_CONVOLUTION, 8, 1},
    {"QLinearGlobalAveragePool", unary, NODE_POOLING, 2, 1},
    {"QLinearLeakyRelu", unary, NODE_ACTIVATION, 2, 1},
    {"QLinearMatMul", binary, NODE_INNER_PRODUCT, 8, ALL_INPUTS},
    {"QLinearMul", binary, NODE_ELTWISE, 2, ALL_INPUTS},
    {"QLinearSigmoid", unary, NODE_TABLE, 2, 1},
    {"QLinearSoftmax", unary, NODE_SOFTMAX, 2, 1},
    {0},
};
