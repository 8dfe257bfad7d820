/* ONNX operators on single elements. */
#include "client/import/onnx/onnx.h"

#include <math.h>
#include <string.h>

static const struct value *elementwise(struct onnx_node *node)
{
    enum tail_op op = node->op->tail_op;
    if (op == TAIL_MOD && onnx_int(node, "fmod", 0))
        op = TAIL_FMOD;
    return emit_elementwise(node->b, op,
                            (struct value_list){node->inputs.items, tail_op_operands(op)});
}

/* Sum, Mean, Max and Min. */
static const struct value *variadic(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct value_list inputs = node->inputs;
    enum tail_op op = node->op->tail_op;
    bool all_real = op != TAIL_MIN;
    for (int i = 0; i < inputs.count; i++)
        all_real &= !inputs.items[i]->numbers && !number_is_integer(inputs.items[i]->type);
    const struct value *result = node->x;
    if (inputs.count == 1 || all_real)
        result = emit_eltwise(b, op == TAIL_MAX ? ELTWISE_MAX : ELTWISE_SUM, inputs);
    else
        for (int i = 1; i < inputs.count; i++)
            result = emit_binary(b, op, result, inputs.items[i]);
    if (strcmp(b->type, "Mean") != 0)
        return result;
    return emit_binary(b, TAIL_DIV, result, emit_scalar(b, (float)inputs.count));
}

static const struct value *cast(struct onnx_node *node)
{
    const struct value *like = onnx_input(node, 1);
    int64_t code = onnx_int(node, "to", 0);
    if (!like && !onnx_number_type(code).size)
        return emit_unsupported(node->b, node->inputs, node->x->dims,
                                "numbers of ONNX's type %d are not read", (int)code);
    return emit_cast(node->b, node->x, like ? like->type : onnx_number_type(code));
}

static const struct value *relu(struct onnx_node *node)
{
    return emit_clip(node->b, node->x, 0, INFINITY);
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
    const struct value *x = node->x, *low = onnx_input(node, 1), *high = onnx_input(node, 2);
    struct value_list limits = {node->inputs.items + 1, node->inputs.count - 1};
    if (!x->exact && values_constant(limits))
        return emit_clip(node->b, x, onnx_number(node, "min", 1, -INFINITY),
                         onnx_number(node, "max", 2, INFINITY));
    x = low ? emit_binary(node->b, TAIL_MAX, x, low) : x;
    return high ? emit_binary(node->b, TAIL_MIN, x, high) : emit_identity(node->b, x);
}

static const struct value *hard_sigmoid(struct onnx_node *node)
{
    return emit_hard_sigmoid(node->b, node->x, onnx_real(node, "alpha", 0.2F),
                             onnx_real(node, "beta", 0.5F));
}

static const struct value *hard_swish(struct onnx_node *node)
{
    return emit_hard_swish(node->b, node->x);
}

static const struct value *gelu(struct onnx_node *node)
{
    static const char *const ways[] = {"none", "tanh", NULL};
    int way = onnx_choice(node, "approximate", ways);
    return way < 0 ? NULL : emit_gelu(node->b, node->x, way);
}

static const struct value *function(struct onnx_node *node)
{
    static const struct {
        const char *name, *postfix;
        const char *attributes[2];
        float defaults[2];
    } functions[] = {
        {"Celu", "x $0 div 1 elu $0 mul", {"alpha"}, {1}},
        {"Elu", "x $0 elu", {"alpha"}, {1}},
        {"Mish", "x x softplus tanh mul"},
        {"Selu", "x $0 elu $1 mul", {"alpha", "gamma"}, {1.67326319F, 1.05070102F}},
        {"Softsign", "x x abs 1 add div"},
        {"Swish", "x x $0 mul sigmoid mul", {"alpha"}, {1}},
        {"ThresholdedRelu", "x $0 greater x 0 where", {"alpha"}, {1}},
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(functions) && strcmp(functions[i].name, node->b->type) != 0)
        i++;
    return emit_function(node->b, node->x, functions[i].postfix,
                         onnx_real(node, functions[i].attributes[0], functions[i].defaults[0]),
                         onnx_real(node, functions[i].attributes[1], functions[i].defaults[1]));
}

const struct value *onnx_lacking(struct onnx_node *node, struct dims dims)
{
    struct builder *b = node->b;
    if (node->x && onnx_is_listed("Hardmax Tan Atan", b->type))
        dims = node->x->dims;
    const char *domain = node->proto->domain ? node->proto->domain : "";
    const char *reason = "there is no such layer";
    if (strstr(domain, "com.microsoft"))
        reason = "it is ONNX Runtime's own; import the model from before that optimised it";
    else if (strncmp(domain, "pkg.", strlen("pkg.")) == 0)
        reason = "it is a function of the model's own; inline those with onnx.inliner";
    else if (onnx_is_listed("If Loop", b->type))
        reason = "branches and loops are not read; if this one depends only on shapes, export "
                 "with fixed ones or simplify the model";
    return emit_refused(b, node->inputs, dims, reason_of(reason));
}

#define UNARY(name, op)                                      \
    {                                                        \
        name, elementwise, NODE_TABLE, 1, 1, .tail_op = (op) \
    }
#define BINARY(name, op)                                       \
    {                                                          \
        name, elementwise, NODE_ELTWISE, 2, 2, .tail_op = (op) \
    }
#define VARIADIC(name, op)                                                    \
    {                                                                         \
        name, variadic, NODE_ELTWISE, ALL_INPUTS, ALL_INPUTS, .tail_op = (op) \
    }

const struct onnx_operator onnx_arithmetic[] = {
    UNARY("Abs", TAIL_ABS),
    BINARY("Add", TAIL_ADD),
    BINARY("And", TAIL_AND),
    {"Cast", cast, NODE_IDENTITY, 1, 1, "saturate round_mode"},
    {"CastLike", cast, NODE_IDENTITY, 2, 2, "saturate round_mode"},
    UNARY("Ceil", TAIL_CEIL),
    {"Celu", function, NODE_TABLE, 1, 1},
    {"Clip", clip, NODE_ACTIVATION, 1, 3},
    UNARY("Cos", TAIL_COS),
    BINARY("Div", TAIL_DIV),
    {"Elu", function, NODE_TABLE, 1, 1},
    BINARY("Equal", TAIL_EQUAL),
    UNARY("Erf", TAIL_ERF),
    UNARY("Exp", TAIL_EXP),
    UNARY("Floor", TAIL_FLOOR),
    {"Gelu", gelu, NODE_TABLE, 1, 1},
    BINARY("Greater", TAIL_GREATER),
    BINARY("GreaterOrEqual", TAIL_GREATER_EQUAL),
    {"HardSigmoid", hard_sigmoid, NODE_ACTIVATION, 1, 1},
    {"HardSwish", hard_swish, NODE_ACTIVATION, 1, 1},
    {"LeakyRelu", leaky_relu, NODE_ACTIVATION, 1, 1},
    BINARY("Less", TAIL_LESS),
    BINARY("LessOrEqual", TAIL_LESS_EQUAL),
    UNARY("Log", TAIL_LOG),
    VARIADIC("Max", TAIL_MAX),
    VARIADIC("Mean", TAIL_ADD),
    VARIADIC("Min", TAIL_MIN),
    {"Mish", function, NODE_TABLE, 1, 1},
    BINARY("Mod", TAIL_MOD),
    BINARY("Mul", TAIL_MUL),
    UNARY("Neg", TAIL_NEG),
    UNARY("Not", TAIL_NOT),
    BINARY("Or", TAIL_OR),
    BINARY("Pow", TAIL_POW),
    {"PRelu", prelu, NODE_ACTIVATION, 2, 1},
    UNARY("Reciprocal", TAIL_RECIPROCAL),
    {"Relu", relu, NODE_ACTIVATION, 1, 1},
    UNARY("Round", TAIL_ROUND),
    {"Selu", function, NODE_TABLE, 1, 1},
    UNARY("Sigmoid", TAIL_SIGMOID),
    UNARY("Sign", TAIL_SIGN),
    UNARY("Sin", TAIL_SIN),
    UNARY("Softplus", TAIL_SOFTPLUS),
    {"Softsign", function, NODE_TABLE, 1, 1},
    UNARY("Sqrt", TAIL_SQRT),
    BINARY("Sub", TAIL_SUB),
    VARIADIC("Sum", TAIL_ADD),
    {"Swish", function, NODE_TABLE, 1, 1},
    UNARY("Tanh", TAIL_TANH),
    {"ThresholdedRelu", function, NODE_TABLE, 1, 1},
    {"Where", elementwise, NODE_ELTWISE, 3, 3, .tail_op = TAIL_WHERE},
    BINARY("Xor", TAIL_XOR),
    {0},
};
