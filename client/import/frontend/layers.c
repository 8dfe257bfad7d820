/* Operators over windows, and inner products. */
#include "client/import/frontend/operators.h"

#include <string.h>

bool window_check(struct builder *b, const struct value *x, const struct node_window *w)
{
    if (!value_is_planes(x))
        return fail(b->err, ERR_INVALID_MODEL, "its input is %s%s, not planes of 1xCxHxW",
                    x->numbers ? "the constant " : "", dims_text(x->dims).text);
    const struct {
        const char *name;
        int32_t rows, columns, least;
    } pairs[] = {{"kernel", w->kh, w->kw, 1},
                 {"stride", w->sh, w->sw, 1},
                 {"dilation", w->dh, w->dw, 1},
                 {"padding", w->top, w->left, 0},
                 {"padding", w->bottom, w->right, 0}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (MIN(pairs[i].rows, pairs[i].columns) < pairs[i].least ||
            MAX(pairs[i].rows, pairs[i].columns) > WINDOW_MAX)
            return fail(b->err, ERR_INVALID_MODEL, "its %s is %dx%d, outside %d to %d",
                        pairs[i].name, (int)pairs[i].rows, (int)pairs[i].columns,
                        (int)pairs[i].least, WINDOW_MAX);
    return true;
}

int64_t window_same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation)
{
    return MAX((DIVIDE_UP(size, stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0);
}

/* The dims of `x` with other sizes. */
static struct dims planes_like(const struct value *x, int64_t c, int64_t h, int64_t w)
{
    return x->dims.rank == 3 ? (struct dims){3, {1, c, w}} : (struct dims){4, {1, c, h, w}};
}

struct value *emit_on_planes(struct builder *b, struct node *node, const struct value *x,
                             struct dims dims)
{
    if (!dims_check(dims, b->err))
        return NULL;
    if (!shape_equal(value_shape(b, x), dims_shape(x->dims)) &&
        !(x = emit_operation(b, (struct tail_operation){TAIL_RESHAPE, x->dims}, ONLY(x), x->dims,
                             reason_of("no 8-bit layer takes rows for channels"))))
        return NULL;
    node->input_count = 1;
    node->inputs[0] = x->tensor;
    return emit_node(b, node, dims, dims_shape(dims));
}

/* Moves a border that a layer of its own has added into the window. */
static const struct value *absorb_border(const struct value *x, struct node_window *window)
{
    window->top += x->border.top;
    window->left += x->border.left;
    window->bottom += x->border.bottom;
    window->right += x->border.right;
    return x->unpadded;
}

/* How many windows fit along an axis; 0 or less if none does. */
static int64_t count_windows(int64_t size, int64_t extent, int64_t stride, int64_t before,
                             int64_t after, enum rounding rounding)
{
    int64_t room = size + before + after - extent + (rounding == ROUND_DOWN ? 0 : stride - 1);
    if (room < 0)
        return 0;
    int64_t count = room / stride + 1;
    return count - (rounding == ROUND_UP_INSIDE && (count - 1) * stride >= size + before);
}

static bool slide_window(struct builder *b, const struct value *x, const struct node_window *w,
                         enum rounding rounding, int32_t channels, struct dims *dims)
{
    struct shape in = dims_shape(x->dims);
    int32_t rows = (w->kh - 1) * w->dh + 1;
    int32_t columns = (w->kw - 1) * w->dw + 1;
    int64_t height = count_windows(in.h, rows, w->sh, w->top, w->bottom, rounding);
    int64_t width = count_windows(in.w, columns, w->sw, w->left, w->right, rounding);
    if (height < 1 || width < 1)
        return fail(b->err, ERR_INVALID_MODEL,
                    "its %dx%d window does not fit its input of " SHAPE_FORMAT
                    "; use a larger --size",
                    (int)rows, (int)columns, SHAPE_ARGS(in));
    *dims = planes_like(x, channels, height, width);
    return true;
}

bool convolution_weight_dims(struct builder *b, const struct value *x,
                             const struct convolution *conv, struct dims *dims)
{
    int64_t in = x->dims.at[1];
    if (conv->channels < 1 || conv->groups < 1 || in % conv->groups ||
        conv->channels % conv->groups)
        return fail(b->err, ERR_INVALID_MODEL,
                    "%lld input and %d output channels do not divide into %d groups", (long long)in,
                    (int)conv->channels, (int)conv->groups);
    int64_t first = conv->transposed ? in : conv->channels;
    int64_t second = (conv->transposed ? conv->channels : in) / conv->groups;
    *dims = (struct dims){4, {first, second, conv->window.kh, conv->window.kw}};
    return dims_check(*dims, b->err);
}

static bool give_parameters(struct builder *b, struct node *node, int64_t weights,
                            const float *biases, int64_t channels)
{
    if (!graph_new_floats(b->graph, (uint64_t)weights, 0, &node->weights, b->err) ||
        !graph_new_floats(b->graph, (uint64_t)channels, 0, &node->biases, b->err))
        return false;
    if (biases)
        memcpy(node->biases.data, biases, node->biases.count * sizeof *biases);
    return true;
}

static const struct value *deconvolve(struct builder *b, const struct value *x,
                                      const struct convolution *conv, struct node *node)
{
    const struct node_window *w = &conv->window;
    struct shape in = dims_shape(x->dims);
    int64_t height = (in.h - INT64_C(1)) * w->sh + (w->kh - 1) * w->dh + 1 - w->top - w->bottom;
    int64_t width = (in.w - INT64_C(1)) * w->sw + (w->kw - 1) * w->dw + 1 - w->left - w->right;
    struct dims dims = planes_like(x, conv->channels, height, width);
    if (w->dh != 1 || w->dw != 1)
        return emit_unsupported(b, ONLY(x), dims, "TIDL's deconvolution has no dilation");

    size_t taps = (size_t)w->kh * (size_t)w->kw;
    size_t inputs = (size_t)(in.c / conv->groups);
    size_t outputs = (size_t)(conv->channels / conv->groups);
    if (!give_parameters(b, node, (int64_t)(taps * inputs) * conv->channels, conv->biases,
                         conv->channels))
        return NULL;
    for (size_t o = 0; o < (size_t)conv->channels; o++)
        for (size_t c = 0; c < inputs; c++)
            memcpy(node->weights.data + (o * inputs + c) * taps,
                   conv->weights + ((o / outputs * inputs + c) * outputs + o % outputs) * taps,
                   taps * sizeof(float));
    return emit_on_planes(b, node, x, dims);
}

/* A convolution over all channels of a shuffle can read the shuffle's input instead. */
static const struct value *convolve_unshuffled(struct builder *b, const struct value *x,
                                               const struct convolution *conv, struct node *node,
                                               struct dims dims)
{
    const struct value *origin = value_origin(b, x);
    if (!origin)
        return NULL;
    struct shape from = value_shape(b, origin);
    size_t taps = (size_t)conv->window.kh * (size_t)conv->window.kw;
    size_t area = shape_area(from);
    if (!give_parameters(b, node, (int64_t)taps * from.c * conv->channels, conv->biases,
                         conv->channels))
        return NULL;
    const float *weight = conv->weights;
    for (size_t o = 0; o < (size_t)conv->channels; o++)
        for (size_t c = 0; c < (size_t)x->dims.at[1]; c++)
            for (size_t tap = 0; tap < taps; tap++)
                node->weights.data[(o * from.c + x->order[c * area] / area) * taps + tap] +=
                    *weight++;
    return emit_on_planes(b, node, origin, dims);
}

/* Whether `x` is channels of its origin that a Slice cannot give, and enough of them. */
static bool is_shuffle(const struct builder *b, const struct value *x)
{
    if (!value_picks_channels(b, x))
        return false;
    struct shape from = value_origin_shape(b, x);
    size_t area = shape_area(from);
    bool consecutive = true;
    for (size_t c = 0; c < (size_t)x->dims.at[1]; c++)
        consecutive &= (size_t)x->order[c * area] == x->order[0] + c * area;
    return !consecutive && 2 * x->dims.at[1] >= from.c;
}

enum { MAX_MATRIX = 1 << 23 };

/* Whether `x` is a vector's channels as one row or column, which efficient channel attention takes.
 */
static bool is_vector_as_line(const struct builder *b, const struct value *x,
                              const struct convolution *conv, struct dims dims)
{
    struct shape line = dims_shape(x->dims), held = value_origin_shape(b, x);
    return !x->order && shape_area(held) == 1 && line.c == 1 && conv->channels == 1 &&
           shape_area(line) > 1 && dims_count(dims) * held.c <= MAX_MATRIX;
}

static const struct value *convolve_vector(struct builder *b, const struct value *x,
                                           const struct convolution *conv, struct dims dims)
{
    const struct node_window *w = &conv->window;
    struct shape in = dims_shape(x->dims), out = dims_shape(dims);
    float *weights = SCRATCH(b, float, dims_count(dims) * dims_count(x->dims));
    float *biases = weights ? SCRATCH(b, float, dims_count(dims)) : NULL;
    if (!biases)
        return NULL;
    for (int64_t o = 0; o < dims_count(dims); o++) {
        biases[o] = conv->biases ? conv->biases[0] : 0;
        for (int64_t i = 0; i < dims_count(x->dims); i++) {
            int64_t down = i / in.w + w->top - o / out.w * w->sh,
                    across = i % in.w + w->left - o % out.w * w->sw;
            if (down >= 0 && down % w->dh == 0 && down / w->dh < w->kh && across >= 0 &&
                across % w->dw == 0 && across / w->dw < w->kw)
                weights[o * dims_count(x->dims) + i] =
                    conv->weights[down / w->dh * w->kw + across / w->dw];
        }
    }
    return emit_inner_product(b, x, &(struct inner_product){dims, weights, biases, .gain = 1});
}

const struct value *emit_convolution(struct builder *b, const struct value *x,
                                     const struct convolution *conv)
{
    struct dims weights;
    struct dims dims;
    if (!x || !convolution_weight_dims(b, x, conv, &weights))
        return NULL;
    struct node node = {conv->transposed ? NODE_DECONVOLUTION : NODE_CONVOLUTION,
                        .window = conv->window, .groups = conv->groups, .learned = conv->learned};
    if (conv->transposed)
        return deconvolve(b, x, conv, &node);
    if (!slide_window(b, x, &conv->window, ROUND_DOWN, conv->channels, &dims))
        return NULL;
    if (is_vector_as_line(b, x, conv, dims))
        return convolve_vector(b, x, conv, dims);
    if (x->unpadded && x->border_value == 0)
        x = absorb_border(x, &node.window);
    if (conv->groups == 1 && is_shuffle(b, x))
        return convolve_unshuffled(b, x, conv, &node, dims);
    if (!give_parameters(b, &node, dims_count(weights), conv->biases, conv->channels))
        return NULL;
    memcpy(node.weights.data, conv->weights, node.weights.count * sizeof(float));
    return emit_on_planes(b, &node, x, dims);
}

static bool is_padded(const struct node_window *w)
{
    return w->top || w->left || w->bottom || w->right;
}

static bool pooling_absorbs_border(const struct value *x, const struct pooling_spec *spec)
{
    if (spec->pooling == POOLING_AVERAGE)
        return x->border_value == 0 && (spec->counts_padding || !is_padded(&spec->window));
    /* A maximum skips its padding, which is the same if the border can never win. */
    struct node_window w = spec->window;
    absorb_border(x, &w);
    return MAX(w.top, w.bottom) < w.kh && MAX(w.left, w.right) < w.kw &&
           (spec->rounding == ROUND_DOWN || (w.bottom + w.sh <= w.kh && w.right + w.sw <= w.kw)) &&
           (x->border_value < -1e30F || (x->border_value <= 0 && x->unpadded->nonnegative));
}

const struct value *emit_pooling(struct builder *b, const struct value *x,
                                 const struct pooling_spec *spec)
{
    static const struct node_window global = {.sh = 1, .sw = 1, .dh = 1, .dw = 1};
    static const struct node_window point = {1, 1, 1, 1, 1, 1};
    bool is_global = spec->window.kh == 0 && spec->window.kw == 0;
    if (!x || !window_check(b, x, is_global ? &point : &spec->window))
        return NULL;
    struct node node = {NODE_POOLING, .window = spec->window, .pooling = spec->pooling,
                        .counts_padding = spec->counts_padding};
    struct shape in = dims_shape(x->dims);
    struct dims dims = planes_like(x, in.c, 1, 1);
    if (!is_global && !slide_window(b, x, &spec->window, spec->rounding, in.c, &dims))
        return NULL;
    if (!is_global && (spec->window.dh != 1 || spec->window.dw != 1))
        return emit_unsupported(b, ONLY(x), dims, "TIDL's pooling has no dilation");

    /* TIDL averages a whole plane with more precision, and at any size, as a global pooling. */
    if (is_global || (spec->pooling == POOLING_AVERAGE && !x->unpadded && node.window.kh == in.h &&
                      node.window.kw == in.w && !is_padded(&node.window))) {
        node.window = global;
    } else if (x->unpadded && pooling_absorbs_border(x, spec)) {
        x = absorb_border(x, &node.window);
        node.counts_padding = true;
    }
    struct value *pooled = emit_on_planes(b, &node, x, dims);
    if (pooled)
        pooled->nonnegative = x->nonnegative;
    return pooled;
}

const struct value *emit_inner_product(struct builder *b, const struct value *x,
                                       const struct inner_product *product)
{
    if (!x)
        return NULL;
    /* Weights in another order make any rearrangement of the input needless. */
    const int32_t *order = x->stand_in ? x->order : NULL;
    struct node node = {NODE_INNER_PRODUCT, .input_count = 1,
                        .inputs = {x->stand_in ? x->origin : x->tensor}, .learned = true};
    size_t width = shape_count(b->graph->tensors[node.inputs[0]].shape);
    size_t inputs = (size_t)dims_count(x->dims);
    size_t outputs = (size_t)dims_count(product->dims);
    if (!give_parameters(b, &node, (int64_t)width * (int64_t)outputs, product->biases,
                         (int64_t)outputs))
        return NULL;
    for (size_t o = 0; o < outputs; o++)
        for (size_t i = 0; i < inputs; i++)
            node.weights.data[o * width + (order ? (size_t)order[i] : i)] +=
                product->gain *
                product->weights[product->transposed ? i * outputs + o : o * inputs + i];
    return emit_node(b, &node, product->dims, (struct shape){(int32_t)outputs, 1, 1});
}

/* A 1x1 convolution, for each pixel of a picture that has its channels last. */
static const struct value *dense_of_pixels(struct builder *b, const struct value *x,
                                           const struct value *matrix, const float *biases)
{
    const struct value *weights = emit_transpose(b, matrix, (struct dims){2, {1, 0}});
    if (!weights)
        return NULL;
    struct convolution conv = {false,
                               (int32_t)weights->dims.at[0],
                               1,
                               {1, 1, 1, 1, 1, 1},
                               weights->numbers,
                               biases,
                               .learned = true};
    return emit_transpose(b, emit_convolution(b, value_origin(b, x), &conv), TO_CHANNELS_LAST);
}

const struct value *emit_dense(struct builder *b, const struct value *x,
                               const struct inner_product *product)
{
    int64_t inputs = x->dims.at[x->dims.rank - 1],
            outputs = product->dims.at[product->dims.rank - 1];
    if (!x->numbers && dims_count(x->dims) == inputs)
        return emit_inner_product(b, x, product);
    struct value *matrix = emit_typed(b, (struct dims){2, {inputs, outputs}}, NUMBERS_FLOAT);
    struct value *biases =
        matrix ? emit_typed(b, (struct dims){1, {outputs}}, NUMBERS_FLOAT) : NULL;
    if (!biases)
        return NULL;
    for (int64_t o = 0; o < outputs; o++) {
        biases->numbers[o] = product->biases ? product->biases[o] : 0;
        for (int64_t i = 0; i < inputs; i++)
            matrix->numbers[i * outputs + o] =
                product->gain *
                product->weights[product->transposed ? i * outputs + o : o * inputs + i];
    }
    if (x->stand_in && value_is_channels_last(b, x) && value_origin_shape(b, x).c == inputs)
        return emit_reshape(b, dense_of_pixels(b, x, matrix, biases->numbers), product->dims);
    x = emit_matmul(b, x, matrix);
    return product->biases ? emit_binary(b, TAIL_ADD, x, biases) : x;
}
