/* Operators that no 8-bit layer has: computed now for constants, else by the float tail. */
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
                             struct value_list operands, struct dims dims, struct reason reason)
{
    for (int i = 0; i < operands.count; i++)
        if (!operands.items[i])
            return NULL;
    struct number_type type = result_type(operation.op, operands);
    if (!dims_check(operation.dims, b->err))
        return NULL;
    if (values_constant(operands))
        return constant_fold(b, &operation, operands, dims, type);
    struct value *made = emit_refused(b, operands, dims, reason);
    if (!made ||
        !describe(b, &operation, operands, &b->graph->nodes[b->graph->node_count - 1].host))
        return NULL;
    made->type = type;
    return made;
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
                          reason_of("no 8-bit layer picks elements in this way"));
}
