/* TFLite's operators on single elements. */
#include "client/import/tflite/tflite.h"

#include <math.h>

enum {
    RELU = 19,
    RELU_N1_TO_1,
    RELU6,
    NOT_EQUAL = 72,
    RSQRT = 76,
    SQUARE = 92,
    LEAKY_RELU = 98,
    SQUARED_DIFFERENCE,
    ELU = 111,
    HARD_SWISH = 117,
    GELU = 150,
    RELU_0_TO_1 = 152,
};

static const struct value *elementwise(struct tflite_reader *r)
{
    const struct value *items[3];
    struct value_list operands = {items, tail_op_operands(r->op->tail_op)};
    for (int i = 0; i < operands.count; i++)
        if (!(items[i] = tflite_input(r, i)))
            return NULL;
    const struct value *x = emit_elementwise(r->b, r->op->tail_op, operands);
    if (r->op->code == SQUARED_DIFFERENCE)
        return emit_function(r->b, x, "x x mul", 0, 0);
    return r->op->code == NOT_EQUAL ? emit_elementwise(r->b, TAIL_NOT, ONLY(x)) : x;
}

/* Of integers too, whose own division rounds towards zero. */
static const struct value *floor_divide(struct tflite_reader *r)
{
    struct builder *b = r->b;
    const struct value *x = tflite_input(r, 0), *divisor = x ? tflite_input(r, 1) : NULL;
    if (!divisor)
        return NULL;
    const struct value *quotient =
        emit_host_pair(b, TAIL_DIV, emit_cast(b, x, NUMBERS_FLOAT), divisor);
    return emit_cast(b, emit_host_pair(b, TAIL_FLOOR, quotient, NULL), x->type);
}

static const struct value *function(struct tflite_reader *r)
{
    struct builder *b = r->b;
    const struct value *x = tflite_input(r, 0);
    switch (x ? r->op->code : -1) {
    case RELU:
        return emit_clip(b, x, 0, INFINITY);
    case RELU_N1_TO_1:
        return emit_clip(b, x, -1, 1);
    case RELU6:
        return emit_clip(b, x, 0, 6);
    case RELU_0_TO_1:
        return emit_clip(b, x, 0, 1);
    case LEAKY_RELU:
        return emit_leaky_relu(b, x, flat_float(r->options, 0, 0));
    case HARD_SWISH:
        return emit_hard_swish(b, x);
    case GELU:
        return emit_gelu(b, x, flat_int(r->options, 0, 1, 0));
    case ELU:
        return emit_function(b, x, "x 1 elu", 0, 0);
    case RSQRT:
        return emit_function(b, x, "x sqrt reciprocal", 0, 0);
    case SQUARE:
        return emit_function(b, x, "x x mul", 0, 0);
    default:
        return NULL;
    }
}

static const struct value *prelu(struct tflite_reader *r)
{
    const struct value *x = tflite_constant(r, 1) ? tflite_input(r, 0) : NULL;
    return x ? emit_prelu(r->b, x, tflite_input(r, 1), true) : NULL;
}

static const struct value *add_all(struct tflite_reader *r)
{
    const struct value *sum = tflite_input(r, 0);
    for (int i = 1; sum && tflite_has_input(r, i); i++)
        sum = emit_binary(r->b, TAIL_ADD, sum, tflite_input(r, i));
    return sum;
}

/* QUANTIZE, DEQUANTIZE and DENSIFY change how numbers are stored. Here they stay as they are. */
static const struct value *keep_real(struct tflite_reader *r)
{
    return emit_cast(r->b, tflite_input(r, 0), NUMBERS_FLOAT);
}

static const struct value *cast(struct tflite_reader *r)
{
    struct flat_table output = flat_table_at(r->stored_tensors, flat_int_at(r->outputs, 0));
    struct number_type type = tflite_number_type(flat_int(output, TENSOR_TYPE, 1, 0));
    float low, high;
    if (!type.size ||
        (tflite_has_input(r, 0) && tflite_tensor_range(r, flat_int_at(r->inputs, 0), &low, &high)))
        return tflite_refuse(r, "it casts quantised numbers, or to a type that is not read");
    return emit_cast(r->b, tflite_input(r, 0), type);
}

#define ELEMENTWISE(code, name, op)                               \
    {                                                             \
        code, name, elementwise, LAYOUT_EITHER, NO_ACTIVATION, op \
    }
#define ACTIVATED(code, name, op)                     \
    {                                                 \
        code, name, elementwise, LAYOUT_EITHER, 0, op \
    }
#define FUNCTION(code)                                      \
    {                                                       \
        code, #code, function, LAYOUT_EITHER, NO_ACTIVATION \
    }

const struct tflite_operator tflite_arithmetic[] = {
    ACTIVATED(0, "ADD", TAIL_ADD),
    ACTIVATED(18, "MUL", TAIL_MUL),
    ACTIVATED(41, "SUB", TAIL_SUB),
    ACTIVATED(42, "DIV", TAIL_DIV),
    ELEMENTWISE(8, "FLOOR", TAIL_FLOOR),
    ELEMENTWISE(14, "LOGISTIC", TAIL_SIGMOID),
    ELEMENTWISE(28, "TANH", TAIL_TANH),
    ELEMENTWISE(47, "EXP", TAIL_EXP),
    ELEMENTWISE(55, "MAXIMUM", TAIL_MAX),
    ELEMENTWISE(57, "MINIMUM", TAIL_MIN),
    ELEMENTWISE(58, "LESS", TAIL_LESS),
    ELEMENTWISE(59, "NEG", TAIL_NEG),
    ELEMENTWISE(61, "GREATER", TAIL_GREATER),
    ELEMENTWISE(62, "GREATER_EQUAL", TAIL_GREATER_EQUAL),
    ELEMENTWISE(63, "LESS_EQUAL", TAIL_LESS_EQUAL),
    ELEMENTWISE(66, "SIN", TAIL_SIN),
    ELEMENTWISE(71, "EQUAL", TAIL_EQUAL),
    ELEMENTWISE(NOT_EQUAL, "NOT_EQUAL", TAIL_EQUAL),
    ELEMENTWISE(73, "LOG", TAIL_LOG),
    ELEMENTWISE(75, "SQRT", TAIL_SQRT),
    ELEMENTWISE(78, "POW", TAIL_POW),
    ELEMENTWISE(84, "LOGICAL_OR", TAIL_OR),
    ELEMENTWISE(86, "LOGICAL_AND", TAIL_AND),
    ELEMENTWISE(87, "LOGICAL_NOT", TAIL_NOT),
    ELEMENTWISE(95, "FLOOR_MOD", TAIL_MOD),
    ELEMENTWISE(SQUARED_DIFFERENCE, "SQUARED_DIFFERENCE", TAIL_SUB),
    ELEMENTWISE(101, "ABS", TAIL_ABS),
    ELEMENTWISE(104, "CEIL", TAIL_CEIL),
    ELEMENTWISE(108, "COS", TAIL_COS),
    ELEMENTWISE(116, "ROUND", TAIL_ROUND),
    ELEMENTWISE(123, "SELECT_V2", TAIL_WHERE),
    ELEMENTWISE(158, "SIGN", TAIL_SIGN),
    FUNCTION(RELU),
    FUNCTION(RELU_N1_TO_1),
    FUNCTION(RELU6),
    FUNCTION(RELU_0_TO_1),
    FUNCTION(LEAKY_RELU),
    FUNCTION(HARD_SWISH),
    FUNCTION(GELU),
    FUNCTION(ELU),
    FUNCTION(RSQRT),
    FUNCTION(SQUARE),
    {6, "DEQUANTIZE", keep_real, LAYOUT_EITHER, NO_ACTIVATION},
    {53, "CAST", cast, LAYOUT_EITHER, NO_ACTIVATION},
    {54, "PRELU", prelu, LAYOUT_EITHER, NO_ACTIVATION},
    {90, "FLOOR_DIV", floor_divide, LAYOUT_EITHER, NO_ACTIVATION},
    {106, "ADD_N", add_all, LAYOUT_EITHER, NO_ACTIVATION},
    {114, "QUANTIZE", keep_real, LAYOUT_EITHER, NO_ACTIVATION},
    {124, "DENSIFY", keep_real, LAYOUT_STORED, NO_ACTIVATION},
    {0},
};
