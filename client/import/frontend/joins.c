/* Joining, splitting and padding. */
#include "client/import/frontend/builder.h"

#include <string.h>

enum { MAX_PARTS = 64 };

static const struct value *join_numbers(struct builder *b, struct value_list inputs, int axis,
                                        struct dims dims)
{
    float *numbers;
    struct value *joined = emit_constant(b, dims, &numbers);
    if (!joined)
        return NULL;
    int64_t rows = dims_count(dims) ? dims_span(dims, 0, axis) : 0;
    for (int64_t row = 0; row < rows; row++) {
        for (int i = 0; i < inputs.count; i++) {
            size_t length = (size_t)dims_span(inputs.items[i]->dims, axis, dims.rank);
            memcpy(numbers, inputs.items[i]->numbers + row * length, length * sizeof *numbers);
            numbers += length;
        }
    }
    joined->integers = inputs.items[0]->integers;
    return joined;
}

/* Joins tensors whose planes are of one size, in several steps if one node cannot take all. */
static struct value *join_channels(struct builder *b, struct value_list inputs, struct dims dims)
{
    struct node node = {NODE_CONCAT};
    struct shape shape = value_shape(b, inputs.items[0]);
    shape.c = 0;
    for (int i = 0; i < inputs.count; i++) {
        if (node.input_count == NODE_MAX_TENSORS) {
            struct step step;
            if (!step_begin(b, "part", &step))
                return NULL;
            const struct value *so_far =
                emit_node(b, &node, (struct dims){4, {1, shape.c, shape.h, shape.w}}, shape);
            step_end(b, &step);
            if (!so_far)
                return NULL;
            node = (struct node){NODE_CONCAT, .input_count = 1, .inputs = {so_far->tensor}};
        }
        node.inputs[node.input_count++] = inputs.items[i]->tensor;
        shape.c += value_shape(b, inputs.items[i]).c;
    }
    return emit_node(b, &node, dims, shape);
}

static bool joins_channels(const struct builder *b, struct value_list inputs, int axis,
                           struct dims dims)
{
    struct shape shape = dims_shape(dims);
    for (int i = 0; i < inputs.count; i++) {
        struct shape part = value_shape(b, inputs.items[i]);
        if (part.h != shape.h || part.w != shape.w)
            return false;
    }
    return dims_span(dims, 0, axis) == 1;
}

/* Lists the values that were joined, looking into those that are joins themselves. */
static bool remember_parts(struct builder *b, struct value_list inputs, struct value *joined)
{
    struct value_list parts = {SCRATCH(b, const struct value *, MAX_PARTS)};
    if (!parts.items)
        return false;
    for (int i = 0; i < inputs.count; i++) {
        const struct value *input = inputs.items[i];
        struct value_list inner = input->parts.count ? input->parts : ONLY(input);
        if (parts.count + inner.count > MAX_PARTS ||
            input->softmax_width != inputs.items[0]->softmax_width)
            return true;
        for (int j = 0; j < inner.count; j++)
            parts.items[parts.count++] = inner.items[j];
    }
    joined->parts = parts;
    joined->join = joined;
    joined->softmax_width = inputs.items[0]->softmax_width;
    return true;
}

const struct value *emit_concat(struct builder *b, struct value_list inputs, int64_t given_axis)
{
    const struct value *first = inputs.items[0];
    if (inputs.count == 1)
        return emit_identity(b, first);
    int axis;
    if (!dims_axis(first->dims.rank, given_axis, &axis, b->err))
        return NULL;
    struct dims dims = first->dims;
    dims.at[axis] = 0;
    int constants = 0;
    bool nonnegative = true;
    for (int i = 0; i < inputs.count; i++) {
        struct dims other = inputs.items[i]->dims;
        other.at[axis] = dims.at[axis];
        if (!dims_equal(other, dims))
            return invalid(b, "%s and %s cannot be joined along axis %d",
                           dims_text(first->dims).text, dims_text(inputs.items[i]->dims).text,
                           axis);
        dims.at[axis] += inputs.items[i]->dims.at[axis];
        constants += inputs.items[i]->numbers != NULL;
        nonnegative &= inputs.items[i]->nonnegative;
    }
    if (!dims_check(dims, b->err))
        return NULL;
    if (constants == inputs.count)
        return join_numbers(b, inputs, axis, dims);
    if (constants)
        return emit_unsupported(b, inputs, dims, "TIDL cannot join a constant to a tensor");

    struct value *joined =
        joins_channels(b, inputs, axis, dims)
            ? join_channels(b, inputs, dims)
            : emit_unsupported(b, inputs, dims, "TIDL joins only channels, not axis %d of %s", axis,
                               dims_text(dims).text);
    if (!joined)
        return NULL;
    joined->nonnegative = nonnegative;
    bool end_to_end = dims_span(dims, 0, axis) == 1;
    bool priors = first->priors || (first->parts.count && first->parts.items[0]->priors);
    return !(end_to_end || priors) || remember_parts(b, inputs, joined) ? joined : NULL;
}

static bool split_channels(struct builder *b, const struct value *x, const int64_t *sizes,
                           const char *const *names, int count)
{
    struct node node = {NODE_SLICE, .input_count = 1, .inputs = {x->tensor}, .output_count = count};
    for (int i = 0; i < count; i++) {
        struct dims dims = x->dims;
        dims.at[1] = sizes[i];
        struct value *piece = value_new(b, names[i], dims, dims_shape(dims));
        if (!builder_bind(b, names[i], piece))
            return false;
        piece->nonnegative = x->nonnegative;
        node.outputs[i] = piece->tensor;
    }
    return builder_append(b, &node);
}

bool emit_split(struct builder *b, const struct value *x, int axis, const int64_t *sizes,
                const char *const *names, int count)
{
    int64_t left = x->dims.at[axis];
    for (int i = 0; i < count && left >= 0; i++)
        left = sizes[i] < 0 ? -1 : left - sizes[i];
    if (left != 0)
        return fail(b->err, ERR_INVALID_MODEL, "its %d pieces do not make up axis %d of %s", count,
                    axis, dims_text(x->dims).text);
    if (!x->numbers && !x->order && !x->stand_in && axis == 1 && x->dims.at[0] == 1 && count > 1 &&
        count <= NODE_MAX_TENSORS && x->dims.rank <= 4 &&
        shape_equal(value_shape(b, x), dims_shape(x->dims)))
        return split_channels(b, x, sizes, names, count);

    struct walk walk = walk_broadcast(x->dims, x->dims);
    for (int i = 0; i < count; i++) {
        walk.dims.at[axis] = sizes[i];
        b->output = names[i];
        if (!builder_bind(b, names[i], emit_walk(b, x, &walk)))
            return false;
        walk.start += sizes[i] * walk.strides[axis];
    }
    return true;
}

const struct value *emit_pad(struct builder *b, const struct value *x, const int64_t *before,
                             const int64_t *after, float value)
{
    struct walk walk = walk_broadcast(x->dims, x->dims);
    bool adds = false;
    bool removes = false;
    bool planes_only = x->dims.rank == 4;
    for (int i = 0; i < x->dims.rank; i++) {
        if (MIN(before[i], after[i]) < -WINDOW_MAX || MAX(before[i], after[i]) > WINDOW_MAX)
            return invalid(b, "a padding is beyond %d", WINDOW_MAX);
        walk.dims.at[i] += before[i] + after[i];
        walk.start -= before[i] * walk.strides[i];
        adds |= before[i] > 0 || after[i] > 0;
        removes |= before[i] < 0 || after[i] < 0;
        planes_only &= i >= 2 || (before[i] == 0 && after[i] == 0);
    }
    if (!adds)
        return removes ? emit_walk(b, x, &walk) : emit_identity(b, x);
    struct value *padded = emit_unsupported(
        b, ONLY(x), walk.dims,
        "TIDL pads only rows and columns, with zeros, as part of a convolution or pooling");
    if (padded && planes_only && !removes && !x->numbers) {
        padded->unpadded = x;
        padded->border = (struct node_window){.top = (int32_t)before[2],
                                              .left = (int32_t)before[3],
                                              .bottom = (int32_t)after[2],
                                              .right = (int32_t)after[3]};
        padded->border_value = value;
    }
    return padded;
}
