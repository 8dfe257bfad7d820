/* Elementwise operators of any operands, each as the best node that there is for it. */
#include "client/import/frontend/operators.h"

#include <float.h>
#include <math.h>

static const struct value *of_constant(struct builder *b, enum tail_op op, const struct value *x)
{
    if (x->type.format != NUMBER_FLOAT)
        x = constant_cast(b, x, NUMBERS_FLOAT);
    return x ? emit_operation(b, (struct tail_operation){op, x->dims}, ONLY(x), x->dims,
                              reason_of(""))
             : NULL;
}

/* `x` is the only operand that is not a constant. */
static const struct value *with_constants(struct builder *b, enum tail_op op, const struct value *x,
                                          struct value_list operands)
{
    bool first = operands.items[0] == x;
    const struct value *constant = operands.count == 2 ? operands.items[first] : NULL;
    if (op == TAIL_NEG)
        return emit_scaled(b, x, -1, 0, NULL);
    if (op == TAIL_ABS)
        return emit_leaky_relu(b, x, -1);
    if (!constant || !constant->numbers)
        return emit_table(b, op, x, operands);
    if (op == TAIL_ADD || op == TAIL_MUL)
        return emit_affine(b, x, op == TAIL_MUL ? constant : NULL, op == TAIL_ADD ? constant : NULL,
                           false);
    if (op == TAIL_SUB) {
        const struct value *negated =
            first ? of_constant(b, TAIL_NEG, constant) : emit_scalar(b, -1);
        return negated
                   ? emit_affine(b, x, first ? NULL : negated, first ? negated : constant, false)
                   : NULL;
    }
    if (op == TAIL_DIV && first) {
        const struct value *factor = of_constant(b, TAIL_RECIPROCAL, constant);
        return factor ? emit_affine(b, x, factor, NULL, false) : NULL;
    }
    bool scalar = dims_count(constant->dims) == 1 && constant->dims.rank <= x->dims.rank;
    if (scalar && (op == TAIL_MAX || op == TAIL_MIN))
        return emit_clip(b, x, op == TAIL_MAX ? constant->numbers[0] : -INFINITY,
                         op == TAIL_MIN ? constant->numbers[0] : INFINITY);
    return emit_table(b, op, x, operands);
}

static const struct value *of_reals(struct builder *b, enum tail_op op, struct value_list operands)
{
    const struct value *x = NULL;
    int computed = 0;
    for (int i = 0; i < operands.count; i++)
        if (!operands.items[i]->numbers && computed++ == 0)
            x = operands.items[i];
    if (computed == 1)
        return with_constants(b, op, x, operands);
    if (op == TAIL_SUB) {
        const struct value *both[] = {x, emit_scaled(b, operands.items[1], -1, 0, "negated")};
        return emit_eltwise(b, ELTWISE_SUM, (struct value_list){both, 2});
    }
    if (op == TAIL_ADD || op == TAIL_MUL || op == TAIL_MAX)
        return emit_eltwise(b,
                            op == TAIL_ADD   ? ELTWISE_SUM
                            : op == TAIL_MUL ? ELTWISE_PRODUCT
                                             : ELTWISE_MAX,
                            operands);
    return emit_on_host(b, op, operands);
}

static const struct value *with_type(struct builder *b, const struct value *x,
                                     struct number_type type)
{
    struct value *typed = x ? value_copy(b, x) : NULL;
    if (typed)
        typed->type = type;
    return typed;
}

static const struct value *on_host_with(struct builder *b, enum tail_op op, const struct value *x,
                                        float constant)
{
    return emit_host_pair(b, op, x, emit_scalar(b, constant));
}

/* Whole numbers as an integer type holds them. */
static const struct value *emit_wrapped(struct builder *b, const struct value *x,
                                        struct number_type type)
{
    if (type.size < 4) {
        float least = number_least(type), span = number_greatest(type) - least + 1;
        x = on_host_with(b, TAIL_MOD, on_host_with(b, TAIL_SUB, x, least), span);
        x = on_host_with(b, TAIL_ADD, x, least);
    }
    return with_type(b, x, type);
}

/* 8-bit layers would round integers, so they are the tail's, which holds them exactly. */
static const struct value *of_integers(struct builder *b, enum tail_op op,
                                       struct value_list operands, struct number_type type)
{
    const struct value *result = emit_on_host(b, op, operands);
    bool grows = op == TAIL_ADD || op == TAIL_SUB || op == TAIL_MUL || op == TAIL_POW ||
                 op == TAIL_NEG || op == TAIL_ABS;
    if (op == TAIL_DIV || op == TAIL_POW)
        result = emit_on_host(b, TAIL_TRUNCATE, ONLY(result));
    return result && grows ? emit_wrapped(b, result, type) : result;
}

const struct value *emit_elementwise(struct builder *b, enum tail_op op, struct value_list operands)
{
    for (int i = 0; i < operands.count; i++)
        if (!operands.items[i])
            return NULL;
    if (values_constant(operands))
        return emit_on_host(b, op, operands);
    struct number_type type = operands.items[op == TAIL_WHERE]->type;
    if (number_is_integer(type))
        return of_integers(b, op, operands, type);
    bool decides = (op >= TAIL_EQUAL && op <= TAIL_NOT) || (op >= TAIL_SIGN && op <= TAIL_TRUNCATE);
    return decides ? emit_on_host(b, op, operands) : of_reals(b, op, operands);
}

const struct value *emit_binary(struct builder *b, enum tail_op op, const struct value *left,
                                const struct value *right)
{
    return emit_elementwise(b, op, (struct value_list){(const struct value *[]){left, right}, 2});
}

const struct value *emit_cast(struct builder *b, const struct value *x, struct number_type type)
{
    if (!x)
        return NULL;
    if (x->numbers)
        return constant_cast(b, x, type);
    if (!number_is_integer(type) || (type.format == x->type.format && type.size >= x->type.size))
        return with_type(b, emit_identity(b, x), type);
    if (type.format == NUMBER_BOOL) {
        x = emit_on_host(b, TAIL_NOT, ONLY(x));
        return emit_on_host(b, TAIL_NOT, ONLY(x));
    }
    if (!number_is_integer(x->type))
        x = emit_on_host(b, TAIL_TRUNCATE, ONLY(x));
    bool holds_all =
        x && x->greatest_index > 0 && (float)x->greatest_index <= number_greatest(type);
    return holds_all ? with_type(b, emit_identity(b, x), type)
                     : emit_wrapped(b, emit_identity(b, x), type);
}

/* A ReLU6 between two scalings, so that a network with no other need stays a plain TI file. */
static const struct value *hard_gate(struct builder *b, const struct value *x, float slope,
                                     float middle, const char *suffix)
{
    struct source_step step;
    x = emit_scaled(b, x, 6 * slope, 6 * middle, "scaled");
    if (!x || !step_begin(b, "clipped", &step))
        return NULL;
    x = emit_clip(b, x, 0, 6);
    step_end(b, &step);
    return emit_scaled(b, x, 1.0F / 6, 0, suffix);
}

const struct value *emit_hard_sigmoid(struct builder *b, const struct value *x, float slope,
                                      float middle)
{
    return hard_gate(b, x, slope, middle, NULL);
}

const struct value *emit_hard_swish(struct builder *b, const struct value *x)
{
    return emit_binary(b, TAIL_MUL, x, hard_gate(b, x, 1.0F / 6, 0.5F, "gate"));
}

const struct value *emit_gelu(struct builder *b, const struct value *x, bool by_tanh)
{
    return emit_function(b, x,
                         by_tanh
                             ? "x x mul 0.044715 mul 1 add x mul $0 mul tanh 1 add x mul 0.5 mul"
                             : "x $1 mul erf 1 add x mul 0.5 mul",
                         (float)(M_2_SQRTPI * M_SQRT1_2), (float)M_SQRT1_2);
}

const struct value *emit_dequantised(struct builder *b, const struct value *x,
                                     const struct value *scale, const struct value *zero)
{
    x = emit_cast(b, x, NUMBERS_FLOAT);
    if (zero)
        x = emit_binary(b, TAIL_SUB, x, constant_cast(b, zero, NUMBERS_FLOAT));
    return emit_binary(b, TAIL_MUL, x, scale);
}

static const struct node *producer_of(const struct graph *graph, int tensor)
{
    const struct node *node;
    while ((node = &graph->nodes[graph_producer(graph, tensor)])->type == NODE_IDENTITY)
        tensor = node->inputs[0];
    return node;
}

static bool has_negative(struct floats values)
{
    for (size_t i = 0; i < values.count; i++)
        if (values.data[i] < 0)
            return true;
    return false;
}

/*
 * Whether a quantiser may have dropped a ReLU or Clip here, since the stored range does its work.
 * It has not where only the input is scaled, or where no value can be negative.
 */
static bool may_hide_rectifier(const struct builder *b, const struct value *x)
{
    const struct node *node = producer_of(b->graph, x->stand_in ? x->origin : x->tensor);
    bool makes_negative = false;
    while (node->type == NODE_POOLING || node->type == NODE_RESIZE ||
           (node->type == NODE_AFFINE && !node->learned)) {
        makes_negative |= has_negative(node->weights) || has_negative(node->biases);
        node = producer_of(b->graph, node->inputs[0]);
    }
    return !x->nonnegative && node->type != NODE_INPUT &&
           (makes_negative || node->learned || node->type == NODE_ELTWISE ||
            node->type == NODE_CONCAT);
}

/*
 * A measured range is hardly ever round, so one that is was a Clip's. A range around zero keeps its
 * width, but is shifted by up to half a step to make 0 a level.
 */
static bool has_whole_ends(float low, float high)
{
    const float widest = 20, width_slack = 0.001F;
    const float six_slack = 0.03F; /* training with quantisation leaves a ReLU6 near 6 */
    float width = roundf(high - low), slack = low == 0 && width == 6 ? six_slack : width_slack;
    return width >= 1 && width <= widest && fabsf(high - low - width) < slack &&
           fabsf(low - roundf(low)) < width / UINT8_MAX;
}

/* Other bounds, such as -0.5 and 2, show in a width of three digits, exact but for rounding. */
static bool has_round_width(float low, float high)
{
    const double digits = 3, rounding = 4 * FLT_EPSILON;
    double width = (double)high - low;
    double units = width / pow(10, floor(log10(width)) + 1 - digits);
    return width > 0 && fabs(units - round(units)) < rounding * units;
}

const struct value *emit_stored_range(struct builder *b, const struct value *x, float low,
                                      float high)
{
    bool whole = has_whole_ends(low, high), clips = whole || has_round_width(low, high);
    if (!x || !(clips || low == 0) || !may_hide_rectifier(b, x))
        x = emit_identity(b, x);
    else if (whole)
        x = emit_clip(b, x, roundf(low), roundf(high));
    else
        x = emit_clip(b, x, low, clips ? high : INFINITY);
    if (x && low < high && isfinite(high - low)) {
        struct graph_tensor *tensor = &b->graph->tensors[x->stand_in ? x->origin : x->tensor];
        tensor->low = low;
        tensor->high = high;
    }
    return x;
}
