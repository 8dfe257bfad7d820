/* Frameworks pad each side as they like. TIDL pads both alike, but for TensorFlow's SAME. */
#include "client/import/passes/passes.h"

/* One axis of a node's window. `pad` is that before the first element. */
struct axis {
    int32_t in, out, kernel, stride, dilation, pad;
};

struct axes {
    struct axis y, x;
};

static struct axes axes_of(const struct graph *graph, const struct node *node)
{
    const struct node_window *w = &node->window;
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    return (struct axes){{in.h, out.h, w->kh, w->sh, MAX(w->dh, 1), w->top},
                         {in.w, out.w, w->kw, w->sw, MAX(w->dw, 1), w->left}};
}

static int32_t span(struct axis axis)
{
    return (axis.kernel - 1) * axis.dilation + 1;
}

struct sizes {
    int32_t least, most;
};

/* The outputs that a layer can have with `pad` on both sides. */
static struct sizes sizes_with(enum node_type type, struct axis axis, int32_t pad)
{
    if (type == NODE_DECONVOLUTION) {
        int32_t size = (axis.in - 1) * axis.stride + axis.kernel - 2 * pad;
        return (struct sizes){size, size + axis.stride - 1};
    }
    int32_t travel = MAX(axis.in + 2 * pad - span(axis) + axis.stride, 0);
    int32_t least = travel / axis.stride;
    return (struct sizes){least, type == NODE_POOLING ? DIVIDE_UP(travel, axis.stride) : least};
}

static bool find_pad(enum node_type type, struct axis axis, bool centred, int32_t *pad)
{
    bool shifts = centred && axis.stride > 1 && axis.in % axis.stride == 0;
    for (*pad = MAX(axis.pad, 0); *pad <= axis.pad + 1; ++*pad) {
        struct sizes sizes = sizes_with(type, axis, *pad);
        if (*pad - (shifts && *pad > 0) == axis.pad && axis.out >= sizes.least &&
            axis.out <= sizes.most)
            return true;
    }
    return false;
}

bool pass_layer_window(const struct graph *graph, const struct node *node, struct window *window)
{
    struct axes axes = axes_of(graph, node);
    *window = (struct window){axes.x.kernel, axes.y.kernel,   axes.x.stride,
                              axes.y.stride, axes.x.dilation, axes.y.dilation};
    if (node_is_global_pooling(node)) {
        window->sw = window->sh = 1;
        return true;
    }
    for (int centred = 0; centred <= (node->type != NODE_DECONVOLUTION); centred++) {
        window->centred = centred;
        if (find_pad(node->type, axes.y, centred, &window->ph) &&
            find_pad(node->type, axes.x, centred, &window->pw))
            return true;
    }
    return false;
}

/* What makes one axis fit: zeros around the kernel, and outputs to compute and throw away. */
struct remedy {
    int32_t zeros_before, zeros_after;
    int32_t pad;
    int32_t skipped, computed;
};

static struct remedy convolution_remedy(struct axis axis)
{
    int32_t needed = (axis.out - 1) * axis.stride + span(axis) - axis.in - axis.pad;
    int32_t after = CLAMP(axis.pad, needed, needed + axis.stride - 1);
    int32_t pad = MAX(MAX(axis.pad, after), 0);
    return (struct remedy){pad - axis.pad, pad - after, pad, 0, axis.out};
}

static struct remedy deconvolution_remedy(struct axis axis)
{
    struct remedy remedy = {.zeros_before = MAX(-axis.pad, 0), .pad = MAX(axis.pad, 0)};
    axis.kernel += remedy.zeros_before;
    struct sizes sizes = sizes_with(NODE_DECONVOLUTION, axis, remedy.pad);
    remedy.zeros_after = MAX(axis.out - sizes.most, 0);
    remedy.computed = MAX(axis.out, sizes.least);
    return remedy;
}

static struct remedy pooling_remedy(struct axis axis)
{
    struct remedy remedy = {.pad = axis.pad};
    while (remedy.pad < 0 ||
           sizes_with(NODE_POOLING, axis, remedy.pad).most < remedy.skipped + axis.out) {
        remedy.pad += axis.stride;
        remedy.skipped++;
    }
    remedy.computed =
        MAX(sizes_with(NODE_POOLING, axis, remedy.pad).least, remedy.skipped + axis.out);
    return remedy;
}

static int32_t common_divisor(int32_t a, int32_t b)
{
    while (b != 0) {
        int32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The axis with the zeros as taps. Its dilation shrinks if they do not fall on the old grid. */
static struct axis widened(struct axis axis, struct remedy remedy)
{
    int32_t length = remedy.zeros_before + span(axis) + remedy.zeros_after;
    axis.dilation =
        common_divisor(axis.dilation, common_divisor(remedy.zeros_before, remedy.zeros_after));
    axis.kernel = (length - 1) / axis.dilation + 1;
    return axis;
}

static bool widen_kernel(struct graph *graph, struct node *node, struct remedy down,
                         struct remedy across, struct error *err)
{
    struct axes old = axes_of(graph, node);
    struct axis y = widened(old.y, down), x = widened(old.x, across);
    size_t kernels = node->weights.count / (size_t)(old.y.kernel * old.x.kernel);
    struct floats wide;
    if (!graph_new_floats(graph, (uint64_t)kernels * (uint64_t)y.kernel * (uint64_t)x.kernel, 0,
                          &wide, err))
        return false;
    const float *weight = node->weights.data;
    for (size_t kernel = 0; kernel < kernels; kernel++)
        for (int32_t i = 0; i < old.y.kernel; i++)
            for (int32_t j = 0; j < old.x.kernel; j++) {
                size_t row = (size_t)((down.zeros_before + i * old.y.dilation) / y.dilation);
                size_t column = (size_t)((across.zeros_before + j * old.x.dilation) / x.dilation);
                wide.data[(kernel * (size_t)y.kernel + row) * (size_t)x.kernel + column] =
                    *weight++;
            }
    node->weights = wide;
    node->window =
        (struct node_window){y.kernel, x.kernel, y.stride, x.stride, y.dilation, x.dilation};
    return true;
}

static bool even_out(struct graph *graph, int at, struct error *err)
{
    struct node *node = &graph->nodes[at];
    struct remedy (*remedy_of)(struct axis) = node->type == NODE_POOLING ? pooling_remedy
                                              : node->type == NODE_CONVOLUTION
                                                  ? convolution_remedy
                                                  : deconvolution_remedy;
    struct axes axes = axes_of(graph, node);
    struct remedy down = remedy_of(axes.y), across = remedy_of(axes.x);
    if (node_has_weights(node) && !widen_kernel(graph, node, down, across, err))
        return false;
    node->window.top = node->window.bottom = down.pad;
    node->window.left = node->window.right = across.pad;
    if (node->pooling == POOLING_AVERAGE) { /* so that an overhang counts as padding */
        node->window.bottom += node->window.sh;
        node->window.right += node->window.sw;
    }
    struct shape wanted = node_output_shape(graph, node, 0);
    struct shape computed = {wanted.c, down.computed, across.computed};
    struct node crop = {
        .type = NODE_CROP, .source_type = "Crop", .crop_y = down.skipped, .crop_x = across.skipped};
    return shape_equal(computed, wanted) ||
           pass_add_follower(graph, at, computed, crop, "crop", err);
}

bool pass_even_padding(struct graph *graph, struct error *err)
{
    for (int i = 0; i < graph->node_count; i++) {
        enum node_type type = graph->nodes[i].type;
        struct window window;
        if ((type == NODE_CONVOLUTION || type == NODE_DECONVOLUTION || type == NODE_POOLING) &&
            !pass_layer_window(graph, &graph->nodes[i], &window) && !even_out(graph, i, err))
            return false;
    }
    return true;
}
