/* ONNX operators that make constants, ask for shapes or move elements. */
#include "client/import/onnx/onnx.h"

#include <math.h>

static const struct value *constant(struct onnx_node *node)
{
    struct builder *b = node->b;
    const Onnx__Attribute *a = onnx_attribute(node, "value", ATTRIBUTE_TENSOR);
    if (a && a->t)
        return onnx_tensor(node, a->t);
    if ((a = onnx_attribute(node, "value_int", ATTRIBUTE_INT)))
        return emit_integers(b, (struct dims){0}, &a->i);
    if ((a = onnx_attribute(node, "value_ints", ATTRIBUTE_INTS)))
        return emit_integers(b, (struct dims){1, {(int64_t)a->n_ints}}, a->ints);
    if ((a = onnx_attribute(node, "value_float", ATTRIBUTE_FLOAT)))
        return emit_scalar(b, a->f);
    if (!(a = onnx_attribute(node, "value_floats", ATTRIBUTE_FLOATS)))
        return onnx_lacking(node, UNKNOWN_DIMS);
    float *numbers;
    const struct value *list = emit_constant(b, (struct dims){1, {(int64_t)a->n_floats}}, &numbers);
    for (size_t i = 0; list && i < a->n_floats; i++)
        numbers[i] = a->floats[i];
    return list;
}

/* A list with a number for each axis. */
static bool get_dims(struct onnx_node *node, const char *name, int input, struct dims *dims)
{
    struct ints given;
    if (!onnx_ints(node, name, input, &given))
        return false;
    if (given.count > DIMS_MAX_RANK)
        return fail(node->b->err, ERR_UNSUPPORTED, "its %s has %d axes, and the limit is %d", name,
                    given.count, DIMS_MAX_RANK);
    *dims = (struct dims){given.count};
    for (int i = 0; i < given.count; i++)
        dims->at[i] = given.at[i];
    return true;
}

static const struct value *constant_of_shape(struct onnx_node *node)
{
    const Onnx__Attribute *given = onnx_attribute(node, "value", ATTRIBUTE_TENSOR);
    const struct value *one =
        given && given->t ? onnx_tensor(node, given->t) : emit_scalar(node->b, 0);
    struct walk walk = {0};
    if (!one || !get_dims(node, "shape", 0, &walk.dims))
        return NULL;
    return dims_count(one->dims) ? emit_walk(node->b, one, &walk)
                                 : invalid(node->b, "its value is empty");
}

static const struct value *range(struct onnx_node *node)
{
    long double start_limit_step[3];
    for (int i = 0; i < 3; i++) {
        if (dims_count(node->inputs.items[i]->dims) != 1)
            return invalid(node->b, "input %d is not one number", i + 1);
        start_limit_step[i] = constant_number(node->inputs.items[i], 0);
    }
    long double start = start_limit_step[0], step = start_limit_step[2];
    long double count = ceill((start_limit_step[1] - start) / step);
    if (node->x->type.format == NUMBER_FLOAT) /* 0.3 / 0.1 is 3 in float, and above it exactly */
        count = ceilf((float)(start_limit_step[1] - start) / (float)step);
    struct dims dims = {1, {count > 0 ? (int64_t)MIN(count, INT32_MAX) : 0}};
    struct value *list = emit_typed(node->b, dims, node->x->type);
    for (int64_t i = 0; list && i < dims.at[0]; i++)
        constant_set(list, i, number_as(list->type, start + (long double)i * step));
    return list;
}

/* A position counted from the end if negative, then held between two bounds. */
static int64_t position(int64_t given, int64_t size, int64_t low, int64_t high)
{
    given += given < 0 ? size : 0;
    return CLAMP(given, low, high);
}

static const struct value *shape(struct onnx_node *node)
{
    int rank = node->x->dims.rank;
    int64_t start = position(onnx_int(node, "start", 0), rank, 0, rank);
    int64_t end = position(onnx_int(node, "end", rank), rank, start, rank);
    return emit_integers(node->b, (struct dims){1, {end - start}}, node->x->dims.at + start);
}

static const struct value *size(struct onnx_node *node)
{
    return emit_integers(node->b, (struct dims){0}, &(int64_t){dims_count(node->x->dims)});
}

static const struct value *dropout(struct onnx_node *node)
{
    if (onnx_number(node, NULL, 2, 0) != 0 && onnx_number(node, NULL, 1, 0.5F) != 0)
        return emit_unsupported(node->b, node->inputs, node->x->dims,
                                "it is in training mode; call model.eval() before exporting");
    return emit_identity(node->b, node->x);
}

static const struct value *identity(struct onnx_node *node)
{
    return emit_identity(node->b, node->x);
}

static const struct value *reshape(struct onnx_node *node)
{
    struct dims in = node->x->dims;
    struct dims dims;
    if (!get_dims(node, "shape", 1, &dims))
        return NULL;
    /* The batch that the model was traced with is written into the shapes that it does not measure.
     */
    bool measured = node->proto->n_input > 1 && names_get(&node->measured, node->proto->input[1]);
    if (!node->x->numbers && !measured && node->batch > 1 && dims.rank && dims.at[0] > 0 &&
        dims.at[0] % node->batch == 0)
        dims.at[0] /= node->batch;
    bool zero_copies = !onnx_int(node, "allowzero", 0);
    for (int i = 0; i < MIN(dims.rank, in.rank); i++)
        if (dims.at[i] == 0 && zero_copies)
            dims.at[i] = in.at[i];
    return emit_reshape(node->b, node->x, dims);
}

static const struct value *flatten(struct onnx_node *node)
{
    struct dims in = node->x->dims;
    int axis = (int)position(onnx_int(node, "axis", 1), in.rank, 0, in.rank);
    return emit_reshape(node->b, node->x,
                        (struct dims){2, {dims_span(in, 0, axis), dims_span(in, axis, in.rank)}});
}

static const struct value *squeeze(struct onnx_node *node)
{
    unsigned axes;
    return onnx_axes(node, node->x->dims.rank, &axes) ? emit_squeeze(node->b, node->x, axes) : NULL;
}

static const struct value *unsqueeze(struct onnx_node *node)
{
    struct dims given;
    unsigned axes;
    if (!get_dims(node, "axes", 1, &given) ||
        !onnx_axes(node, node->x->dims.rank + given.rank, &axes))
        return NULL;
    return emit_unsqueeze(node->b, node->x, axes);
}

static const struct value *transpose(struct onnx_node *node)
{
    struct dims order;
    if (!get_dims(node, "perm", NO_INPUT, &order))
        return NULL;
    if (order.rank == 0)
        for (; order.rank < node->x->dims.rank; order.rank++)
            order.at[order.rank] = -1 - order.rank;
    return emit_transpose(node->b, node->x, order);
}

static const struct value *expand(struct onnx_node *node)
{
    struct dims dims;
    return get_dims(node, "shape", 1, &dims) ? emit_expand(node->b, node->x, dims) : NULL;
}

static const struct value *slice(struct onnx_node *node)
{
    struct ints starts;
    struct ints ends;
    struct ints axes;
    struct ints steps;
    if (!onnx_ints(node, "starts", 1, &starts) || !onnx_ints(node, "ends", 2, &ends) ||
        !onnx_ints(node, "axes", 3, &axes) || !onnx_ints(node, "steps", 4, &steps))
        return NULL;
    if (ends.count != starts.count)
        return invalid(node->b, "it has %d starts and %d ends", starts.count, ends.count);
    struct walk walk = walk_broadcast(node->x->dims, node->x->dims);
    for (int i = 0; i < starts.count; i++) {
        int axis;
        if (!dims_axis(walk.dims.rank, i < axes.count ? axes.at[i] : i, &axis, node->b->err))
            return NULL;
        int64_t step = i < steps.count ? steps.at[i] : 1;
        if (step == 0)
            return invalid(node->b, "it has a step of 0");
        walk_slice(&walk, axis, starts.at[i], ends.at[i], step);
    }
    return emit_slice(node->b, node->x, &walk);
}

static const struct value *gather(struct onnx_node *node)
{
    int axis;
    if (!dims_axis(node->x->dims.rank, onnx_int(node, "axis", 0), &axis, node->b->err))
        return NULL;
    return emit_take(node->b, node->x, axis, onnx_input(node, 1));
}

static const struct value *gather_positions(struct onnx_node *node)
{
    if (onnx_int(node, "batch_dims", 0))
        return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS, "its batch_dims is not read");
    return emit_take_positions(node->b, node->x, onnx_input(node, 1));
}

/* PyTorch writes this for an assignment to a slice, as in YOLOv5's decoding. */
static const struct value *scatter(struct onnx_node *node)
{
    static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};
    struct builder *b = node->b;
    const struct value *x = node->x, *positions = onnx_input(node, 1),
                       *updates = onnx_input(node, 2);
    int reduction = onnx_choice(node, "reduction", reductions), last = positions->dims.rank - 1;
    int64_t depth = last < 0 ? 0 : positions->dims.at[last], count = dims_count(updates->dims);
    if (reduction < 0)
        return NULL;
    if (reduction > 0 || !positions->numbers)
        return emit_unsupported(b, node->inputs, x->dims,
                                "only plain assignment to constant positions is read");
    int64_t run =
        depth >= 1 && depth <= x->dims.rank ? dims_span(x->dims, (int)depth, x->dims.rank) : 0;
    if (count == 0 || dims_span(positions->dims, 0, last) * run != count)
        return invalid(b, "its indices of %s do not suit its updates of %s",
                       dims_text(positions->dims).text, dims_text(updates->dims).text);
    int32_t *targets = SCRATCH(b, int32_t, count);
    for (int64_t row = 0; targets && row < count / run; row++) {
        int64_t at = 0;
        for (int i = 0; i < depth; i++) {
            int64_t index = constant_whole(positions, row * depth + i), size = x->dims.at[i];
            if (index < -size || index >= size)
                return invalid(b, "axis %d of %s has no index %lld", i, dims_text(x->dims).text,
                               (long long)index);
            at = at * size + (index < 0 ? index + size : index);
        }
        for (int64_t i = 0; i < run; i++)
            targets[row * run + i] = (int32_t)(at * run + i);
    }
    return targets ? emit_assigned(b, x, targets, updates) : NULL;
}

static const struct value *tile(struct onnx_node *node)
{
    struct dims repeats;
    return get_dims(node, "repeats", 1, &repeats) ? emit_tile(node->b, node->x, repeats) : NULL;
}

/* DepthToSpace and SpaceToDepth. */
static const struct value *move_blocks(struct onnx_node *node)
{
    static const char *const modes[] = {"DCR", "CRD", NULL};
    int mode = onnx_choice(node, "mode", modes);
    return mode < 0 ? NULL
                    : emit_blocks(node->b, node->x, onnx_int(node, "blocksize", 0),
                                  node->b->type[0] == 'D', mode == 0);
}

static const struct value *concat(struct onnx_node *node)
{
    return emit_concat(node->b, node->inputs, onnx_int(node, "axis", 1));
}

static const struct value *split(struct onnx_node *node)
{
    struct builder *b = node->b;
    int count = (int)node->proto->n_output;
    struct ints sizes;
    int axis;
    if (!onnx_ints(node, "split", 1, &sizes) ||
        !dims_axis(node->x->dims.rank, onnx_int(node, "axis", 0), &axis, b->err))
        return NULL;
    if (onnx_int(node, "num_outputs", count) != count)
        return invalid(b, "it has %d outputs, and num_outputs says otherwise", count);
    if (count > ONNX_MAX_INTS || (sizes.count && sizes.count != count))
        return invalid(b, "it has %d sizes for %d outputs", sizes.count, count);
    int64_t length = node->x->dims.at[axis];
    int64_t each = DIVIDE_UP(length, count);
    for (int i = 0; !sizes.count && i < count; i++)
        sizes.at[i] = MIN(each, length - i * each);
    return emit_split(b, node->x, axis, sizes.at, (const char *const *)node->proto->output, count)
               ? &onnx_outputs_bound
               : NULL;
}

static const struct value *pad(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct dims dims = node->x->dims;
    struct ints pads;
    struct ints axes;
    if (!onnx_ints(node, "pads", 1, &pads) || !onnx_ints(node, "axes", 3, &axes))
        return NULL;
    int count = axes.count ? axes.count : dims.rank;
    if (pads.count != 2 * count)
        return invalid(b, "it has %d pads for %d axes", pads.count, count);
    int64_t before[DIMS_MAX_RANK] = {0};
    int64_t after[DIMS_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis;
        if (!dims_axis(dims.rank, axes.count ? axes.at[i] : i, &axis, b->err))
            return NULL;
        before[axis] = pads.at[i];
        after[axis] = pads.at[count + i];
    }
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap", NULL};
    int mode = onnx_choice(node, "mode", modes);
    float value = onnx_number(node, "value", 2, 0);
    if (mode <= 0)
        return mode < 0 ? NULL : emit_pad(b, node->x, before, after, value);
    return emit_pad_from_inside(b, node->x, before, after, (enum pad_mode)(mode - 1));
}

const struct onnx_operator onnx_shaping[] = {
    {"Concat", concat, NODE_CONCAT, ALL_INPUTS, ALL_INPUTS},
    {"Constant", constant, NODE_IDENTITY, 0, 0},
    {"ConstantOfShape", constant_of_shape, NODE_IDENTITY, 1, 0},
    {"DepthToSpace", move_blocks, NODE_IDENTITY, 1, 1},
    {"Dropout", dropout, NODE_IDENTITY, 1, 1, "ratio seed"},
    {"Expand", expand, NODE_IDENTITY, 2, 1},
    {"Flatten", flatten, NODE_FLATTEN, 1, 1},
    {"Gather", gather, NODE_SLICE, 2, 2},
    {"GatherND", gather_positions, NODE_SLICE, 2, 2},
    {"Identity", identity, NODE_IDENTITY, 1, 1},
    {"Pad", pad, NODE_IDENTITY, 1, 1},
    {"Range", range, NODE_IDENTITY, 3, 0},
    {"Reshape", reshape, NODE_IDENTITY, 2, 1},
    {"ScatterND", scatter, NODE_CONCAT, 3, 3},
    {"Shape", shape, NODE_IDENTITY, 1, 1},
    {"Size", size, NODE_IDENTITY, 1, 1},
    {"Slice", slice, NODE_SLICE, 1, 1},
    {"SpaceToDepth", move_blocks, NODE_IDENTITY, 1, 1},
    {"Split", split, NODE_SLICE, 1, 1},
    {"Squeeze", squeeze, NODE_IDENTITY, 1, 1},
    {"Tile", tile, NODE_IDENTITY, 2, 1},
    {"Transpose", transpose, NODE_IDENTITY, 1, 1},
    {"Unsqueeze", unsqueeze, NODE_IDENTITY, 1, 1},
    {0},
};
