/* Constants of any type, and arithmetic on them. */
#include "client/import/frontend/operators.h"

#include <tgmath.h>

#include "engine/tail/tail.h"

struct value *emit_typed(struct builder *b, struct dims dims, struct number_type type)
{
    struct value constant = {dims, .type = type, .tensor = -1, .origin = -1};
    if (!dims_check(dims, b->err) || !(constant.numbers = SCRATCH(b, float, dims_count(dims))) ||
        (number_is_wide(type) && !(constant.exact = SCRATCH(b, long double, dims_count(dims)))))
        return NULL;
    return value_copy(b, &constant);
}

void constant_set(struct value *constant, int64_t index, long double number)
{
    constant->numbers[index] = (float)number;
    if (constant->exact)
        constant->exact[index] = number;
}

struct value *emit_constant(struct builder *b, struct dims dims, float **numbers)
{
    struct value *constant = emit_typed(b, dims, NUMBERS_FLOAT);
    *numbers = constant ? constant->numbers : NULL;
    return constant;
}

struct value *emit_scalar(struct builder *b, float number)
{
    struct value *constant = emit_typed(b, (struct dims){0}, NUMBERS_FLOAT);
    if (constant)
        constant_set(constant, 0, number);
    return constant;
}

struct value *emit_stored(struct builder *b, struct dims dims, struct number_type type,
                          const uint8_t *bytes)
{
    struct value *constant = emit_typed(b, dims, type);
    for (int64_t i = 0, count = constant ? dims_count(dims) : 0; i < count; i++)
        constant_set(constant, i, number_from_bytes(type, bytes, (size_t)i));
    return constant;
}

struct value *emit_integers(struct builder *b, struct dims dims, const int64_t *integers)
{
    struct value *constant = emit_typed(b, dims, NUMBERS_INT64);
    for (int64_t i = 0; constant && i < dims_count(dims); i++)
        constant_set(constant, i, (long double)integers[i]);
    return constant;
}

int64_t constant_whole(const struct value *constant, int64_t index)
{
    long double number = constant_number(constant, index);
    return isnan(number) ? 0 : (int64_t)CLAMP(number, -INT32_MAX, INT32_MAX);
}

const struct value *constant_cast(struct builder *b, const struct value *x, struct number_type type)
{
    struct value *result = emit_typed(b, x->dims, type);
    for (int64_t i = 0, count = result ? dims_count(x->dims) : 0; i < count; i++)
        constant_set(result, i, number_as(type, constant_number(x, i)));
    return result;
}

/* The tail's formulas, in a type that holds every 64-bit integer on a PC. */
static long double apply(enum tail_op op, long double a, long double b, long double c)
{
#define EXP exp
#define INVERSE(x) (1 / (x))
#define APPLY(constant, name, operands, formula) \
    case constant:                               \
        return (formula);
    switch (op) {
        TAIL_ELEMENTWISE(APPLY)
    default:
        return 0;
    }
}

static bool fold_elements(struct builder *b, const struct tail_operation *operation,
                          struct value_list operands, struct value *result)
{
    const int32_t *indexes[3];
    for (int i = 0; i < operands.count; i++) {
        struct walk walk = walk_broadcast(operands.items[i]->dims, operation->dims);
        if (!(indexes[i] = walk_indexes(&b->scratch, &walk, b->err)))
            return false;
    }
    for (int64_t at = 0, count = dims_count(operation->dims); at < count; at++) {
        long double n[3] = {0};
        for (int i = 0; i < operands.count; i++)
            n[i] = constant_number(operands.items[i], indexes[i][at]);
        if (operation->op == TAIL_DIV && number_is_integer(result->type))
            n[0] -=
                fmod(n[0], n[1]); /* so that the quotient is not rounded up to the next integer */
        constant_set(result, at, number_as(result->type, apply(operation->op, n[0], n[1], n[2])));
    }
    return true;
}

static void fold_along_axis(const struct tail_operation *operation, const struct value *x,
                            struct value *result)
{
    int axis = (int)operation->arguments[0];
    int64_t length = x->dims.at[axis], inner = dims_span(x->dims, axis + 1, x->dims.rank);
    enum tail_op op = tail_op_reduces_by(operation->op);
    long double of_none = op == TAIL_MAX ? -INFINITY : op == TAIL_MIN ? INFINITY : op == TAIL_MUL;
    if (length == 0 && isinf(of_none) && number_is_integer(x->type))
        of_none = op == TAIL_MAX ? number_least(x->type) : number_greatest(x->type);
    for (int64_t at = 0, count = dims_count(operation->dims); at < count; at++) {
        long double total = of_none;
        for (int64_t i = 0; i < length; i++)
            total = apply(op, total,
                          constant_number(x, (at / inner * length + i) * inner + at % inner), 0);
        constant_set(result, at, number_as(result->type, total));
    }
}

/* False for integers that a float would round. */
static bool floats_will_do(const struct value *x)
{
    for (int64_t i = 0; x->exact && number_is_integer(x->type) && i < dims_count(x->dims); i++)
        if (fabs(x->exact[i]) > 0x1p24L)
            return false;
    return true;
}

static bool fold_in_float(struct builder *b, const struct tail_operation *operation,
                          struct value_list inputs, struct value *result)
{
    struct tail_operand operands[TAIL_MAX_OPERANDS];
    bool precise = true;
    for (int i = 0; i < inputs.count; i++) {
        operands[i] = (struct tail_operand){inputs.items[i]->dims, inputs.items[i]->numbers};
        precise &= floats_will_do(inputs.items[i]);
    }
    if (!tail_operation_check(operation, operands, inputs.count, b->err))
        return false;
    if (tail_operation_work(operation, operands) > TAIL_MAX_WORK)
        return fail(b->err, ERR_TOO_LARGE,
                    "its constants take too long to compute; simplify the model");
    tail_operation_run(operation, operands, inputs.count, result->numbers);
    for (int64_t i = 0; result->type.format != NUMBER_FLOAT && i < dims_count(result->dims); i++)
        constant_set(result, i, number_as(result->type, result->numbers[i]));
    return (precise && floats_will_do(result)) ||
           fail(b->err, ERR_UNSUPPORTED,
                "it needs integers above 2^24; simplify the model so that it is computed ahead");
}

struct value *constant_fold(struct builder *b, const struct tail_operation *operation,
                            struct value_list operands, struct dims dims, struct number_type type)
{
    struct value *result = emit_typed(b, dims, type);
    if (!result)
        return NULL;
    bool plain_floats = type.format == NUMBER_FLOAT;
    for (int i = 0; i < operands.count; i++)
        plain_floats &= !operands.items[i]->exact && dims_count(operands.items[i]->dims) > 0;
    if (!plain_floats && tail_op_is_elementwise(operation->op))
        return fold_elements(b, operation, operands, result) ? result : NULL;
    if (!plain_floats && tail_op_reduces_by(operation->op) != TAIL_OP_COUNT) {
        fold_along_axis(operation, operands.items[0], result);
        return result;
    }
    return dims_count(dims) == 0 || fold_in_float(b, operation, operands, result) ? result : NULL;
}
