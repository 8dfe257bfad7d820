/* Convolution, Deconv2D and InnerProduct. */
#include "engine/kernels/reference/layers.h"

/*
 * One axis of one tap. Both layers tie position i of a coarse grid to position i * stride + shift
 * of a fine one: a convolution's output is the coarse grid, and a deconvolution's input.
 */
struct tie {
    int32_t first, end; /* the coarse positions whose partner exists */
    int32_t stride, shift;
};

static struct tie tie_axis(int32_t coarse, int32_t fine, int32_t stride, int32_t shift)
{
    int32_t first = shift < 0 ? DIVIDE_UP(-shift, stride) : 0;
    int32_t end = shift < fine ? DIVIDE_UP(fine - shift, stride) : 0;
    return (struct tie){first, MIN(end, coarse), stride, shift};
}

struct planes {
    const uint8_t *in;
    enum dtype in_type;
    struct shape in_shape;
    int32_t *accumulators;
    struct shape out_shape;
};

static void gather_tap(const struct planes *p, int32_t weight, struct tie rows, struct tie columns)
{
    for (int32_t y = rows.first; y < rows.end; y++) {
        const uint8_t *in = p->in + (y * rows.stride + rows.shift) * p->in_shape.w;
        int32_t *sum = p->accumulators + y * p->out_shape.w;
        for (int32_t x = columns.first; x < columns.end; x++)
            sum[x] += weight * element_value(p->in_type, in[x * columns.stride + columns.shift]);
    }
}

static void scatter_tap(const struct planes *p, int32_t weight, struct tie rows, struct tie columns)
{
    for (int32_t y = rows.first; y < rows.end; y++) {
        const uint8_t *in = p->in + y * p->in_shape.w;
        int32_t *sum = p->accumulators + (y * rows.stride + rows.shift) * p->out_shape.w;
        for (int32_t x = columns.first; x < columns.end; x++)
            sum[x * columns.stride + columns.shift] += weight * element_value(p->in_type, in[x]);
    }
}

/* Adds one input plane through the kernel whose first weight is at `index`. */
static void add_plane(const struct layer *layer, struct planes planes, size_t index)
{
    const struct window *w = &layer->window;
    struct shape in = planes.in_shape, out = planes.out_shape;
    struct origin origin = arith_window_origin(w, in);
    for (int32_t i = 0; i < w->kh; i++) {
        for (int32_t j = 0; j < w->kw; j++) {
            int32_t weight = params_weight(&layer->weights, index++);
            if (weight == 0)
                continue;
            if (layer->type == LAYER_CONVOLUTION)
                gather_tap(&planes, weight, tie_axis(out.h, in.h, w->sh, origin.y + i * w->dh),
                           tie_axis(out.w, in.w, w->sw, origin.x + j * w->dw));
            else
                scatter_tap(&planes, weight, tie_axis(in.h, out.h, w->sh, i - w->ph),
                            tie_axis(in.w, out.w, w->sw, j - w->pw));
        }
    }
}

static void accumulate_channel(const struct layer_call *call, size_t output, int32_t *accumulators)
{
    const struct layer *layer = call->layer;
    const struct tensor *input = call_input(call, 0);
    struct planes planes = {NULL, input->dtype, input->shape, accumulators,
                            convolution_shape(call->net, layer)};
    int32_t bias = scaled_bias(layer, output, arith_bias_ratio(layer, call->acc_q));
    for (size_t i = 0; i < shape_area(planes.out_shape); i++)
        accumulators[i] = bias;

    size_t channels = (size_t)(input->shape.c / layer->channel_groups);
    size_t group = output / (size_t)(planes.out_shape.c / layer->channel_groups);
    size_t taps = (size_t)layer->window.kh * (size_t)layer->window.kw;
    for (size_t c = 0; c < channels; c++) {
        planes.in = call->in[0] + (group * channels + c) * shape_area(input->shape);
        add_plane(layer, planes, (output * channels + c) * taps);
    }
}

static void run_convolution(struct layer_call *call)
{
    reference_run_in_parts(call, accumulate_channel, (size_t)call_output(call, 0)->shape.c);
}

struct kernel reference_convolution(const struct net *net, const struct layer *layer)
{
    size_t channels = (size_t)layer_output(net, layer, 0)->shape.c;
    return (struct kernel){run_convolution, reference_scratch_for_parts(net, layer, channels)};
}

void reference_accumulate_inner_product(const struct layer_call *call, size_t part,
                                        int32_t *accumulators)
{
    (void)part;
    const struct layer *layer = call->layer;
    const struct tensor *input = call_input(call, 0);
    size_t inputs = shape_count(input->shape);
    int32_t ratio = arith_bias_ratio(layer, call->acc_q);
    for (size_t output = 0; output < layer->biases.count; output++) {
        int32_t sum = scaled_bias(layer, output, ratio);
        for (size_t k = 0; k < inputs; k++)
            sum += params_weight(&layer->weights, output * inputs + k) *
                   element_value(input->dtype, call->in[0][k]);
        accumulators[output] = sum;
    }
}
