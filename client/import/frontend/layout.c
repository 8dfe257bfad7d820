/* Rearrangements of elements, and the nodes for those few that TIDL can do. */
#include "client/import/frontend/operators.h"

#include <string.h>

/* Whether `x` is a box within its origin, and where that starts. */
static bool is_box(const struct builder *b, const struct value *x, struct shape *corner)
{
    struct shape from = value_origin_shape(b, x);
    struct shape to = dims_shape(x->dims);
    int32_t first = x->order[0];
    *corner = (struct shape){first / from.w / from.h, first / from.w % from.h, first % from.w};
    if (corner->h + to.h > from.h || corner->w + to.w > from.w)
        return false;
    const int32_t *index = x->order;
    for (int64_t c = 0; c < to.c; c++)
        for (int64_t y = 0; y < to.h; y++)
            for (int64_t column = 0; column < to.w; column++)
                if (*index++ != first + (c * from.h + y) * from.w + column)
                    return false;
    return true;
}

/* What an earlier Slice has left over of the tensor, if that is just these channels; else -1. */
static int find_left_over(const struct graph *graph, int tensor, int32_t first, int32_t count)
{
    for (int i = -1; (i = graph_next_reader(graph, tensor, i)) >= 0;) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0, start = 0; node->type == NODE_SLICE && j < node->output_count; j++) {
            const struct graph_tensor *piece = &graph->tensors[node->outputs[j]];
            if (start == first && piece->shape.c == count && piece->left_over)
                return node->outputs[j];
            start += piece->shape.c;
        }
    }
    return -1;
}

/* PyTorch's chunk is a slice for each piece, and one layer serves them all. */
static struct value *claim_left_over(struct builder *b, int tensor, const char *name)
{
    struct graph_tensor *piece = &b->graph->tensors[tensor];
    piece->left_over = false;
    piece->name = pool_copy(&b->graph->pool, name, strlen(name), b->err);
    return piece->name
               ? value_copy(b, &(struct value){piece->dims, .tensor = tensor, .origin = tensor})
               : NULL;
}

/* Channels `first` to `first + count` of a tensor, as the middle output of a Slice. */
static struct value *slice_channels(struct builder *b, int tensor, int32_t first, int32_t count,
                                    const char *name)
{
    int left_over = find_left_over(b->graph, tensor, first, count);
    if (left_over >= 0)
        return claim_left_over(b, left_over, name);
    struct shape shape = b->graph->tensors[tensor].shape;
    const int32_t sizes[] = {first, count, shape.c - first - count};
    static const char *const suffixes[] = {"/before", "", "/after"};
    struct node node = {NODE_SLICE, .input_count = 1, .inputs = {tensor}};
    struct value *wanted = NULL;
    for (int i = 0; i < 3; i++) {
        if (sizes[i] == 0)
            continue;
        struct dims dims = {4, {1, sizes[i], shape.h, shape.w}};
        const char *label = pool_printf(&b->scratch, b->err, "%s%s", name, suffixes[i]);
        struct value *piece = label ? value_new(b, label, dims, dims_shape(dims)) : NULL;
        if (!piece)
            return NULL;
        node.outputs[node.output_count++] = piece->tensor;
        b->graph->tensors[piece->tensor].left_over = i != 1;
        wanted = i == 1 ? piece : wanted;
    }
    return builder_append(b, &node) ? wanted : NULL;
}

static const struct value *cut_box(struct builder *b, const struct value *x, struct shape corner)
{
    struct shape from = value_origin_shape(b, x);
    struct shape to = dims_shape(x->dims);
    if (to.h == from.h && to.w == from.w)
        return slice_channels(b, x->origin, corner.c, to.c, b->output);
    struct node node = {NODE_CROP, .input_count = 1, .inputs = {x->origin}, .crop_x = corner.w,
                        .crop_y = corner.h};
    if (to.c != from.c) {
        struct source_step step;
        if (!step_begin(b, "channels", &step))
            return NULL;
        const struct value *channels = slice_channels(b, x->origin, corner.c, to.c, b->output);
        step_end(b, &step);
        if (!channels)
            return NULL;
        node.inputs[0] = channels->tensor;
    }
    return emit_node(b, &node, x->dims, to);
}

/* A channel shuffle is a 1x1 convolution with a single 1 in each row, which costs TIDL little. */
static const struct value *shuffle_channels(struct builder *b, const struct value *x)
{
    struct shape from = value_origin_shape(b, x);
    struct shape to = dims_shape(x->dims);
    struct node node = {NODE_CONVOLUTION, .input_count = 1, .inputs = {x->origin},
                        .window = {1, 1, 1, 1, 1, 1}, .groups = 1};
    if (!graph_new_floats(b->graph, (uint64_t)to.c * (uint64_t)from.c, 0, &node.weights, b->err) ||
        !graph_new_floats(b->graph, (uint64_t)to.c, 0, &node.biases, b->err))
        return NULL;
    size_t area = shape_area(to);
    for (size_t c = 0; c < (size_t)to.c; c++)
        node.weights.data[c * from.c + x->order[c * area] / area] = 1;
    const struct value *shuffled = emit_node(b, &node, x->dims, to);
    /* A ReLU changes nothing here, but keeps the result unsigned, which is worth a bit. */
    if (!shuffled || !x->nonnegative)
        return shuffled;
    node = (struct node){NODE_ACTIVATION, .input_count = 1, .inputs = {shuffled->tensor},
                         .activation = ACT_RELU};
    return emit_node(b, &node, x->dims, to);
}

/* Rows of boxes or scores count as channels too, and thousands would need a huge matrix. */
static bool shuffle_is_cheap(struct dims dims, struct shape from)
{
    int64_t weights = (int64_t)dims_shape(dims).c * from.c;
    return weights <= (dims.rank == 4 && shape_area(from) > 1 ? 1 << 24 : 1 << 16);
}

/* Whether the dims are the shape's, give or take axes of size 1. */
static bool differ_by_ones(struct dims dims, struct shape shape)
{
    const int32_t sizes[] = {shape.c, shape.h, shape.w};
    int i = 0;
    for (int j = 0; j < 3; j++) {
        while (i < dims.rank && dims.at[i] == 1)
            i++;
        if (sizes[j] != 1 && (i == dims.rank || dims.at[i++] != sizes[j]))
            return false;
    }
    return true;
}

/* Gives a rearrangement of `source` its tensor: a real one if TIDL has a way, else a stand-in. */
static const struct value *realise(struct builder *b, const struct value *source,
                                   const int32_t *picks, struct value *x)
{
    struct shape from = value_origin_shape(b, x);
    struct shape to = dims_shape(x->dims);
    struct node node = {NODE_IDENTITY, .input_count = 1, .inputs = {x->origin}};
    bool batch_of_one = x->dims.rank < 2 || (x->dims.rank <= 4 && x->dims.at[0] == 1);
    bool vector = batch_of_one && shape_area(to) == 1;
    struct shape corner;
    const struct value *made;
    x->stand_in = false;
    if (!x->order && vector && shape_area(from) > 1) {
        node.type = NODE_FLATTEN;
        made = emit_node(b, &node, x->dims, to);
    } else if (!x->order && differ_by_ones(x->dims, from) &&
               (x->dims.rank != 4 || shape_equal(from, to))) {
        made = emit_node(b, &node, x->dims, from);
    } else if (x->order && batch_of_one && is_box(b, x, &corner)) {
        made = cut_box(b, x, corner);
    } else if (batch_of_one && shuffle_is_cheap(x->dims, from) && value_picks_channels(b, x)) {
        made = shuffle_channels(b, x);
    } else {
        x->stand_in = true;
        made = emit_stand_in(b, source, picks, x);
    }
    if (!made)
        return NULL;
    x->tensor = made->tensor;
    b->graph->tensors[x->tensor].dims = x->dims;
    return x;
}

const struct value *emit_identity(struct builder *b, const struct value *x)
{
    struct value *copy = x ? value_copy(b, x) : NULL;
    if (!copy || x->numbers)
        return copy;
    /* The layer's last step has the layer's name already. */
    const struct graph_tensor *tensor = &b->graph->tensors[x->tensor];
    if (strcmp(x->layer, b->layer) == 0 && strcmp(tensor->name, b->output) == 0 &&
        dims_equal(tensor->dims, x->dims))
        return copy;
    struct node node = {NODE_IDENTITY, .input_count = 1, .inputs = {x->tensor}};
    const struct value *made = emit_node(b, &node, x->dims, value_shape(b, x));
    if (!made)
        return NULL;
    copy->tensor = made->tensor;
    return copy;
}

const struct value *emit_reshape(struct builder *b, const struct value *x, struct dims dims)
{
    if (!x || !dims_complete(&dims, dims_count(x->dims), b->err))
        return NULL;
    if (dims_equal(dims, x->dims))
        return emit_identity(b, x);
    struct value *reshaped = value_copy(b, x);
    if (!reshaped)
        return NULL;
    reshaped->dims = dims;
    reshaped->unpadded = reshaped->before_softmax = NULL;
    return x->numbers ? reshaped : realise(b, x, NULL, reshaped);
}

static bool in_order(const int32_t *indexes, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (indexes[i] != i)
            return false;
    return true;
}

static const struct value *pick_numbers(struct builder *b, const struct value *x, struct dims dims,
                                        const int32_t *picks)
{
    struct value *picked = emit_typed(b, dims, x->type);
    for (int64_t i = 0, count = picked ? dims_count(dims) : 0; i < count; i++)
        constant_set(picked, i, constant_number(x, picks[i]));
    return picked;
}

const struct value *emit_pick(struct builder *b, const struct value *x, struct dims dims,
                              const int32_t *picks)
{
    if (x->numbers)
        return pick_numbers(b, x, dims, picks);
    int64_t count = dims_count(dims);
    if (count == 0)
        return invalid(b, "its output would be %s, which is empty", dims_text(dims).text);
    if (count == dims_count(x->dims) && in_order(picks, count))
        return emit_reshape(b, x, dims);
    const int32_t *order = picks;
    if (x->order) {
        int32_t *composed = SCRATCH(b, int32_t, count);
        if (!composed)
            return NULL;
        for (int64_t i = 0; i < count; i++)
            composed[i] = x->order[picks[i]];
        order = composed;
    }
    bool undone = count == (int64_t)shape_count(value_origin_shape(b, x)) && in_order(order, count);
    struct value *picked = value_copy(b, &(struct value){dims, .type = x->type, .origin = x->origin,
                                                         .order = undone ? NULL : order,
                                                         .nonnegative = x->nonnegative});
    return picked ? realise(b, x, picks, picked) : NULL;
}

const struct value *emit_rearranged(struct builder *b, const struct value *origin,
                                    const struct value *like)
{
    struct value *x = origin ? value_copy(b, origin) : NULL;
    if (!x)
        return NULL;
    x->dims = like->dims;
    x->order = like->order;
    /* If it has to be reported, the layer to name is the one that rearranges. */
    const char *layer = b->layer, *type = b->type;
    const struct node *cause = &b->graph->nodes[graph_producer(b->graph, like->tensor)];
    b->layer = cause->name;
    b->type = cause->source_type;
    const struct value *made = realise(b, origin, like->order, x);
    b->layer = layer;
    b->type = type;
    return made;
}

const struct value *emit_walk_as(struct builder *b, const struct value *x, const struct walk *walk,
                                 struct dims dims)
{
    if (!x || !dims_check(walk->dims, b->err) || !dims_check(dims, b->err))
        return NULL;
    const int32_t *picks = walk_indexes(&b->scratch, walk, b->err);
    return picks ? emit_pick(b, x, dims, picks) : NULL;
}

const struct value *emit_walk(struct builder *b, const struct value *x, const struct walk *walk)
{
    return emit_walk_as(b, x, walk, walk->dims);
}

const struct value *emit_transpose(struct builder *b, const struct value *x, struct dims order)
{
    if (!x)
        return NULL;
    struct walk whole = walk_broadcast(x->dims, x->dims);
    struct walk walk = whole;
    unsigned seen = 0;
    for (int i = 0; i < order.rank; i++) {
        int axis;
        if (!dims_axis(x->dims.rank, order.at[i], &axis, b->err))
            return NULL;
        seen |= 1U << axis;
        walk.dims.at[i] = whole.dims.at[axis];
        walk.strides[i] = whole.strides[axis];
    }
    if (order.rank != x->dims.rank || seen != (1U << order.rank) - 1)
        return invalid(b, "its order does not name each of the %d axes once", x->dims.rank);
    return emit_walk(b, x, &walk);
}
