/*
 * Quantised models. Weights become real numbers. Between a QuantizeLinear and what reads its
 * integers an activation stays real too, and its stored range is passed on as a hint.
 */
#include "client/import/onnx/onnx.h"

static const struct value *along_axis(struct builder *b, const struct value *numbers,
                                      struct dims dims, int64_t given_axis)
{
    int axis;
    if (!numbers || dims_count(numbers->dims) == 1)
        return emit_reshape(b, numbers, (struct dims){0});
    return dims_axis(dims.rank, given_axis, &axis, b->err)
               ? emit_reshape(b, numbers,
                              (struct dims){dims.rank - axis, {dims.at[axis], 1, 1, 1, 1, 1, 1, 1}})
               : NULL;
}

/* Shapes the scale and any zero point to broadcast against the values. */
static bool shape_parameters(struct builder *b, struct quantised *q, struct dims dims, int64_t axis)
{
    if (!q->scale || !q->scale->numbers || (q->zero && !q->zero->numbers))
        return fail(b->err, ERR_UNSUPPORTED,
                    "its scales and zero points must be constants; import the float model");
    return (q->scale = along_axis(b, constant_cast(b, q->scale, NUMBERS_FLOAT), dims, axis)) &&
           (!q->zero || (q->zero = along_axis(b, q->zero, dims, axis)));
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

const struct value *onnx_to_integers(struct builder *b, struct quantised q, int64_t axis,
                                     struct number_type type)
{
    if (!q.real || !shape_parameters(b, &q, q.real->dims, axis))
        return NULL;
    if (!number_is_integer(type))
        return emit_unsupported(b, ONLY(q.real), q.real->dims,
                                "only integers are read as quantised");
    const struct value *x = emit_cast(b, q.real, NUMBERS_FLOAT);
    if (x && !x->numbers && q.scale->dims.rank == 0) {
        float scale = q.scale->numbers[0];
        float zero = q.zero && q.zero->dims.rank == 0 ? q.zero->numbers[0] : 0;
        q.real = emit_stored_range(b, q.real, (number_least(type) - zero) * scale,
                                   (number_greatest(type) - zero) * scale);
    }
    /* These steps fall away unless something reads the integers as they are. */
    x = emit_host_pair(b, TAIL_ROUND, emit_host_pair(b, TAIL_DIV, x, q.scale), NULL);
    x = q.zero ? emit_host_pair(b, TAIL_ADD, x, q.zero) : x;
    x = emit_host_pair(b, TAIL_MAX, x, emit_scalar(b, number_least(type)));
    x = emit_host_pair(b, TAIL_MIN, x, emit_scalar(b, number_greatest(type)));
    return x && x->numbers ? constant_cast(b, x, type) : standing_for(b, x, type, q);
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

const struct value *onnx_to_reals(struct builder *b, const struct value *x,
                                  const struct value *scale, const struct value *zero, int64_t axis)
{
    struct quantised q = {NULL, scale, zero};
    if (!x || !shape_parameters(b, &q, x->dims, axis))
        return NULL;
    const struct quantised *made = x->quantised;
    if (made && dims_equal(made->real->dims, x->dims) && same_numbers(made->scale, q.scale) &&
        same_numbers(made->zero, q.zero))
        return made->real;
    return emit_dequantised(b, x, q.scale, q.zero);
}

bool onnx_moves_integers(const struct onnx_node *node)
{
    const struct quantised *made = node->x ? node->x->quantised : NULL;
    bool has_pad_value = node->inputs.count > 2 && node->inputs.items[2];
    return made && made->scale->dims.rank == 0 && dims_equal(made->real->dims, node->x->dims) &&
           (onnx_is_listed("MaxPool Reshape Transpose Flatten Squeeze Unsqueeze Slice Split Gather "
                           "Resize Identity DepthToSpace SpaceToDepth",
                           node->b->type) ||
            (has_pad_value && onnx_is_listed("Pad", node->b->type)));
}

/* Builds the operator on `x`, and gives its results. `results` has room for each output. */
static bool build_on(struct onnx_node *node, const struct value *x, const struct value **results)
{
    node->x = node->inputs.items[0] = x;
    const struct value *made = node->op->build(node);
    results[0] = made;
    for (size_t i = 0; made == &onnx_outputs_bound && i < node->proto->n_output; i++)
        results[i] = names_get(&node->b->values, node->proto->output[i]);
    return made != NULL;
}

const struct value *onnx_build_with_reals(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *integers = node->x;
    struct quantised q = *integers->quantised;
    size_t count = node->proto->n_output;
    const struct value **moved = SCRATCH(b, const struct value *, 2 * count);
    if (!moved || !build_on(node, integers, moved))
        return NULL;
    if (onnx_is_listed("Pad", b->type) &&
        !(node->inputs.items[2] = emit_dequantised(b, node->inputs.items[2], q.scale, q.zero)))
        return NULL;
    const struct value **reals = moved + count;
    if (!build_on(node, q.real, reals))
        return NULL;
    for (size_t i = 0; i < count && moved[i]; i++) {
        q.real = reals[i];
        if (!(moved[i] = standing_for(b, moved[i], integers->type, q)) ||
            !builder_bind(b, node->proto->output[i], moved[i]))
            return NULL;
    }
    return count > 1 && moved[1] ? &onnx_outputs_bound : moved[0];
}

static bool check_form(struct onnx_node *node)
{
    return (onnx_int(node, "block_size", 0) == 0 && onnx_int(node, "precision", 1) <= 1) ||
           fail(node->b->err, ERR_UNSUPPORTED,
                "quantising in blocks, or at a low precision, is not read; import the float model");
}

static const struct value *quantise(struct onnx_node *node)
{
    struct quantised q = {node->x, onnx_input(node, 1), onnx_input(node, 2)};
    int64_t code = onnx_int(node, "output_dtype", 0);
    struct number_type type = q.zero ? q.zero->type : code ? onnx_number_type(code) : NUMBERS_UINT8;
    return check_form(node) ? onnx_to_integers(node->b, q, onnx_int(node, "axis", 1), type) : NULL;
}

static const struct value *dequantise(struct onnx_node *node)
{
    if (!check_form(node))
        return NULL;
    return emit_identity(node->b, onnx_to_reals(node->b, node->x, onnx_input(node, 1),
                                                onnx_input(node, 2), onnx_int(node, "axis", 1)));
}

/* Its integers stand for the real values with a scale of 1, for a ConvInteger or MatMulInteger. */
static const struct value *quantise_dynamically(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct quantised q = {node->x, emit_scalar(b, 1), emit_scalar(b, 0)};
    const struct value *integers = emit_unsupported(
        b, ONLY(node->x), node->x->dims, "only ConvInteger and MatMulInteger can follow it");
    if (node->proto->n_output != 3)
        return invalid(b, "it has %zu outputs, not 3", node->proto->n_output);
    const struct value *made[] = {standing_for(b, integers, NUMBERS_UINT8, q), q.scale, q.zero};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        if (!builder_bind(b, node->proto->output[i], made[i]))
            return NULL;
    return &onnx_outputs_bound;
}

const struct onnx_operator onnx_quantised[] = {
    {"DequantizeLinear", dequantise, NODE_IDENTITY, 2, 1, "output_dtype"},
    {"DynamicQuantizeLinear", quantise_dynamically, NODE_IDENTITY, 1, 1},
    {"QuantizeLinear", quantise, NODE_IDENTITY, 2, 1, "saturate"},
    {0},
};
