/* Operators that combine the elements along axes, as 8-bit layers where there are some. */
#include "client/import/frontend/operators.h"

enum { ARGMAX_MAX_CHANNELS = 256 }; /* its result is a byte */
enum { BATCH_AXIS = 1, CHANNEL_AXIS = 2, ROW_AXIS = 4, COLUMN_AXIS = 8 };

/* Whether `axes` of a rearrangement are its origin's whole planes: NHWC, or 1xCx(HW). */
static bool reduces_origin(const struct builder *b, const struct value *x, unsigned axes)
{
    if (x->numbers || x->dims.at[0] != 1)
        return false;
    int32_t channels = value_origin_shape(b, x).c;
    if (x->dims.rank == 3)
        return axes == 1U << 2 && !x->order && x->dims.at[1] == channels;
    return x->stand_in && x->dims.rank == 4 && axes == (1U << 1 | 1U << 2) &&
           x->dims.at[3] == channels && value_is_channels_last(b, x);
}

/* A mean over channels, as spatial attention takes it, is a 1x1 convolution. */
static const struct value *mean_of_channels(struct builder *b, const struct value *x)
{
    float *weights = SCRATCH(b, float, x->dims.at[1]);
    for (int64_t c = 0; weights && c < x->dims.at[1]; c++)
        weights[c] = 1 / (float)x->dims.at[1];
    return weights ? emit_convolution(
                         b, x, &(struct convolution){false, 1, 1, {1, 1, 1, 1, 1, 1}, weights})
                   : NULL;
}

const struct value *emit_pooled(struct builder *b, enum pooling pooling, const struct value *x,
                                unsigned axes, struct dims dims)
{
    if (!x || !axes)
        return emit_identity(b, x);
    struct pooling_spec spec = {pooling};
    struct shape in = dims_shape(x->dims);
    bool planes = value_is_planes(x) && !number_is_integer(x->type);
    if (reduces_origin(b, x, axes) && !number_is_integer(x->type))
        return emit_reshape(b, emit_pooling(b, value_origin(b, x), &spec), dims);
    if (planes && x->dims.rank == 4 && axes == CHANNEL_AXIS && pooling == POOLING_AVERAGE &&
        !x->stand_in)
        return emit_reshape(b, mean_of_channels(b, x), dims);
    if (planes && !(axes & (BATCH_AXIS | CHANNEL_AXIS)) && !x->stand_in) {
        if (x->dims.rank == 4 && axes != (ROW_AXIS | COLUMN_AXIS))
            spec.window = (struct node_window){
                axes & ROW_AXIS ? in.h : 1, axes & COLUMN_AXIS ? in.w : 1, 1, 1, 1, 1};
        return emit_reshape(b, emit_pooling(b, x, &spec), dims);
    }
    if (pooling == POOLING_MAX)
        return emit_reduction(b, TAIL_REDUCE_MAX, x, axes, dims);
    int64_t count = dims_count(x->dims) / MAX(dims_count(dims), 1);
    return emit_binary(b, TAIL_DIV, emit_reduction(b, TAIL_REDUCE_SUM, x, axes, dims),
                       emit_scalar(b, (float)count));
}

/* `op` along axes, which stay with a size of 1. */
static const struct value *reduce_keeping(struct builder *b, enum tail_op op, const struct value *x,
                                          int first, int end)
{
    struct dims dims = x ? x->dims : UNKNOWN_DIMS;
    for (int i = first; i < end; i++)
        dims.at[i] = 1;
    return emit_reduction(b, op, x, (1U << end) - (1U << first), dims);
}

const struct value *emit_unit_length(struct builder *b, const struct value *x, int axis)
{
    const float epsilon = 1e-30F; /* so that zeros stay zeros */
    if (!x->numbers && axis == 1 && x->dims.rank <= 4 && x->dims.at[0] == 1)
        return emit_normalize(b, x, NULL, epsilon, false);
    const struct value *length =
        reduce_keeping(b, TAIL_REDUCE_SUM, emit_host_pair(b, TAIL_MUL, x, x), axis, axis + 1);
    length = emit_host_pair(b, TAIL_ADD, length, emit_scalar(b, epsilon));
    return emit_host_pair(b, TAIL_DIV, x, emit_host_pair(b, TAIL_SQRT, length, NULL));
}

const struct value *emit_log_softmax(struct builder *b, const struct value *x, int first, int end)
{
    x = emit_host_pair(b, TAIL_SUB, x, reduce_keeping(b, TAIL_REDUCE_MAX, x, first, end));
    const struct value *sum =
        reduce_keeping(b, TAIL_REDUCE_SUM, emit_host_pair(b, TAIL_EXP, x, NULL), first, end);
    return emit_host_pair(b, TAIL_SUB, x, emit_host_pair(b, TAIL_LOG, sum, NULL));
}

struct value *emit_softmax(struct builder *b, const struct value *x, int first, int end)
{
    int64_t width = dims_span(x->dims, first, end);
    struct value *made;
    if (!x->numbers && width == dims_count(x->dims) && shape_area(value_shape(b, x)) == 1) {
        struct node node = {NODE_SOFTMAX, .input_count = 1, .inputs = {x->tensor}};
        made = emit_node(b, &node, x->dims, value_shape(b, x));
    } else {
        struct dims around = {
            3, {dims_span(x->dims, 0, first), width, dims_span(x->dims, end, x->dims.rank)}};
        const struct value *rows = value_as(b, x, around);
        made = emit_operation(b, (struct tail_operation){TAIL_SOFTMAX, around, {1}}, ONLY(rows),
                              x->dims, reason_of("an 8-bit SoftMax takes one vector"));
    }
    if (!made || x->numbers)
        return made;
    made->nonnegative = true;
    if (end == first + 1) {
        made->before_softmax = x;
        made->softmax_axis = first;
    }
    if (dims_span(x->dims, end, x->dims.rank) == 1 && !x->softmax_width) {
        made->softmax_width = width;
        made->parts = x->parts;
        made->join = x->join;
        if (!x->parts.count) {
            made->parts = (struct value_list){SCRATCH(b, const struct value *, 1), 1};
            if (!made->parts.items)
                return NULL;
            made->parts.items[0] = x;
        }
    }
    return made;
}

static bool all_differ(struct floats values)
{
    for (size_t i = 0; i < values.count; i++)
        for (size_t j = 0; j < i; j++)
            if (values.data[i] == values.data[j])
                return false;
    return true;
}

/*
 * Whether the source's channels can be exactly equal, as after a ReLU. Those of a linear layer with
 * distinct biases are not, so a tie among their bytes comes from rounding and either may win.
 */
static bool may_tie(const struct graph *graph, int tensor)
{
    for (;;) {
        const struct node *node = &graph->nodes[graph_producer(graph, tensor)];
        if (node->learned && node->biases.count && all_differ(node->biases))
            return false;
        bool blends = node->type == NODE_DECONVOLUTION || node->type == NODE_RESIZE ||
                      (node->type == NODE_ELTWISE && node->op == ELTWISE_SUM);
        if (!blends && node->type != NODE_IDENTITY && node->type != NODE_CROP &&
            node->type != NODE_POOLING && node->type != NODE_FLATTEN)
            return true;
        tensor = node->inputs[0];
    }
}

const struct value *emit_argmax(struct builder *b, const struct value *x, int axis, bool keep_axis,
                                bool last)
{
    if (!x)
        return NULL;
    if (x->before_softmax && x->softmax_axis == axis)
        x = x->before_softmax; /* which has the same winner */
    struct dims dims = {0};
    for (int i = 0; i < x->dims.rank; i++)
        if (i != axis || keep_axis)
            dims.at[dims.rank++] = i == axis ? 1 : x->dims.at[i];
    int64_t count = x->dims.at[axis];
    bool of_origin = x->stand_in && axis == x->dims.rank - 1 && value_is_channels_last(b, x);
    struct node node = {NODE_ARGMAX, .input_count = 1,
                        .inputs = {of_origin ? x->origin : x->tensor}, .last_wins = last};
    struct shape shape = x->numbers ? (struct shape){0} : b->graph->tensors[node.inputs[0]].shape;
    const char *obstacle =
        x->numbers || shape.c != count || (!of_origin && dims_span(x->dims, 0, axis) != 1)
            ? "an 8-bit ArgMax is over channels"
        : count > ARGMAX_MAX_CHANNELS                ? "an 8-bit ArgMax tells 256 channels apart"
        : !last && may_tie(b->graph, node.inputs[0]) ? "an 8-bit ArgMax takes the last of equals"
                                                     : NULL;
    struct tail_operation operation = {TAIL_ARGMAX, x->dims, {axis, last}};
    operation.dims.at[axis] = 1;
    struct value *indexes = obstacle
                                ? emit_operation(b, operation, ONLY(x), dims, reason_of(obstacle))
                                : emit_node(b, &node, dims, (struct shape){1, shape.h, shape.w});
    if (indexes) {
        indexes->type = NUMBERS_INT64;
        indexes->greatest_index = (int32_t)count - 1;
    }
    return indexes;
}

const struct value *emit_normalize(struct builder *b, const struct value *x,
                                   const struct value *scales, float epsilon, bool across_pixels)
{
    struct node node = {NODE_NORMALIZE, .learned = scales != NULL, .epsilon = epsilon,
                        .across_pixels = across_pixels};
    if (!x || !graph_new_floats(b->graph, (uint64_t)dims_shape(x->dims).c, 1, &node.scales, b->err))
        return NULL;
    for (size_t c = 0; scales && c < node.scales.count; c++)
        node.scales.data[c] = scales->numbers[c % (size_t)dims_count(scales->dims)];
    return emit_on_planes(b, &node, x, x->dims);
}
