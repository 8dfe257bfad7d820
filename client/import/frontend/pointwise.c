/*
 * Operators that treat each element alone. They do not care about layout, so on a rearrangement
 * that TIDL cannot make they work on its origin, and the result is the same rearrangement of that.
 */
#include "client/import/frontend/operators.h"

#include <math.h>
#include <string.h>

/* The one axis of `x` along which a constant varies; -1 if there is none, -2 if several. */
static int varying_axis(const struct value *x, const struct value *constant)
{
    int found = -1;
    for (int i = 0; i < constant->dims.rank; i++)
        if (constant->dims.at[i] != 1)
            found = found == -1 ? i + x->dims.rank - constant->dims.rank : -2;
    return found;
}

static bool all_equal(const float *numbers, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (numbers[i] != numbers[0])
            return false;
    return true;
}

/* The next element that may have another channel or another number of the constant. */
static size_t next_change(size_t i, const int32_t *order, size_t run, size_t area)
{
    return order ? i + 1 : i + MIN(run - i % run, area - i % area);
}

/*
 * Spreads a constant over the channels of a tensor that holds the elements of `x` in `order`.
 * False if it varies within a channel.
 */
static bool spread(const struct value *x, const struct value *constant, const int32_t *order,
                   struct shape shape, float *channels)
{
    int axis = varying_axis(x, constant);
    if (axis == -2)
        return false;
    size_t size = axis < 0 ? 1 : (size_t)x->dims.at[axis];
    size_t run = axis < 0 ? 1 : (size_t)dims_span(x->dims, axis + 1, x->dims.rank);
    size_t area = shape_area(shape);
    if ((!order && run == area) || all_equal(constant->numbers, size)) {
        for (size_t c = 0; c < (size_t)shape.c; c++)
            channels[c] = constant->numbers[c % size];
        return true;
    }
    size_t count = (size_t)dims_count(x->dims);
    /* In an order of their own, all channels are filled before any is checked. */
    for (size_t i = 0; order && i < count; i++)
        channels[(size_t)order[i] / area] = constant->numbers[i / run % size];
    for (size_t i = 0; i < count; i = next_change(i, order, run, area)) {
        float *channel = &channels[(order ? (size_t)order[i] : i) / area];
        if (!order && i % area == 0)
            *channel = constant->numbers[i / run % size];
        if (*channel != constant->numbers[i / run % size])
            return false;
    }
    return true;
}

/* A node's array of one number for each channel, and the constant to fill it from, if any. */
struct operand {
    struct floats *floats;
    const struct value *constant;
    float otherwise;
};

static const struct value *build_on(struct builder *b, struct node *node, const struct value *x,
                                    bool on_origin, bool nonnegative)
{
    struct shape shape = b->graph->tensors[node->inputs[0]].shape;
    struct dims dims = on_origin ? (struct dims){4, {1, shape.c, shape.h, shape.w}} : x->dims;
    struct value *made = emit_node(b, node, dims, shape);
    if (made)
        made->nonnegative = nonnegative;
    return on_origin ? emit_rearranged(b, made, x) : made;
}

/* Working on the whole origin pays only if `x` is more than half of it. */
static bool prefers_origin(const struct builder *b, const struct value *x)
{
    return x->stand_in && 2 * (size_t)dims_count(x->dims) > shape_count(value_origin_shape(b, x));
}

enum placing { PLACING_FAILED, PLACING_NONE, PLACING_ON_TENSOR, PLACING_ON_ORIGIN };

/* Gives a node its input and its arrays, on a tensor whose channels the constants go by. */
static enum placing place(struct builder *b, struct node *node, const struct value *x,
                          struct operand *operands, int count)
{
    struct dims dims = x->dims;
    for (int i = 0; i < count; i++)
        if (operands[i].constant &&
            !(dims_broadcast(dims, operands[i].constant->dims, &dims, b->err) &&
              (operands[i].constant = constant_shrink(b, operands[i].constant, x->dims))))
            return PLACING_FAILED;
    if (x->numbers || !dims_equal(dims, x->dims))
        return PLACING_NONE;
    for (int on_origin = prefers_origin(b, x); on_origin >= 0; on_origin--) {
        node->input_count = 1;
        node->inputs[0] = on_origin ? x->origin : x->tensor;
        struct shape shape = b->graph->tensors[node->inputs[0]].shape;
        bool fits = true;
        for (int i = 0; i < count; i++) {
            const struct operand *operand = &operands[i];
            if (!graph_new_floats(b->graph, (uint64_t)shape.c, operand->otherwise, operand->floats,
                                  b->err))
                return PLACING_FAILED;
            fits &= !operand->constant || spread(x, operand->constant, on_origin ? x->order : NULL,
                                                 shape, operand->floats->data);
        }
        if (fits)
            return on_origin ? PLACING_ON_ORIGIN : PLACING_ON_TENSOR;
    }
    return PLACING_NONE;
}

static const struct value *build_placed(struct builder *b, struct node *node, const struct value *x,
                                        enum placing placing, bool nonnegative)
{
    return placing == PLACING_FAILED
               ? NULL
               : build_on(b, node, x, placing == PLACING_ON_ORIGIN, nonnegative);
}

const struct value *emit_affine(struct builder *b, const struct value *x,
                                const struct value *factor, const struct value *offset,
                                bool learned)
{
    struct node node = {NODE_AFFINE, .learned = learned};
    struct operand operands[] = {{&node.weights, factor, 1}, {&node.biases, offset, 0}};
    enum placing placing = x ? place(b, &node, x, operands, 2) : PLACING_FAILED;
    if (placing != PLACING_NONE)
        return build_placed(b, &node, x, placing, false);
    x = factor ? emit_host_pair(b, TAIL_MUL, x, factor) : x;
    return offset ? emit_host_pair(b, TAIL_ADD, x, offset) : x;
}

static const struct value *build_table(struct builder *b, struct node *node, const struct value *x,
                                       enum placing placing)
{
    enum tail_op last = node->formula.terms[node->formula.count - 1].op;
    if (placing == PLACING_FAILED ||
        !formula_keep(&b->graph->pool, &node->formula,
                      (size_t)b->graph->tensors[node->inputs[0]].shape.c, b->err))
        return NULL;
    return build_placed(b, node, x, placing, last == TAIL_SIGMOID || last == TAIL_EXP);
}

static const struct value *emit_formula(struct builder *b, const struct value *x,
                                        struct formula formula)
{
    struct node node = {NODE_TABLE, .formula = formula};
    return build_table(b, &node, x, place(b, &node, x, NULL, 0));
}

static const struct value *formula_of_constant(struct builder *b, const struct value *x,
                                               struct formula formula)
{
    float *numbers;
    const struct value *result = emit_constant(b, x->dims, &numbers);
    if (result)
        formula_run(formula, 0, x->numbers, numbers, (size_t)dims_count(x->dims));
    return result;
}

const struct value *emit_function(struct builder *b, const struct value *x, const char *postfix,
                                  float first, float second)
{
    struct term terms[FORMULA_MAX_TERMS];
    struct formula formula = formula_start(terms);
    formula_add_postfix(&formula, postfix, (float[]){first, second});
    if (!x)
        return NULL;
    return x->numbers ? formula_of_constant(b, x, formula) : emit_formula(b, x, formula);
}

const struct value *emit_table(struct builder *b, enum tail_op op, const struct value *x,
                               struct value_list inputs)
{
    struct term terms[FORMULA_MAX_TERMS], last = {op};
    struct node node = {NODE_TABLE, .formula = formula_start(terms)};
    struct floats values[3];
    struct operand operands[3];
    for (int i = 0; i < inputs.count; i++)
        operands[i] =
            (struct operand){&values[i], inputs.items[i]->numbers ? inputs.items[i] : NULL};
    enum placing placing = place(b, &node, x, operands, inputs.count);
    if (placing <= PLACING_NONE)
        return placing == PLACING_NONE ? emit_on_host(b, op, inputs) : NULL;
    for (int i = 0; i < inputs.count; i++)
        if (operands[i].constant)
            last.operands[i] = formula_add_constant(&node.formula, values[i].data, values[i].count);
    formula_add_term(&node.formula, last);
    return build_table(b, &node, x, placing);
}

static const struct value *build_uniform(struct builder *b, const struct value *x, float factor,
                                         float offset)
{
    const struct value *times = emit_scalar(b, factor), *plus = emit_scalar(b, offset);
    return times && plus ? emit_affine(b, x, times, plus, false) : NULL;
}

const struct value *emit_scaled(struct builder *b, const struct value *x, float factor,
                                float offset, const char *suffix)
{
    struct source_step step;
    if (!x || (factor == 1 && offset == 0))
        return x;
    if (!suffix)
        return build_uniform(b, x, factor, offset);
    if (!step_begin(b, suffix, &step))
        return NULL;
    x = build_uniform(b, x, factor, offset);
    step_end(b, &step);
    return x;
}

const struct value *emit_prelu(struct builder *b, const struct value *x, const struct value *slopes,
                               bool learned)
{
    struct node node = {NODE_ACTIVATION, .activation = ACT_PRELU, .learned = learned};
    if (!x || !slopes)
        return NULL;
    enum placing placing = place(b, &node, x, &(struct operand){&node.slopes, slopes}, 1);
    return placing == PLACING_NONE ? emit_host_pair(b, TAIL_PRELU, x, slopes)
                                   : build_placed(b, &node, x, placing, false);
}

static const struct value *build_rectifier(struct builder *b, const struct value *x,
                                           enum activation activation)
{
    struct node node = {NODE_ACTIVATION, .activation = activation};
    if (x && x->numbers)
        return emit_clip(b, x, 0, activation == ACT_RELU6 ? 6 : INFINITY);
    return x ? build_placed(b, &node, x, place(b, &node, x, NULL, 0), true) : NULL;
}

const struct value *emit_leaky_relu(struct builder *b, const struct value *x, float slope)
{
    if (slope == 0)
        return build_rectifier(b, x, ACT_RELU);
    return emit_prelu(b, x, emit_scalar(b, slope), false);
}

/*
 * A clip is a ReLU or ReLU6 between a scaling and its inverse, which TI's layers can do. With a
 * distant bound that would leave the values only a few of the 256 levels, so it becomes a table.
 */
const struct value *emit_clip(struct builder *b, const struct value *x, float low, float high)
{
    const float unbounded = 1e30F; /* exporters write the greatest float for "no limit" */
    const float near = 6, near_from_zero = 256;
    bool has_low = low > -unbounded;
    bool has_high = high < unbounded;
    if (isnan(low) || isnan(high))
        return invalid(b, "a limit is not a number");
    if (!x || (!has_low && !has_high))
        return emit_identity(b, x);
    if (x->numbers || number_is_integer(x->type))
        return emit_host_pair(b, TAIL_MIN, emit_host_pair(b, TAIL_MAX, x, emit_scalar(b, low)),
                              emit_scalar(b, high));
    if (low >= high || (has_low && fabsf(low) > near) ||
        (has_high && fabsf(high) > (low == 0 ? near_from_zero : near)))
        return emit_function(b, x, "x $0 max $1 min", MAX(low, -unbounded), MIN(high, unbounded));
    enum activation activation = has_low && has_high ? ACT_RELU6 : ACT_RELU;
    float zero = has_low ? low : high;
    float unit = activation == ACT_RELU6 ? (high - low) / 6 : has_low ? 1.0F : -1.0F;
    if (zero == 0 && unit == 1)
        return build_rectifier(b, x, activation);

    struct source_step step;
    x = emit_scaled(b, x, 1 / unit, -zero / unit, "scaled");
    if (!x || !step_begin(b, "clipped", &step))
        return NULL;
    x = build_rectifier(b, x, activation);
    step_end(b, &step);
    return build_uniform(b, x, unit, zero);
}

static bool same_rearrangement(const struct builder *b, const struct value *x,
                               const struct value *y)
{
    if (!x->stand_in || !y->stand_in ||
        !shape_equal(value_origin_shape(b, x), value_origin_shape(b, y)))
        return false;
    if (!x->order || !y->order)
        return x->order == y->order;
    return memcmp(x->order, y->order, (size_t)dims_count(x->dims) * sizeof *x->order) == 0;
}

static int64_t held_at(const struct value *x, int64_t i)
{
    return x->stand_in && x->order ? x->order[i] : i;
}

/* Sets `*made` if `gate` has one number for each channel of `x`, as in squeeze-and-excite. */
static bool try_channel_product(struct builder *b, const struct value *x, const struct value *gate,
                                struct dims dims, const struct value **made)
{
    struct node node = {NODE_CHANNEL_PRODUCT, .input_count = 2,
                        .inputs = {x->stand_in ? x->origin : x->tensor,
                                   gate->stand_in ? gate->origin : gate->tensor}};
    struct shape shape = b->graph->tensors[node.inputs[0]].shape;
    int64_t area = (int64_t)shape_area(shape);
    if (area == 1 || !dims_equal(x->dims, dims) ||
        !shape_equal(b->graph->tensors[node.inputs[1]].shape, (struct shape){shape.c, 1, 1}))
        return true;
    struct walk walk = walk_broadcast(gate->dims, dims);
    int last = dims.rank - 1;
    for (int64_t row = 0, i = 0; i < dims_count(dims); row++) {
        int64_t start = walk_row_start(&walk, row);
        for (int64_t column = 0; column < dims.at[last]; column++, i++)
            if ((uint64_t)(held_at(x, i) - held_at(gate, start + column * walk.strides[last]) *
                                               area) >= (uint64_t)area)
                return true;
    }
    return (*made = build_on(b, &node, x, x->stand_in, x->nonnegative && gate->nonnegative)) !=
           NULL;
}

static const struct value *combine_on_host(struct builder *b, enum eltwise_op op,
                                           struct value_list inputs)
{
    const struct value *result = inputs.items[0];
    for (int i = 1; i < inputs.count; i++)
        result = emit_host_pair(b, graph_eltwise_operator(op), result, inputs.items[i]);
    return result;
}

/* May replace the inputs with their broadcasts. */
static const struct value *combine(struct builder *b, enum eltwise_op op, struct value_list inputs)
{
    const struct value **items = inputs.items, *made = NULL;
    struct dims dims = items[0]->dims;
    for (int i = 0; i < inputs.count; i++) {
        if (!dims_broadcast(dims, items[i]->dims, &dims, b->err))
            return NULL;
        if (items[i]->numbers)
            return combine_on_host(b, op, inputs);
    }
    for (int i = 0; op == ELTWISE_PRODUCT && !made && i < 2; i++)
        if (!try_channel_product(b, items[i], items[1 - i], dims, &made))
            return NULL;
    if (made)
        return made;
    bool on_origin = prefers_origin(b, items[0]), nonnegative = true;
    for (int i = 0; i < inputs.count; i++) {
        struct walk walk = walk_broadcast(items[i]->dims, dims);
        if (dims.rank == 4 && !dims_equal(items[i]->dims, dims) &&
            !(items[i] = emit_walk(b, items[i], &walk)))
            return NULL;
        if (!dims_equal(items[i]->dims, dims) ||
            !shape_equal(value_shape(b, items[i]), value_shape(b, items[0])))
            return combine_on_host(b, op, inputs);
        on_origin = on_origin && same_rearrangement(b, items[0], items[i]);
        nonnegative &= items[i]->nonnegative;
    }
    struct node node = {NODE_ELTWISE, .input_count = inputs.count, .op = op};
    for (int i = 0; i < inputs.count; i++)
        node.inputs[i] = on_origin ? items[i]->origin : items[i]->tensor;
    return build_on(b, &node, items[0], on_origin, nonnegative);
}

const struct value *emit_eltwise(struct builder *b, enum eltwise_op op, struct value_list inputs)
{
    if (inputs.count == 1)
        return emit_identity(b, inputs.items[0]);
    const struct value *items[NODE_MAX_TENSORS];
    struct value_list batch = {items};
    for (int i = 0; i < inputs.count; i++) {
        if (batch.count == (op == ELTWISE_PRODUCT ? 2 : NODE_MAX_TENSORS)) {
            struct source_step step;
            if (!step_begin(b, "part", &step))
                return NULL;
            items[0] = combine(b, op, batch);
            batch.count = 1;
            step_end(b, &step);
        }
        items[batch.count++] = inputs.items[i];
        if (!items[0] || !inputs.items[i])
            return NULL;
    }
    return batch.count ? combine(b, op, batch) : invalid(b, "it has no inputs");
}
