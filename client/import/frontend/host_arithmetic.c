/* The tail's arithmetic, with operands broadcast and reshaped to suit it. */
#include "client/import/frontend/operators.h"

static bool is_uniform_along(const struct value *constant, int axis)
{
    int64_t inner = dims_span(constant->dims, axis + 1, constant->dims.rank);
    int64_t block = inner * constant->dims.at[axis];
    for (int64_t i = 0, count = dims_count(constant->dims); i < count; i++)
        if (i % block >= inner && constant->numbers[i] != constant->numbers[i - inner])
            return false;
    return true;
}

const struct value *constant_shrink(struct builder *b, const struct value *constant,
                                    struct dims other)
{
    if (!constant || !constant->numbers)
        return constant;
    struct walk walk = walk_broadcast(constant->dims, constant->dims);
    for (int back = 1; back <= MIN(walk.dims.rank, other.rank); back++) {
        int axis = walk.dims.rank - back;
        if (walk.dims.at[axis] > 1 && walk.dims.at[axis] == other.at[other.rank - back] &&
            is_uniform_along(constant, axis))
            walk.dims.at[axis] = 1;
    }
    return dims_equal(walk.dims, constant->dims) ? constant : emit_walk(b, constant, &walk);
}

const struct value *emit_on_host(struct builder *b, enum tail_op op, struct value_list operands)
{
    struct dims dims = {0}, computed = {0};
    const struct value *items[3];
    for (int i = 0; i < operands.count; i++) {
        const struct value *x = operands.items[i];
        if (!x || !dims_broadcast(dims, x->dims, &dims, b->err))
            return NULL;
        computed = x->numbers ? computed : x->dims;
    }
    for (int i = 0; i < operands.count; i++)
        items[i] = constant_shrink(b, operands.items[i], computed);
    return emit_operation(b, (struct tail_operation){op, dims},
                          (struct value_list){items, operands.count}, dims,
                          reason_of("no 8-bit layer does this with operands of these shapes"));
}

const struct value *emit_host_pair(struct builder *b, enum tail_op op, const struct value *x,
                                   const struct value *y)
{
    const struct value *both[] = {x, y};
    return emit_on_host(b, op, (struct value_list){both, tail_op_operands(op) == 1 ? 1 : 2});
}

const struct value *emit_reduction(struct builder *b, enum tail_op op, const struct value *x,
                                   unsigned axes, struct dims dims)
{
    if (!x || !axes)
        return emit_reshape(b, x, dims);
    struct dims left = x->dims;
    while (x && axes) {
        int first = __builtin_ctz(axes), end = first;
        for (; axes >> end & 1; end++)
            axes &= ~(1U << end);
        struct dims around = {3,
                              {dims_span(left, 0, first), dims_span(left, first, end),
                               dims_span(left, end, left.rank)}};
        for (int i = first; i < end; i++)
            left.at[i] = 1;
        x = value_as(b, x, around);
        around.at[1] = 1;
        x = emit_operation(b, (struct tail_operation){op, around, {1}}, ONLY(x), axes ? left : dims,
                           reason_of("no 8-bit layer reduces in this way"));
    }
    return x;
}

/* Gives an operand the product's batch, unless it has none, and makes it a stack of matrices. */
static const struct value *as_matrices(struct builder *b, const struct value *x, struct dims dims,
                                       struct dims batch)
{
    int64_t rows = dims.at[dims.rank - 2], columns = dims.at[dims.rank - 1];
    int64_t count = dims_span(dims, 0, dims.rank - 2);
    if (count != 1 && count != dims_count(batch)) {
        count = dims_count(batch);
        batch.at[batch.rank++] = rows;
        batch.at[batch.rank++] = columns;
        struct walk walk = walk_broadcast(dims, batch);
        x = emit_walk(b, x, &walk);
    }
    return value_as(b, x, (struct dims){3, {count, rows, columns}});
}

const struct value *emit_matmul(struct builder *b, const struct value *left,
                                const struct value *right)
{
    if (!left || !right)
        return NULL;
    struct dims l = left->dims.rank == 1 ? (struct dims){2, {1, left->dims.at[0]}} : left->dims;
    struct dims r = right->dims.rank == 1 ? (struct dims){2, {right->dims.at[0], 1}} : right->dims;
    if (l.rank < 2 || r.rank < 2 || l.at[l.rank - 1] != r.at[r.rank - 2])
        return invalid(b, "%s and %s cannot be multiplied as matrices", dims_text(left->dims).text,
                       dims_text(right->dims).text);
    struct dims l_batch = l, r_batch = r, batch;
    l_batch.rank -= 2;
    r_batch.rank -= 2;
    if (!dims_broadcast(l_batch, r_batch, &batch, b->err))
        return NULL;
    int64_t rows = l.at[l.rank - 2], columns = r.at[r.rank - 1];
    struct dims dims = batch;
    if (left->dims.rank > 1)
        dims.at[dims.rank++] = rows;
    if (right->dims.rank > 1)
        dims.at[dims.rank++] = columns;
    const struct value *operands[2];
    operands[0] = as_matrices(b, left, l, batch);
    operands[1] = as_matrices(b, right, r, batch);
    return emit_operation(
        b, (struct tail_operation){TAIL_MATMUL, {3, {dims_count(batch), rows, columns}}},
        (struct value_list){operands, 2}, dims,
        reason_of(left->numbers || right->numbers
                      ? "an 8-bit InnerProduct multiplies its whole input by constant weights, not "
                        "rows of it"
                      : "no 8-bit layer multiplies two computed matrices"));
}
