/* Joining, splitting and padding. */
#include "client/import/frontend/operators.h"

#include <float.h>

enum { MAX_PARTS = 64 };

static const struct value *join_numbers(struct builder *b, struct value_list inputs, int axis,
                                        struct dims dims)
{
    struct value *joined = emit_typed(b, dims, inputs.items[0]->type);
    int64_t rows = joined && dims_count(dims) ? dims_span(dims, 0, axis) : 0;
    for (int64_t row = 0, at = 0; row < rows; row++) {
        for (int i = 0; i < inputs.count; i++) {
            int64_t length = dims_span(inputs.items[i]->dims, axis, dims.rank);
            for (int64_t j = 0; j < length; j++)
                constant_set(joined, at++, constant_number(inputs.items[i], row * length + j));
        }
    }
    return joined;
}

static struct value *join_on_host(struct builder *b, struct value_list inputs, int axis,
                                  struct dims dims)
{
    static const char key;
    const char *text = pool_printf(&b->scratch, b->err,
                                   "an 8-bit Concat joins computed channels, not axis %d of %s",
                                   axis, dims_text(dims).text);
    struct reason reason = {text, &key};
    const struct value *items[TAIL_MAX_OPERANDS];
    struct value_list batch = {items};
    struct tail_operation operation = {TAIL_CONCAT, dims, {axis}};
    operation.dims.at[axis] = 0;
    for (int i = 0; text && i < inputs.count; i++) {
        if (batch.count == TAIL_MAX_OPERANDS) {
            items[0] = emit_operation(b, operation, batch, operation.dims, reason);
            batch.count = 1;
        }
        if (inputs.items[i]->dims.at[axis] > 0)
            items[batch.count++] = inputs.items[i];
        operation.dims.at[axis] += inputs.items[i]->dims.at[axis];
    }
    return text ? emit_operation(b, operation, batch, dims, reason) : NULL;
}

/* Joins tensors whose planes are of one size, in several steps if one node cannot take all. */
static struct value *join_channels(struct builder *b, struct value_list inputs, struct dims dims)
{
    struct node node = {NODE_CONCAT};
    struct shape shape = value_shape(b, inputs.items[0]);
    shape.c = 0;
    for (int i = 0; i < inputs.count; i++) {
        if (node.input_count == NODE_MAX_TENSORS) {
            struct source_step step;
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
    struct value *joined = !constants && joins_channels(b, inputs, axis, dims)
                               ? join_channels(b, inputs, dims)
                               : join_on_host(b, inputs, axis, dims);
    if (!joined)
        return NULL;
    joined->nonnegative = nonnegative;
    joined->type = first->type;
    bool end_to_end = dims_span(dims, 0, axis) == 1;
    bool priors = first->priors || (first->parts.count && first->parts.items[0]->priors);
    return !(end_to_end || priors) || remember_parts(b, inputs, joined) ? joined : NULL;
}

const struct value *emit_slice(struct builder *b, const struct value *x, const struct walk *walk)
{
    if (x->numbers || dims_count(walk->dims) > 0)
        return emit_walk(b, x, walk);
    return emit_unsupported(b, ONLY(x), UNKNOWN_DIMS, "its output would be %s, which is empty",
                            dims_text(walk->dims).text);
}

static bool split_channels(struct builder *b, const struct value *x, const int64_t *sizes,
                           const char *const *names, struct value_list pieces)
{
    int count = pieces.count;
    struct node node = {NODE_SLICE, .input_count = 1, .inputs = {x->tensor}, .output_count = count};
    for (int i = 0; i < count; i++) {
        struct dims dims = x->dims;
        dims.at[1] = sizes[i];
        struct value *piece = value_new(b, names[i], dims, dims_shape(dims));
        if (!(pieces.items[i] = piece))
            return false;
        piece->nonnegative = x->nonnegative;
        piece->type = x->type;
        node.outputs[i] = piece->tensor;
    }
    return builder_append(b, &node);
}

bool emit_pieces(struct builder *b, const struct value *x, int axis, const int64_t *sizes,
                 const char *const *names, struct value_list pieces)
{
    int count = pieces.count;
    int64_t left = x->dims.at[axis];
    bool any_empty = false;
    for (int i = 0; i < count && left >= 0; i++) {
        left = sizes[i] < 0 ? -1 : left - sizes[i];
        any_empty |= sizes[i] == 0;
    }
    if (left != 0)
        return fail(b->err, ERR_INVALID_MODEL, "its %d pieces do not make up axis %d of %s", count,
                    axis, dims_text(x->dims).text);
    if (!x->numbers && !x->order && !x->stand_in && axis == 1 && x->dims.at[0] == 1 && count > 1 &&
        !any_empty && count <= NODE_MAX_TENSORS && x->dims.rank <= 4 &&
        shape_equal(value_shape(b, x), dims_shape(x->dims)))
        return split_channels(b, x, sizes, names, pieces);

    struct walk walk = walk_broadcast(x->dims, x->dims);
    for (int i = 0; i < count; i++) {
        walk.dims.at[axis] = sizes[i];
        b->output = names[i];
        if (!(pieces.items[i] = emit_slice(b, x, &walk)))
            return false;
        walk.start += sizes[i] * walk.strides[axis];
    }
    return true;
}

bool emit_split(struct builder *b, const struct value *x, int axis, const int64_t *sizes,
                const char *const *names, int count)
{
    struct value_list pieces = {SCRATCH(b, const struct value *, count), count};
    bool ok = pieces.items && emit_pieces(b, x, axis, sizes, names, pieces);
    for (int i = 0; ok && i < count; i++)
        ok = builder_bind(b, names[i], pieces.items[i]);
    return ok;
}

static struct value *add_border(struct builder *b, const struct value *x,
                                const struct tail_operation *pad)
{
    struct dims dims = pad->dims;
    const double *before = pad->arguments + 1;
    if (x->numbers || x->stand_in || pad->arguments[0] != 0 || dims.rank != 4 || dims.at[0] != 1)
        return emit_operation(b, *pad, ONLY(x), dims,
                              reason_of("8-bit layers pad only planes, with zeros"));
    struct node node = {NODE_STRIDED_SLICE};
    for (int i = 0; i < AXIS_COUNT; i++)
        node.axes[i] = (struct axis_map){-(int32_t)before[1 + i], 1};
    return emit_on_planes(b, &node, x, dims);
}

const struct value *emit_pad(struct builder *b, const struct value *x, const int64_t *before,
                             const int64_t *after, float value)
{
    if (!x)
        return NULL;
    struct walk kept = walk_broadcast(x->dims, x->dims);
    struct tail_operation pad = {TAIL_PAD, x->dims, {CLAMP(value, -FLT_MAX, FLT_MAX)}};
    bool planes_only = x->dims.rank == 4;
    for (int i = 0; i < x->dims.rank; i++) {
        if (MIN(before[i], after[i]) < -WINDOW_MAX || MAX(before[i], after[i]) > WINDOW_MAX)
            return invalid(b, "a padding is beyond %d", WINDOW_MAX);
        kept.dims.at[i] += MIN(before[i], 0) + MIN(after[i], 0);
        kept.start -= MIN(before[i], 0) * kept.strides[i];
        pad.dims.at[i] += before[i] + after[i];
        pad.arguments[1 + i] = (double)MAX(before[i], 0);
        planes_only &= i >= 2 || (before[i] <= 0 && after[i] <= 0);
    }
    if (!dims_equal(kept.dims, x->dims))
        x = emit_walk(b, x, &kept);
    if (!x || dims_equal(pad.dims, x->dims))
        return emit_identity(b, x);
    struct value *padded = add_border(b, x, &pad);
    if (!padded)
        return NULL;
    padded->nonnegative = x->nonnegative && value >= 0;
    if (planes_only && !x->numbers) {
        padded->unpadded = x;
        padded->border = (struct node_window){.top = (int32_t)MAX(before[2], 0),
                                              .left = (int32_t)MAX(before[3], 0),
                                              .bottom = (int32_t)MAX(after[2], 0),
                                              .right = (int32_t)MAX(after[3], 0)};
        padded->border_value = value;
    }
    return padded;
}
