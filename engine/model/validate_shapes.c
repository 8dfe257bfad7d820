/* The file gives each output's shape; here it is held against the inputs and the layer's type. */
#include "engine/model/validate.h"

enum {
    MAX_AVERAGED = 1 << 22, /* elements whose sum fits an accumulator */
    MAX_ARGMAX_CHANNELS = 256,
    MAX_DETECTIONS = 10000,
};

static bool mismatch(struct shape in, struct shape out, struct error *err)
{
    return damaged(err,
                   "its output is " SHAPE_FORMAT ", which its input " SHAPE_FORMAT " cannot give",
                   SHAPE_ARGS(out), SHAPE_ARGS(in));
}

static bool check_window(const struct window *window, struct error *err)
{
    return check_range("the kernel width", window->kw, 1, MAX_WINDOW, err) &&
           check_range("the kernel height", window->kh, 1, MAX_WINDOW, err) &&
           check_range("the stride across", window->sw, 1, MAX_WINDOW, err) &&
           check_range("the stride down", window->sh, 1, MAX_WINDOW, err) &&
           check_range("the dilation across", window->dw, 1, MAX_WINDOW, err) &&
           check_range("the dilation down", window->dh, 1, MAX_WINDOW, err) &&
           check_range("the padding across", window->pw, 0, MAX_WINDOW, err) &&
           check_range("the padding down", window->ph, 0, MAX_WINDOW, err);
}

bool validate_weight_count(const struct net *net, const struct layer *layer, size_t *count,
                           struct error *err)
{
    struct shape in = layer_input(net, layer, 0)->shape, out = layer_output(net, layer, 0)->shape;
    uint64_t outputs = shape_count(out), each = shape_count(in);
    if (layer->type != LAYER_INNER_PRODUCT) {
        int32_t groups = layer->channel_groups;
        if (!check_window(&layer->window, err))
            return false;
        if (groups < 1 || in.c % groups != 0 || out.c % groups != 0)
            return damaged(err, "%d input and %d output channels do not divide into %d groups",
                           (int)in.c, (int)out.c, (int)groups);
        outputs = (uint64_t)out.c;
        each = (uint64_t)(in.c / groups) * (uint64_t)(layer->window.kw * layer->window.kh);
    }
    if (each > MAX_ELEMENTS || each * outputs > MAX_ELEMENTS)
        return fail(err, ERR_TOO_LARGE,
                    "it has %llu weights for each of %llu outputs, and a layer holds at most %d; "
                    "make the layer smaller",
                    (unsigned long long)each, (unsigned long long)outputs, MAX_ELEMENTS);
    *count = (size_t)(each * outputs);
    return true;
}

struct extent {
    int64_t least, most;
};

/* One axis of a window, and of the shapes that it connects. */
struct axis {
    int32_t in, out, kernel, stride, dilation, pad;
};

static struct extent allowed_extent(const struct layer *layer, struct axis axis)
{
    if (layer->type == LAYER_DECONVOLUTION) {
        /* Up to a stride more is the source framework's output padding. */
        int64_t size = (int64_t)(axis.in - 1) * axis.stride + axis.kernel - 2 * axis.pad;
        return (struct extent){size, size + axis.stride - 1};
    }
    /* Adding the stride first keeps the division off negative numbers where a window can fit. */
    int32_t travel = axis.in + 2 * axis.pad - (axis.kernel - 1) * axis.dilation - 1 + axis.stride;
    int32_t down = MAX(travel, 0) / axis.stride, up = DIVIDE_UP(MAX(travel, 0), axis.stride);
    struct extent extent = {down, layer->type == LAYER_POOLING ? up : down};
    if (layer->type == LAYER_CONVOLUTION && layer->pooling != POOLING_NONE)
        return (struct extent){down / 2, DIVIDE_UP(down, 2)};
    if (layer->window.centred && axis.out == DIVIDE_UP(axis.in, axis.stride))
        return (struct extent){axis.out, axis.out};
    return extent;
}

static bool check_axis(const struct layer *layer, const char *name, struct axis axis,
                       struct error *err)
{
    struct extent extent = allowed_extent(layer, axis);
    if (axis.out >= extent.least && axis.out <= extent.most)
        return true;
    return damaged(err,
                   "its output's %s is %d, but an input of %d with kernel %d, stride %d, dilation "
                   "%d and padding %d%s gives %lld",
                   name, (int)axis.out, (int)axis.in, (int)axis.kernel, (int)axis.stride,
                   (int)axis.dilation, (int)axis.pad,
                   layer->type == LAYER_CONVOLUTION && layer->pooling ? ", then pooled," : "",
                   (long long)(axis.out < extent.least ? extent.least : extent.most));
}

static bool check_windowed(const struct layer *layer, struct shape in, struct shape out,
                           struct error *err)
{
    const struct window *w = &layer->window;
    return check_window(w, err) &&
           check_axis(layer, "height", (struct axis){in.h, out.h, w->kh, w->sh, w->dh, w->ph},
                      err) &&
           check_axis(layer, "width", (struct axis){in.w, out.w, w->kw, w->sw, w->dw, w->pw}, err);
}

static bool check_deconvolution(const struct layer *layer, struct error *err)
{
    if (layer->window.dw != 1 || layer->window.dh != 1 || layer->pooling != POOLING_NONE)
        return fail(err, ERR_UNSUPPORTED,
                    "a deconvolution can have neither dilation (it has %dx%d) nor a fused pooling; "
                    "make it plain in the source model",
                    (int)layer->window.dh, (int)layer->window.dw);
    return true;
}

static bool check_pooling(const struct layer *layer, struct shape in, struct shape out,
                          struct error *err)
{
    if (!check_range("the kind of pooling", layer->pooling, POOLING_MAX, POOLING_AVERAGE, err))
        return false;
    bool global = layer->window.kw == 0;
    if (global ? shape_count(out) != (size_t)in.c || out.h != 1 : out.c != in.c)
        return mismatch(in, out, err);
    if (!global && !(check_windowed(layer, in, out, err) &&
                     check_range("the dilation", layer->window.dw * layer->window.dh, 1, 1, err)))
        return false;
    size_t window = global ? shape_area(in) : (size_t)(layer->window.kw * layer->window.kh);
    if (layer->pooling == POOLING_AVERAGE && window > MAX_AVERAGED)
        return fail(err, ERR_TOO_LARGE,
                    "it averages %zu elements, and at most %d fit; pool in two steps", window,
                    MAX_AVERAGED);
    return true;
}

/* Concat and Slice: the `parts`, end to end, are the `whole`. */
static bool check_parts(const struct net *net, const int *parts, int count, struct shape whole,
                        bool flat, struct error *err)
{
    uint64_t total = 0;
    flat |= whole.c == 1 && whole.h == 1;
    for (int i = 0; i < count; i++) {
        struct shape part = net->tensors[parts[i]].shape;
        if (!flat && (part.h != whole.h || part.w != whole.w))
            return damaged(err, "part %d is " SHAPE_FORMAT ", which is no part of " SHAPE_FORMAT, i,
                           SHAPE_ARGS(part), SHAPE_ARGS(whole));
        total += shape_count(part);
    }
    return total == shape_count(whole) ||
           damaged(err, "its parts have %llu elements, but the whole, " SHAPE_FORMAT ", has %zu",
                   (unsigned long long)total, SHAPE_ARGS(whole), shape_count(whole));
}

static bool check_eltwise(const struct net *net, const struct layer *layer, struct shape out,
                          struct error *err)
{
    for (int i = 0; i < layer->input_count; i++)
        if (!shape_equal(layer_input(net, layer, i)->shape, out))
            return mismatch(layer_input(net, layer, i)->shape, out, err);
    return true;
}

static bool check_crop(const struct layer *layer, struct shape in, struct shape out,
                       struct error *err)
{
    if (out.c > in.c || out.h > in.h || out.w > in.w)
        return mismatch(in, out, err);
    return check_range("offsetW", layer->crop_x, 0, in.w - out.w, err) &&
           check_range("offsetH", layer->crop_y, 0, in.h - out.h, err);
}

static bool check_argmax(struct shape in, struct shape out, struct error *err)
{
    if (in.c > MAX_ARGMAX_CHANNELS)
        return fail(err, ERR_UNSUPPORTED,
                    "its input has %d channels, and a byte can name only %d; end the network "
                    "before this layer",
                    (int)in.c, MAX_ARGMAX_CHANNELS);
    return shape_equal(out, (struct shape){1, in.h, in.w}) || mismatch(in, out, err);
}

static bool check_output_type(const struct net *net, const struct layer *layer, enum dtype wanted,
                              struct error *err)
{
    for (int i = 0; i < layer->output_count; i++)
        if (layer_output(net, layer, i)->dtype != wanted)
            return damaged(err, "its output is %s and must be %s",
                           dtype_name(layer_output(net, layer, i)->dtype), dtype_name(wanted));
    return true;
}

static bool check_same_count(const struct net *net, const struct layer *layer, struct shape in,
                             struct error *err)
{
    for (int i = 0; i < layer->output_count; i++)
        if (shape_count(layer_output(net, layer, i)->shape) != shape_count(in))
            return mismatch(in, layer_output(net, layer, i)->shape, err);
    return true;
}

static bool check_channel_product(const struct net *net, const struct layer *layer, struct shape in,
                                  struct shape out, struct error *err)
{
    struct shape factors = layer_input(net, layer, 1)->shape;
    if (shape_count(factors) != (size_t)in.c)
        return damaged(err,
                       "input 1 is " SHAPE_FORMAT ", and must hold a value for each of %d channels",
                       SHAPE_ARGS(factors), (int)in.c);
    return shape_equal(in, out) || mismatch(in, out, err);
}

static bool check_resize(const struct layer *layer, struct shape in, struct shape out,
                         struct error *err)
{
    for (int axis = AXIS_Y; axis <= AXIS_X; axis++)
        if (!check_range("an axis's step", layer->axes[axis].step, 0, INT32_MAX, err) ||
            !check_range("an axis's divisor", layer->axes[axis].divisor, 1, INT32_MAX, err))
            return false;
    return in.c == out.c || mismatch(in, out, err);
}

/* Positions may lie outside the input, but they must stay within 32 bits. */
static bool check_strided_slice(const struct layer *layer, struct shape out, struct error *err)
{
    const int32_t sizes[AXIS_COUNT] = {out.c, out.h, out.w};
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        int32_t longest = 2 * MAX_ELEMENTS / sizes[axis];
        if (!check_range("an axis's start", layer->axes[axis].start, -MAX_ELEMENTS, MAX_ELEMENTS,
                         err) ||
            !check_range("an axis's step", layer->axes[axis].step, -longest, longest, err))
            return false;
    }
    return true;
}

bool validate_shapes(const struct net *net, const struct layer *layer, struct error *err)
{
    const struct tensor *input = layer_input(net, layer, 0);
    struct shape in = input->shape, out = layer_output(net, layer, 0)->shape;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
        return check_windowed(layer, in, out, err) &&
               validate_shape("its output before pooling", convolution_shape(net, layer), err);
    case LAYER_DECONVOLUTION:
        return check_deconvolution(layer, err) && check_windowed(layer, in, out, err);
    case LAYER_POOLING:
        return check_pooling(layer, in, out, err);
    case LAYER_ELTWISE:
        return check_eltwise(net, layer, out, err);
    case LAYER_INNER_PRODUCT:
        return true;
    case LAYER_CONCAT:
        return check_parts(net, layer->inputs, layer->input_count, out, layer->flat_concat, err);
    case LAYER_SLICE:
        return check_parts(net, layer->outputs, layer->output_count, in, false, err) &&
               check_output_type(net, layer, input->dtype, err);
    case LAYER_CROP:
        return check_crop(layer, in, out, err) && check_output_type(net, layer, input->dtype, err);
    case LAYER_SPLIT:
    case LAYER_FLATTEN:
    case LAYER_DROPOUT:
        return check_same_count(net, layer, in, err) &&
               check_output_type(net, layer, input->dtype, err);
    case LAYER_SOFTMAX:
        return check_same_count(net, layer, in, err) &&
               check_output_type(net, layer, DTYPE_U8, err);
    case LAYER_ARGMAX:
        return check_argmax(in, out, err) && check_output_type(net, layer, DTYPE_U8, err);
    case LAYER_DETECTION_OUTPUT:
        return check_range("keepTopK", layer->detection.keep_top_k, 1, MAX_DETECTIONS, err) &&
               (shape_equal(out, (struct shape){1, layer->detection.keep_top_k, DETECTION_ROW}) ||
                mismatch(in, out, err));
    case LAYER_CHANNEL_PRODUCT:
        return check_channel_product(net, layer, in, out, err);
    case LAYER_RESIZE:
        return check_resize(layer, in, out, err) &&
               check_output_type(net, layer, input->dtype, err);
    case LAYER_STRIDED_SLICE:
        return check_strided_slice(layer, out, err) &&
               check_output_type(net, layer, input->dtype, err);
    case LAYER_NORMALIZE:
        return shape_equal(in, out) || mismatch(in, out, err);
    case LAYER_DATA:
    case LAYER_RELU:
    case LAYER_PRELU:
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
    case LAYER_SCALE:
    case LAYER_TABLE:
        break;
    }
    return check_same_count(net, layer, in, err);
}
