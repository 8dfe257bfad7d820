/* Operators that no 8-bit layer has: computed now for constants, and by the float tail otherwise.
 */
#include "client/import/frontend/operators.h"

#include "engine/tail/tail.h"

const struct value *value_as(struct builder *b, const struct value *x, struct dims dims)
{
    struct value *copy = x ? value_copy(b, x) : NULL;
    if (copy)
        copy->dims = dims;
    return copy;
}

bool values_constant(struct value_list values)
{
    for (int i = 0; i < values.count; i++)
        if (values.items[i] && !values.items[i]->numbers)
            return false;
    return true;
}

static struct number_type result_type(enum tail_op op, struct value_list operands)
{
    if ((op >= TAIL_EQUAL && op <= TAIL_XOR) || op == TAIL_NOT)
        return NUMBERS_BOOL;
    return op == TAIL_ARGMAX ? NUMBERS_INT64 : operands.items[op == TAIL_WHERE]->type;
}

/* Leaves `*described` NULL if the tail could not hold the constants. */
static bool describe(struct builder *b, const struct tail_operation *operation,
                     struct value_list operands, const struct host_operation **described)
{
    struct host_operation host = {*operation, operands.count};
    struct pool *pool = &b->graph->pool;
    for (int i = 0; i < operands.count; i++) {
        const struct value *x = operands.items[i];
        size_t count = (size_t)dims_count(x->dims);
        if (x->numbers && count > TAIL_MAX_CONSTANTS)
            return true;
        host.operands[i].dims = x->dims;
        if (x->numbers &&
            !(host.operands[i].values = pool_copy(pool, x->numbers, count * sizeof(float), b->err)))
            return false;
    }
    return tail_operation_check(operation, host.operands, host.count, b->err) &&
           (*described = pool_copy(pool, &host, sizeof host, b->err));
}

struct value *emit_operation(struct builder *b, struct tail_operation operation,
                             struct value_list operands, struct dims dims, const char *reason)
{
    for (int i = 0; i < operands.count; i++)
        if (!operands.items[i])
            return NULL;
    struct number_type type = result_type(operation.op, operands);
    if (!dims_check(operation.dims, b->err))
        return NULL;
    if (values_constant(operands))
        return constant_fold(b, &operation, operands, dims, type);
    struct value *made = emit_unsupported(b, operands, dims, "%s", reason);
    if (!made ||
        !describe(b, &operation, operands, &b->graph->nodes[b->graph->node_count - 1].host))
        return NULL;
    made->type = type;
    return made;
}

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
                           "no 8-bit layer reduces in this way");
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
        "an 8-bit InnerProduct multiplies its whole input by constant weights, not rows of it");
}

const struct value *emit_gather(struct builder *b, const struct value *x, int axis,
                                const struct value *indexes, struct dims dims)
{
    if (!x || !indexes)
        return NULL;
    struct tail_operation operation = {TAIL_GATHER, x->dims, {axis}};
    operation.dims.at[axis] = dims_count(indexes->dims);
    return emit_operation(b, operation,
                          (struct value_list){(const struct value *[]){x, indexes}, 2}, dims,
                          "no 8-bit layer picks elements in this way");
}
