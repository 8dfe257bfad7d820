/* ONNX operators on single elements: worked out now for constants, and nodes otherwise. */
#include "client/import/onnx/onnx.h"

#include <math.h>
#include <string.h>

/* X(constant, operator, operands, its value for a, b and c) */
#define FOLDS(X)                                \
    X(FOLD_ADD, "Add", 2, a + b)                \
    X(FOLD_SUB, "Sub", 2, a - b)                \
    X(FOLD_MUL, "Mul", 2, (a) * (b))            \
    X(FOLD_DIV, "Div", 2, a / b)                \
    X(FOLD_MOD, "Mod", 2, a - floor(a / b) * b) \
    X(FOLD_POW, "Pow", 2, pow(a, b))            \
    X(FOLD_MAX, "Max", 2, fmax(a, b))           \
    X(FOLD_MIN, "Min", 2, fmin(a, b))           \
    X(FOLD_EQUAL, "Equal", 2, a == b)           \
    X(FOLD_LESS, "Less", 2, a < b)              \
    X(FOLD_GREATER, "Greater", 2, a > b)        \
    X(FOLD_AND, "And", 2, a != 0 && b != 0)     \
    X(FOLD_OR, "Or", 2, a != 0 || b != 0)       \
    X(FOLD_WHERE, "Where", 3, a != 0 ? b : c)   \
    X(FOLD_NEG, "Neg", 1, -a)                   \
    X(FOLD_ABS, "Abs", 1, fabs(a))              \
    X(FOLD_NOT, "Not", 1, a == 0)               \
    X(FOLD_SQRT, "Sqrt", 1, sqrt(a))            \
    X(FOLD_RECIPROCAL, "Reciprocal", 1, 1 / a)  \
    X(FOLD_FLOOR, "Floor", 1, floor(a))         \
    X(FOLD_CEIL, "Ceil", 1, ceil(a))            \
    X(FOLD_TRUNCATE, "Cast", 1, trunc(a))

#define FOLD_CONSTANT(constant, name, operands, value) constant,
#define FOLD_ROW(constant, name, operands, value) {name, operands},
#define FOLD_CASE(constant, name, operands, value) \
    case constant:                                 \
        return (value);

enum fold { FOLDS(FOLD_CONSTANT) };

static const struct {
    const char *name;
    int operands;
} folds[] = {FOLDS(FOLD_ROW)};

/* Sum and Mean, which are not listed, add. */
static enum fold find_fold(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(folds); i++)
        if (strcmp(folds[i].name, type) == 0)
            return (enum fold)i;
    return FOLD_ADD;
}

static double apply(enum fold fold, double a, double b, double c)
{
    switch (fold) {
        FOLDS(FOLD_CASE)
    }
    return 0;
}

/* One to three constants, broadcast. */
static struct value *fold_constants(struct builder *b, enum fold fold, struct value_list inputs)
{
    struct dims dims = {0};
    const int32_t *indexes[3];
    for (int i = 0; i < inputs.count; i++)
        if (!dims_broadcast(dims, inputs.items[i]->dims, &dims, b->err))
            return NULL;
    for (int i = 0; i < inputs.count; i++) {
        struct walk walk = walk_broadcast(inputs.items[i]->dims, dims);
        if (!(indexes[i] = walk_indexes(&b->scratch, &walk, b->err)))
            return NULL;
    }
    float *numbers;
    struct value *result = emit_constant(b, dims, &numbers);
    if (!result)
        return NULL;
    result->integers = inputs.items[inputs.count == 3]->integers && fold != FOLD_RECIPROCAL;
    for (int64_t at = 0, count = dims_count(dims); at < count; at++) {
        double operands[3] = {0};
        for (int i = 0; i < inputs.count; i++)
            operands[i] = inputs.items[i]->numbers[indexes[i][at]];
        double number = apply(fold, operands[0], operands[1], operands[2]);
        numbers[at] = (float)(result->integers ? trunc(number) : number);
    }
    return result;
}

static bool all_constant(struct value_list values)
{
    for (int i = 0; i < values.count; i++)
        if (!values.items[i] || !values.items[i]->numbers)
            return false;
    return true;
}

static const struct value *combine_with_constant(struct builder *b, enum fold fold,
                                                 const struct value *x,
                                                 const struct value *constant, bool constant_first)
{
    const struct value *factor = NULL;
    const struct value *offset = NULL;
    bool scalar = dims_count(constant->dims) == 1;
    if (fold == FOLD_ADD || fold == FOLD_MUL) {
        *(fold == FOLD_ADD ? &offset : &factor) = constant;
    } else if (fold == FOLD_SUB && constant_first) {
        offset = constant;
        if (!(factor = emit_scalar(b, -1)))
            return NULL;
    } else if (fold == FOLD_SUB) {
        offset = fold_constants(b, FOLD_NEG, ONLY(constant));
    } else if (fold == FOLD_DIV && !constant_first && !constant->integers) {
        factor = fold_constants(b, FOLD_RECIPROCAL, ONLY(constant));
    } else if (fold == FOLD_MAX && scalar) {
        return emit_clip(b, x, constant->numbers[0], INFINITY);
    } else if (fold == FOLD_MIN && scalar) {
        return emit_clip(b, x, -INFINITY, constant->numbers[0]);
    } else {
        return emit_unsupported(b, ONLY(x), x->dims, "TIDL has no such layer for this constant");
    }
    return factor || offset ? emit_affine(b, x, factor, offset, false) : NULL;
}

static const struct value *combine(struct onnx_node *node, enum fold fold, const struct value *left,
                                   const struct value *right)
{
    struct builder *b = node->b;
    const struct value *items[] = {left, right};
    struct value_list both = {items, 2};
    if (all_constant(both))
        return fold_constants(b, fold, both);
    if (left->numbers || right->numbers)
        return left->numbers ? combine_with_constant(b, fold, right, left, true)
                             : combine_with_constant(b, fold, left, right, false);
    if (fold == FOLD_DIV || fold == FOLD_MIN)
        return onnx_lacking(node, UNKNOWN_DIMS);
    if (fold == FOLD_SUB)
        items[1] = emit_scaled(b, right, -1, 0, "negated");
    return emit_eltwise(b,
                        fold == FOLD_MUL   ? ELTWISE_PRODUCT
                        : fold == FOLD_MAX ? ELTWISE_MAX
                                           : ELTWISE_SUM,
                        both);
}

static const struct value *binary(struct onnx_node *node)
{
    return combine(node, find_fold(node->b->type), node->x, onnx_input(node, 1));
}

/* Sum, Mean, Max and Min. */
static const struct value *variadic(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct value_list inputs = node->inputs;
    enum fold fold = find_fold(b->type);
    bool none_constant = true;
    for (int i = 0; i < inputs.count; i++)
        none_constant &= !inputs.items[i]->numbers;
    const struct value *result = node->x;
    if (inputs.count == 1 || (none_constant && fold != FOLD_MIN))
        result = emit_eltwise(b, fold == FOLD_MAX ? ELTWISE_MAX : ELTWISE_SUM, inputs);
    else
        for (int i = 1; result && i < inputs.count; i++)
            result = combine(node, fold, result, inputs.items[i]);
    if (!result || strcmp(b->type, "Mean") != 0)
        return result;
    const struct value *share = emit_scalar(b, 1 / (float)inputs.count);
    return share ? combine(node, FOLD_MUL, result, share) : NULL;
}

/* Operators that are of use in shape arithmetic and in preparing weights. */
static const struct value *mostly_constant(struct onnx_node *node)
{
    struct builder *b = node->b;
    enum fold fold = find_fold(b->type);
    struct value_list inputs = {node->inputs.items, folds[fold].operands};
    if (all_constant(inputs))
        return fold_constants(b, fold, inputs);
    if (fold == FOLD_ABS)
        return emit_leaky_relu(b, node->x, -1);
    if (fold == FOLD_NEG)
        return emit_scaled(b, node->x, -1, 0, NULL);
    return onnx_lacking(node, UNKNOWN_DIMS);
}

static const struct value *cast(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *x = node->x;
    const struct value *like = onnx_input(node, 1);
    bool integers = like ? like->integers : onnx_type_is_integer(onnx_int(node, "to", 1));
    if (!x->numbers && integers && !x->integers)
        return emit_unsupported(b, node->inputs, x->dims, "TIDL cannot round to integers");
    if (!x->numbers)
        return emit_identity(b, x);
    struct value *result = integers ? fold_constants(b, FOLD_TRUNCATE, ONLY(x)) : value_copy(b, x);
    if (result)
        result->integers = integers;
    return result;
}

static const struct value *relu(struct onnx_node *node)
{
    return emit_leaky_relu(node->b, node->x, 0);
}

static const struct value *leaky_relu(struct onnx_node *node)
{
    return emit_leaky_relu(node->b, node->x, onnx_real(node, "alpha", 0.01F));
}

static const struct value *prelu(struct onnx_node *node)
{
    return emit_prelu(node->b, node->x, onnx_input(node, 1), true);
}

static const struct value *clip(struct onnx_node *node)
{
    float low = onnx_number(node, "min", 1, -INFINITY);
    float high = onnx_number(node, "max", 2, INFINITY);
    if (!node->x->numbers)
        return emit_clip(node->b, node->x, low, high);
    float *numbers;
    struct value *result = emit_constant(node->b, node->x->dims, &numbers);
    for (int64_t i = 0; result && i < dims_count(result->dims); i++)
        numbers[i] = CLAMP(node->x->numbers[i], low, high);
    if (result)
        result->integers = node->x->integers;
    return result;
}

/* A ReLU6 between two scalings. */
static const struct value *hard_gate(struct builder *b, const struct value *x, float slope,
                                     float middle, const char *suffix)
{
    struct step step;
    x = emit_scaled(b, x, 6 * slope, 6 * middle, "scaled");
    if (!x || !step_begin(b, "clipped", &step))
        return NULL;
    x = emit_clip(b, x, 0, 6);
    step_end(b, &step);
    return emit_scaled(b, x, 1.0F / 6, 0, suffix);
}

static const struct value *hard_sigmoid(struct onnx_node *node)
{
    return hard_gate(node->b, node->x, onnx_real(node, "alpha", 0.2F),
                     onnx_real(node, "beta", 0.5F), NULL);
}

static const struct value *hard_swish(struct onnx_node *node)
{
    const struct value *both[] = {node->x, hard_gate(node->b, node->x, 1.0F / 6, 0.5F, "gate")};
    return emit_eltwise(node->b, ELTWISE_PRODUCT, (struct value_list){both, 2});
}

static bool is_listed(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at += length)
        if (at > words && at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

const struct value *onnx_lacking(struct onnx_node *node, struct dims dims)
{
    static const char keep_shape[] =
        " Sigmoid Tanh Elu Selu Celu Gelu Mish Softplus Softsign ThresholdedRelu Exp Log Erf Sin "
        "Cos "
        "Sqrt Reciprocal Floor Ceil Round Sign Not LogSoftmax Hardmax LRN LpNormalization "
        "InstanceNormalization LayerNormalization GroupNormalization QuantizeLinear "
        "DequantizeLinear ";
    static const char broadcast[] = " Div Min Mod Pow Equal Less Greater And Or Where ";
    struct builder *b = node->b;
    if (node->x && is_listed(keep_shape, b->type))
        dims = node->x->dims;
    if (node->x && values_known(node->inputs) && is_listed(broadcast, b->type)) {
        dims = node->x->dims;
        for (int i = 1; i < node->inputs.count; i++)
            if (node->inputs.items[i] &&
                !dims_broadcast(dims, node->inputs.items[i]->dims, &dims, b->err))
                return NULL;
    }
    bool quantised = strstr(b->type, "uantizeLinear") || strncmp(b->type, "QLinear", 7) == 0;
    return emit_unsupported(b, node->inputs, dims, "%s",
                            quantised ? "the model is quantised already; import the float one"
                                      : "TIDL has no such layer");
}

const struct onnx_operator onnx_arithmetic[] = {
    {"Abs", mostly_constant, NODE_ACTIVATION, 1, 1},
    {"Add", binary, NODE_ELTWISE, 2, 2},
    {"And", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"Cast", cast, NODE_IDENTITY, 1, 1},
    {"CastLike", cast, NODE_IDENTITY, 2, 2},
    {"Ceil", mostly_constant, NODE_UNSUPPORTED, 1, 1},
    {"Clip", clip, NODE_ACTIVATION, 1, 1},
    {"Div", binary, NODE_AFFINE, 2, 2},
    {"Equal", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"Floor", mostly_constant, NODE_UNSUPPORTED, 1, 1},
    {"Greater", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"HardSigmoid", hard_sigmoid, NODE_ACTIVATION, 1, 1},
    {"HardSwish", hard_swish, NODE_ACTIVATION, 1, 1},
    {"LeakyRelu", leaky_relu, NODE_ACTIVATION, 1, 1},
    {"Less", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"Max", variadic, NODE_ELTWISE, ALL_INPUTS, ALL_INPUTS},
    {"Mean", variadic, NODE_ELTWISE, ALL_INPUTS, ALL_INPUTS},
    {"Min", variadic, NODE_ELTWISE, ALL_INPUTS, ALL_INPUTS},
    {"Mod", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"Mul", binary, NODE_ELTWISE, 2, 2},
    {"Neg", mostly_constant, NODE_AFFINE, 1, 1},
    {"Not", mostly_constant, NODE_UNSUPPORTED, 1, 1},
    {"Or", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"Pow", mostly_constant, NODE_UNSUPPORTED, 2, 2},
    {"PRelu", prelu, NODE_ACTIVATION, 2, 1},
    {"Reciprocal", mostly_constant, NODE_UNSUPPORTED, 1, 1},
    {"Relu", relu, NODE_ACTIVATION, 1, 1},
    {"Sqrt", mostly_constant, NODE_UNSUPPORTED, 1, 1},
    {"Sub", binary, NODE_ELTWISE, 2, 2},
    {"Sum", variadic, NODE_ELTWISE, ALL_INPUTS, ALL_INPUTS},
    {"Where", mostly_constant, NODE_UNSUPPORTED, 3, 3},
    {0},
};
