/*
 * Operators that treat each element alone. They do not care about layout, so on a rearrangement
 * that TIDL cannot make they work on its origin, and the result is the same rearrangement of that.
 */
#include "client/import/frontend/builder.h"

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

static struct value *build_on(struct builder *b, struct node *node, const struct value *x,
                              bool on_origin)
{
    struct shape shape = b->graph->tensors[node->inputs[0]].shape;
    struct value *made = emit_node(b, node, x->dims, shape);
    if (made && on_origin) {
        made->order = x->order;
        made->tensor = x->tensor;
        made->stand_in = true;
    }
    return made;
}

static struct value *build_per_channel(struct builder *b, struct node *node, const struct value *x,
                                       const struct operand *operands, int count)
{
    if (x->numbers)
        return emit_unsupported(b, ONLY(x), x->dims, "its input is a constant");
    struct dims dims = x->dims;
    for (int i = 0; i < count; i++)
        if (operands[i].constant &&
            !dims_broadcast(dims, operands[i].constant->dims, &dims, b->err))
            return NULL;
    for (int on_origin = x->stand_in; on_origin >= 0 && dims_equal(dims, x->dims); on_origin--) {
        node->input_count = 1;
        node->inputs[0] = on_origin ? x->origin : x->tensor;
        struct shape shape = b->graph->tensors[node->inputs[0]].shape;
        bool fits = true;
        for (int i = 0; i < count; i++) {
            const struct operand *operand = &operands[i];
            if (!graph_new_floats(b->graph, (uint64_t)shape.c, operand->otherwise, operand->floats,
                                  b->err))
                return NULL;
            fits &= !operand->constant || spread(x, operand->constant, on_origin ? x->order : NULL,
                                                 shape, operand->floats->data);
        }
        if (fits)
            return build_on(b, node, x, on_origin);
    }
    return emit_unsupported(b, ONLY(x), dims, "TIDL takes one constant for each channel, no more");
}

const struct value *emit_affine(struct builder *b, const struct value *x,
                                const struct value *factor, const struct value *offset,
                                bool learned)
{
    struct node node = {NODE_AFFINE, .learned = learned};
    const struct operand operands[] = {{&node.weights, factor, 1}, {&node.biases, offset, 0}};
    return x ? build_per_channel(b, &node, x, operands, 2) : NULL;
}

static const struct value *build_uniform(struct builder *b, const struct value *x, float factor,
                                         float offset)
{
    struct node node = {NODE_AFFINE};
    const struct operand operands[] = {{&node.weights, NULL, factor}, {&node.biases, NULL, offset}};
    return x ? build_per_channel(b, &node, x, operands, 2) : NULL;
}

const struct value *emit_scaled(struct builder *b, const struct value *x, float factor,
                                float offset, const char *suffix)
{
    struct step step;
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

const struct value *emit_batch_norm(struct builder *b, const struct value *x,
                                    const struct batch_norm *norm)
{
    struct dims dims = {x->dims.rank, {1, x->dims.at[1], 1, 1, 1, 1, 1, 1}};
    float *factors;
    float *offsets;
    const struct value *factor = emit_constant(b, dims, &factors);
    const struct value *offset = factor ? emit_constant(b, dims, &offsets) : NULL;
    if (!offset)
        return NULL;
    for (int64_t c = 0; c < dims.at[1]; c++) {
        double deviation = sqrt(norm->variance[c] / norm->divisor + norm->epsilon);
        double gain = (norm->gamma ? norm->gamma[c] : 1) / deviation;
        factors[c] = (float)gain;
        offsets[c] =
            (float)((norm->beta ? norm->beta[c] : 0) - gain * norm->mean[c] / norm->divisor);
    }
    return emit_affine(b, x, factor, offset, true);
}

const struct value *emit_prelu(struct builder *b, const struct value *x, const struct value *slopes,
                               bool learned)
{
    struct node node = {NODE_ACTIVATION, .activation = ACT_PRELU, .learned = learned};
    if (!x || !slopes)
        return NULL;
    return build_per_channel(b, &node, x, &(struct operand){&node.slopes, slopes}, 1);
}

static const struct value *build_rectifier(struct builder *b, const struct value *x,
                                           enum activation activation)
{
    struct node node = {NODE_ACTIVATION, .activation = activation};
    struct value *made = x ? build_per_channel(b, &node, x, NULL, 0) : NULL;
    if (made)
        made->nonnegative = true;
    return made;
}

const struct value *emit_leaky_relu(struct builder *b, const struct value *x, float slope)
{
    if (slope == 0)
        return build_rectifier(b, x, ACT_RELU);
    return emit_prelu(b, x, emit_scalar(b, slope), false);
}

/* Any other clip is a ReLU or ReLU6 between a scaling and its inverse. */
const struct value *emit_clip(struct builder *b, const struct value *x, float low, float high)
{
    const float unbounded = 1e30F; /* exporters write the greatest float for "no limit" */
    bool has_low = low > -unbounded;
    bool has_high = high < unbounded;
    if (!(low < high))
        return invalid(b, "its lower limit %g is not below its upper limit %g", low, high);
    if (!has_low && !has_high)
        return emit_identity(b, x);
    enum activation activation = has_low && has_high ? ACT_RELU6 : ACT_RELU;
    float zero = has_low ? low : high;
    float unit = activation == ACT_RELU6 ? (high - low) / 6 : has_low ? 1.0F : -1.0F;
    if (zero == 0 && unit == 1)
        return build_rectifier(b, x, activation);

    struct step step;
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
        !shape_equal(b->graph->tensors[x->origin].shape, b->graph->tensors[y->origin].shape))
        return false;
    if (!x->order || !y->order)
        return x->order == y->order;
    return memcmp(x->order, y->order, (size_t)dims_count(x->dims) * sizeof *x->order) == 0;
}

static const struct value *combine(struct builder *b, enum eltwise_op op, struct value_list inputs)
{
    const struct value *first = inputs.items[0];
    struct dims dims = first->dims;
    bool alike = true;
    bool on_origin = true;
    for (int i = 0; i < inputs.count; i++) {
        const struct value *x = inputs.items[i];
        if (!dims_broadcast(dims, x->dims, &dims, b->err))
            return NULL;
        alike = alike && !x->numbers && dims_equal(x->dims, first->dims) &&
                shape_equal(value_shape(b, x), value_shape(b, first));
        on_origin = on_origin && alike && same_rearrangement(b, first, x);
    }
    if (!alike)
        return emit_unsupported(
            b, inputs, dims, "TIDL combines only computed tensors of one shape, not %s and %s",
            dims_text(first->dims).text, dims_text(inputs.items[inputs.count - 1]->dims).text);
    struct node node = {NODE_ELTWISE, .input_count = inputs.count, .op = op};
    for (int i = 0; i < inputs.count; i++)
        node.inputs[i] = on_origin ? inputs.items[i]->origin : inputs.items[i]->tensor;
    return build_on(b, &node, first, on_origin);
}

const struct value *emit_eltwise(struct builder *b, enum eltwise_op op, struct value_list inputs)
{
    if (inputs.count == 1)
        return emit_identity(b, inputs.items[0]);
    const struct value *items[NODE_MAX_TENSORS];
    struct value_list batch = {items};
    for (int i = 0; i < inputs.count; i++) {
        if (batch.count == (op == ELTWISE_PRODUCT ? 2 : NODE_MAX_TENSORS)) {
            struct step step;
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
