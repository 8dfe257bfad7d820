/*
 * Operators over N-dimensional float tensors. The tail runs them on every frame, and the importer
 * runs the same code on a source's constants.
 */
#pragma once

#include "engine/tail/dims.h"

/*
 * X(constant, name, operands, the result for operands a, b and c), broadcast as in NumPy. The
 * formulas suit any real type, given <tgmath.h> and definitions of EXP, and of INVERSE for
 * numbers from 1 on.
 */
#define TAIL_ELEMENTWISE(X)                                           \
    X(TAIL_ADD, "add", 2, a + b)                                      \
    X(TAIL_SUB, "sub", 2, a - b)                                      \
    X(TAIL_MUL, "mul", 2, (a) * (b))                                  \
    X(TAIL_DIV, "div", 2, a / b)                                      \
    X(TAIL_MOD, "mod", 2, fmod(a, b) + (fmod(a, b) * b < 0 ? b : 0))  \
    X(TAIL_FMOD, "fmod", 2, fmod(a, b))                               \
    X(TAIL_POW, "pow", 2, pow(a, b))                                  \
    X(TAIL_MAX, "max", 2, MAX(a, b))                                  \
    X(TAIL_MIN, "min", 2, MIN(a, b))                                  \
    X(TAIL_PRELU, "prelu", 2, a < 0 ? (a) * (b) : a)                  \
    X(TAIL_ELU, "elu", 2, a < 0 ? b * expm1(a) : a)                   \
    X(TAIL_EQUAL, "equal", 2, a == b)                                 \
    X(TAIL_LESS, "less", 2, a < b)                                    \
    X(TAIL_LESS_EQUAL, "less_equal", 2, a <= b)                       \
    X(TAIL_GREATER, "greater", 2, a > b)                              \
    X(TAIL_GREATER_EQUAL, "greater_equal", 2, a >= b)                 \
    X(TAIL_AND, "and", 2, a != 0 && b != 0)                           \
    X(TAIL_OR, "or", 2, a != 0 || b != 0)                             \
    X(TAIL_XOR, "xor", 2, (a != 0) != (b != 0))                       \
    X(TAIL_WHERE, "where", 3, a != 0 ? b : c)                         \
    X(TAIL_NOT, "not", 1, a == 0)                                     \
    X(TAIL_NEG, "neg", 1, -a)                                         \
    X(TAIL_ABS, "abs", 1, fabs(a))                                    \
    X(TAIL_SIGN, "sign", 1, (a > 0) - (a < 0))                        \
    X(TAIL_FLOOR, "floor", 1, floor(a))                               \
    X(TAIL_CEIL, "ceil", 1, ceil(a))                                  \
    X(TAIL_ROUND, "round", 1, nearbyint(a))                           \
    X(TAIL_TRUNCATE, "truncate", 1, trunc(a))                         \
    X(TAIL_RECIPROCAL, "reciprocal", 1, 1 / a)                        \
    X(TAIL_SQRT, "sqrt", 1, sqrt(a))                                  \
    X(TAIL_EXP, "exp", 1, EXP(a))                                     \
    X(TAIL_LOG, "log", 1, log(a))                                     \
    X(TAIL_SIGMOID, "sigmoid", 1, INVERSE(1 + EXP(-a)))               \
    X(TAIL_SOFTPLUS, "softplus", 1, MAX(a, 0) + log1p(EXP(-fabs(a)))) \
    X(TAIL_TANH, "tanh", 1, tanh(a))                                  \
    X(TAIL_ERF, "erf", 1, erf(a))                                     \
    X(TAIL_SIN, "sin", 1, sin(a))                                     \
    X(TAIL_COS, "cos", 1, cos(a))

/* X(constant, name, operands, or -1 for one or more). docs/operators.md gives their arguments. */
#define TAIL_OTHERS(X)                                                                      \
    X(TAIL_INPUT, "input", 0) /* an output of the network */                                \
    X(TAIL_CONSTANT, "constant", 0)                                                         \
    X(TAIL_RESHAPE, "reshape", 1)                                                           \
    X(TAIL_VIEW, "view", 1)             /* start, a stride for each axis of the result */   \
    X(TAIL_CONCAT, "concat", -1)        /* axis */                                          \
    X(TAIL_GATHER, "gather", 2)         /* axis; an index out of range gives zeros */       \
    X(TAIL_PAD, "pad", 1)               /* value, how many come first on each axis */       \
    X(TAIL_SOFTMAX, "softmax", 1)       /* axis */                                          \
    X(TAIL_REDUCE_SUM, "reduce_sum", 1) /* axis, which is kept with a size of 1 */          \
    X(TAIL_REDUCE_PRODUCT, "reduce_product", 1)                                             \
    X(TAIL_REDUCE_MAX, "reduce_max", 1)                                                     \
    X(TAIL_REDUCE_MIN, "reduce_min", 1)                                                     \
    X(TAIL_ARGMAX, "argmax", 1)     /* axis, whether the last of equals wins */             \
    X(TAIL_MATMUL, "matmul", 2)     /* BxMxK by BxKxN; either B may be 1 */                 \
    X(TAIL_RESIZE, "resize", 1)     /* bilinear: scale and offset for rows, then columns */ \
    X(TAIL_SUPPRESS, "suppress", 2) /* least score, most overlap, most boxes of a class */

#define TAIL_OP_CONSTANT(constant, ...) constant,
enum tail_op { TAIL_ELEMENTWISE(TAIL_OP_CONSTANT) TAIL_OTHERS(TAIL_OP_CONSTANT) TAIL_OP_COUNT };
#undef TAIL_OP_CONSTANT

enum {
    TAIL_MAX_OPERANDS = 16,
    TAIL_MAX_ARGUMENTS = 1 + DIMS_MAX_RANK,
    TAIL_SUPPRESS_ROW = 3, /* box, class, score; an unused row has the number of boxes, 0 and 0 */
};

struct tail_operation {
    enum tail_op op;
    struct dims dims; /* of the result */
    double arguments[TAIL_MAX_ARGUMENTS];
};

struct tail_operand {
    struct dims dims;
    const float *values;
};

const char *tail_op_name(enum tail_op op);

/* -1 for one or more. */
int tail_op_operands(enum tail_op op);

static inline bool tail_op_is_elementwise(enum tail_op op)
{
    return op < TAIL_INPUT;
}

/* The elementwise operator that a reduction repeats; TAIL_OP_COUNT for any other operator. */
enum tail_op tail_op_reduces_by(enum tail_op op);

int tail_argument_count(const struct tail_operation *operation);

/* Whether the arguments and the operands' shapes give the result's, so that computing is safe. */
bool tail_operation_check(const struct tail_operation *operation,
                          const struct tail_operand *operands, int count, struct error *err);

/* A bound on the arithmetic steps of a checked operation. */
double tail_operation_work(const struct tail_operation *operation,
                           const struct tail_operand *operands);

/* Computes a checked operation that has operands. `out` overlaps none of them, except
 * that an operand of a concatenation may be in its place already. */
void tail_operation_run(const struct tail_operation *operation, const struct tail_operand *operands,
                        int count, float *out);

/* An elementwise operator over `count` elements of each of its operands. `out` may be one of them.
 */
void tail_map(enum tail_op op, const float *const operands[3], float *out, size_t count);
