/* Resizing rows and columns. */
#include "client/import/frontend/operators.h"

/* A depthwise deconvolution whose kernel is a block of ones inside a rim of zeros. */
static const struct value *repeat_once(struct builder *b, const struct value *x, int32_t rows,
                                       int32_t columns, int32_t rim)
{
    struct convolution conv = {
        .transposed = true,
        .channels = (int32_t)x->dims.at[1],
        .groups = (int32_t)x->dims.at[1],
        .window = {rows + 2 * rim, columns + 2 * rim, rows, columns, 1, 1, rim, rim, rim, rim},
    };
    struct dims dims;
    if (!window_check(b, x, &conv.window) || !convolution_weight_dims(b, x, &conv, &dims))
        return NULL;
    float *weights = SCRATCH(b, float, dims_count(dims));
    if (!weights)
        return NULL;
    for (int32_t c = 0; c < conv.channels; c++)
        for (int32_t i = rim; i < rim + rows; i++)
            for (int32_t j = rim; j < rim + columns; j++)
                weights[(c * conv.window.kh + i) * conv.window.kw + j] = 1;
    conv.weights = weights;
    const struct value *made = emit_convolution(b, x, &conv);
    if (!made)
        return NULL;
    struct node *node = &b->graph->nodes[b->graph->node_count - 1];
    node->axes[AXIS_Y] = (struct axis_map){0, 1, rows};
    node->axes[AXIS_X] = (struct axis_map){0, 1, columns};
    return value_with_sign_of(b, made, x);
}

/* TI's cores have one deconvolution, 4x4 with stride 2, so as much as possible is doublings. */
static const struct value *repeat(struct builder *b, const struct value *x, int32_t rows,
                                  int32_t columns)
{
    if (rows == 1 && columns == 1)
        return emit_identity(b, x);
    for (; x && rows % 2 == 0 && columns % 2 == 0 && rows + columns > 4; rows /= 2, columns /= 2) {
        struct source_step step;
        if (!step_begin(b, "doubled", &step))
            return NULL;
        x = repeat_once(b, x, 2, 2, 1);
        step_end(b, &step);
    }
    return x ? repeat_once(b, x, rows, columns, rows == 2 && columns == 2) : NULL;
}

/* Whether resizing an axis just repeats each of its elements equally often. */
static bool repeats(struct axis_map map, bool bilinear, int64_t size, int64_t new_size)
{
    if (new_size % size || new_size > WINDOW_MAX)
        return false;
    if (bilinear && size > 1)
        return new_size == size && map.start == 0 && map.step == map.divisor;
    for (int64_t at = 0; at < new_size; at++)
        if (graph_nearest_position(map, at, size) != at / (new_size / size))
            return false;
    return true;
}

static const struct value *resize_constant(struct builder *b, const struct value *x,
                                           const struct node *node, struct dims dims)
{
    if (node->bilinear)
        return emit_operation(b, node_bilinear_operation(node, dims), ONLY(x), dims, reason_of(""));
    int32_t *picks = SCRATCH(b, int32_t, dims_count(dims));
    for (int64_t i = 0; picks && i < dims_count(dims); i++) {
        int64_t row =
            graph_nearest_position(node->axes[AXIS_Y], i / dims.at[3] % dims.at[2], x->dims.at[2]);
        int64_t column = graph_nearest_position(node->axes[AXIS_X], i % dims.at[3], x->dims.at[3]);
        picks[i] =
            (int32_t)((i / dims.at[3] / dims.at[2] * x->dims.at[2] + row) * x->dims.at[3] + column);
    }
    return picks ? emit_pick(b, x, dims, picks) : NULL;
}

const struct value *emit_resize(struct builder *b, const struct value *x,
                                const struct resize_spec *spec)
{
    if (!x)
        return NULL;
    struct dims in = x->dims, dims = {4, {in.at[0], in.at[1], spec->height, spec->width}};
    if (!dims_check(dims, b->err))
        return NULL;
    if (in.rank != 4 || dims_count(in) == 0 || dims_count(dims) == 0)
        return invalid(b, "%s cannot be resized to %s", dims_text(in).text, dims_text(dims).text);
    struct node node = {NODE_RESIZE, .axes = {[AXIS_Y] = spec->rows, [AXIS_X] = spec->columns},
                        .bilinear = spec->bilinear};
    if (x->numbers)
        return resize_constant(b, x, &node, dims);
    if (in.at[0] == 1 && repeats(spec->rows, spec->bilinear, in.at[2], spec->height) &&
        repeats(spec->columns, spec->bilinear, in.at[3], spec->width))
        return repeat(b, x, (int32_t)(spec->height / in.at[2]), (int32_t)(spec->width / in.at[3]));
    return value_with_sign_of(b, emit_on_planes(b, &node, x, dims), x);
}

const struct value *emit_resize_to(struct builder *b, const struct value *x, int64_t height,
                                   int64_t width, enum resize_coordinates coordinates,
                                   enum resize_rounding rounding, bool bilinear)
{
    if (!x)
        return NULL;
    if (x->dims.rank != 4 || MIN(height, width) < 1 || MAX(height, width) > DIMS_MAX_ELEMENTS)
        return invalid(b, "%s cannot be resized to %lldx%lld", dims_text(x->dims).text,
                       (long long)height, (long long)width);
    struct resize_spec spec = {
        height, width, resize_axis(coordinates, rounding, (int32_t)x->dims.at[2], (int32_t)height),
        resize_axis(coordinates, rounding, (int32_t)x->dims.at[3], (int32_t)width), bilinear};
    return emit_resize(b, x, &spec);
}
