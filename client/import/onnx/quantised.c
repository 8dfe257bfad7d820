/*
 * Models in QDQ form. Weights become real numbers. Between a QuantizeLinear and its
 * DequantizeLinear an activation stays real too, and its stored range is passed on as a hint.
 */
#include "client/import/onnx/onnx.h"

struct parameters {
    const struct value *scale, *zero; /* shaped to broadcast; `zero` may be NULL */
};

static bool read_parameters(struct onnx_node *node, struct parameters *p)
{
    struct builder *b = node->b;
    *p = (struct parameters){node->inputs.items[1], onnx_input(node, 2)};
    int64_t given_axis = onnx_int(node, "axis", 1), count = dims_count(p->scale->dims);
    struct dims dims = {0};
    if (onnx_int(node, "block_size", 0) || onnx_int(node, "precision", 1) > 1)
        return fail(
            b->err, ERR_UNSUPPORTED,
            "quantising in blocks, or at a low precision, is not read; import the float model");
    if (count != 1) {
        int axis;
        if (!dims_axis(node->x->dims.rank, given_axis, &axis, b->err))
            return false;
        dims =
            (struct dims){node->x->dims.rank - axis, {node->x->dims.at[axis], 1, 1, 1, 1, 1, 1, 1}};
    }
    return (p->scale = emit_reshape(b, constant_cast(b, p->scale, NUMBERS_FLOAT), dims)) &&
           (!p->zero || (p->zero = emit_reshape(b, p->zero, dims)));
}

static const struct value *standing_for(struct builder *b, const struct value *x,
                                        struct number_type type, struct quantised quantised)
{
    struct value *integers = x && quantised.real ? value_copy(b, x) : NULL;
    if (!integers)
        return NULL;
    integers->type = type;
    integers->quantised = pool_copy(&b->scratch, &quantised, sizeof quantised, b->err);
    return integers->quantised ? integers : NULL;
}

bool onnx_moves_integers(const struct onnx_node *node)
{
    const struct quantised *made = node->x ? node->x->quantised : NULL;
    return made && made->scale->dims.rank == 0 && dims_equal(made->real->dims, node->x->dims) &&
           onnx_is_listed("MaxPool Reshape Transpose Flatten Squeeze Unsqueeze Slice",
                          node->b->type);
}

const struct value *onnx_build_with_reals(struct onnx_node *node)
{
    const struct value *integers = node->x;
    struct quantised moved = *integers->quantised;
    node->x = node->inputs.items[0] = moved.real;
    if (!(moved.real = node->op->build(node)))
        return NULL;
    node->x = node->inputs.items[0] = integers;
    return standing_for(node->b, node->op->build(node), integers->type, moved);
}

static const struct value *quantise(struct onnx_node *node)
{
    enum { UINT8 = 2 };
    struct builder *b = node->b;
    struct parameters p;
    int64_t code = onnx_int(node, "output_dtype", 0);
    if (!read_parameters(node, &p))
        return NULL;
    struct number_type type = p.zero ? p.zero->type : onnx_number_type(code ? code : UINT8);
    if (!number_is_integer(type))
        return emit_unsupported(b, node->inputs, node->x->dims,
                                "only integers are read as quantised");
    /* These steps fall away unless something other than a DequantizeLinear reads the integers. */
    const struct value *x = emit_cast(b, node->x, NUMBERS_FLOAT);
    x = emit_host_pair(b, TAIL_ROUND, emit_host_pair(b, TAIL_DIV, x, p.scale), NULL);
    x = p.zero ? emit_host_pair(b, TAIL_ADD, x, p.zero) : x;
    x = emit_host_pair(b, TAIL_MAX, x, emit_scalar(b, number_least(type)));
    x = emit_host_pair(b, TAIL_MIN, x, emit_scalar(b, number_greatest(type)));
    if (!x || x->numbers)
        return x ? constant_cast(b, x, type) : NULL;
    return standing_for(b, x, type, (struct quantised){node->x, p.scale, p.zero});
}

static bool same_numbers(const struct value *a, const struct value *b)
{
    if (a && b && !dims_equal(a->dims, b->dims))
        return false;
    for (int64_t i = 0; (a || b) && i < dims_count((a ? a : b)->dims); i++)
        if ((a ? a->numbers[i] : 0) != (b ? b->numbers[i] : 0))
            return false;
    return true;
}

static const struct value *dequantise(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *x = node->x;
    struct parameters p;
    if (!read_parameters(node, &p))
        return NULL;
    const struct quantised *made = x->quantised;
    if (!made || !dims_equal(made->real->dims, x->dims) || !same_numbers(made->scale, p.scale) ||
        !same_numbers(made->zero, p.zero))
        return emit_dequantised(b, x, p.scale, p.zero);
    if (p.scale->dims.rank > 0)
        return emit_identity(b, made->real);
    float scale = p.scale->numbers[0], zero = p.zero ? p.zero->numbers[0] : 0;
    return emit_stored_range(b, made->real, (number_least(x->type) - zero) * scale,
                             (number_greatest(x->type) - zero) * scale);
}

const struct onnx_operator onnx_quantised[] = {
    {"DequantizeLinear", dequantise, NODE_IDENTITY, 2, 1, "output_dtype"},
    {"QuantizeLinear", quantise, NODE_IDENTITY, 2, 1, "saturate"},
    {0},
};
