/*
 * Single layers against their textbook formulas in floating point. This is the check on the layer
 * types and options that none of TI's models has.
 */
#include <math.h>

#include "engine/sample/builder.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"

struct trial {
    const struct net *net;
    const struct layer *layer;
    const struct tensor_slot *slots;
};

struct position {
    int c, y, x;
};

static bool contains(struct shape shape, int y, int x)
{
    return y >= 0 && y < shape.h && x >= 0 && x < shape.w;
}

/* Zero outside the tensor. */
static double real_at(const struct trial *trial, int tensor, int c, int y, int x)
{
    const struct tensor *t = &trial->net->tensors[tensor];
    if (!contains(t->shape, y, x))
        return 0;
    uint8_t byte = trial->slots[tensor].data[(c * t->shape.h + y) * t->shape.w + x];
    return element_value(t->dtype, byte) * q_scale(trial->slots[tensor].q);
}

static double real_weight(const struct layer *layer, int i)
{
    return params_weight(&layer->weights, (size_t)i) * q_scale(layer->weights.q);
}

static double real_bias(const struct layer *layer, int i)
{
    return layer->biases.count ? params_bias(&layer->biases, (size_t)i) * q_scale(layer->biases.q)
                               : 0;
}

static double activate(const struct layer *layer, double value)
{
    if (layer->activation == ACT_RELU6)
        return CLAMP(value, 0, 6);
    return layer->activation == ACT_RELU ? MAX(value, 0) : value;
}

/* TensorFlow's SAME puts the smaller half of the padding first. */
static int pad_before(const struct window *w, int in, int kernel, int stride, int pad)
{
    return w->centred ? MAX((DIVIDE_UP(in, stride) - 1) * stride + kernel - in, 0) / 2 : pad;
}

static double convolve(const struct trial *trial, struct position at)
{
    const struct layer *layer = trial->layer;
    const struct window *w = &layer->window;
    struct shape in = layer_input(trial->net, layer, 0)->shape;
    int channels = in.c / layer->channel_groups;
    int group = at.c / (layer_output(trial->net, layer, 0)->shape.c / layer->channel_groups);
    double sum = real_bias(layer, at.c);
    for (int tap = 0; tap < channels * w->kh * w->kw; tap++) {
        int c = tap / (w->kh * w->kw), i = tap / w->kw % w->kh, j = tap % w->kw;
        int y = at.y * w->sh + i * w->dh - pad_before(w, in.h, w->kh, w->sh, w->ph);
        int x = at.x * w->sw + j * w->dw - pad_before(w, in.w, w->kw, w->sw, w->pw);
        if (layer->type == LAYER_DECONVOLUTION) {
            y = (at.y + w->ph - i) % w->sh ? -1 : (at.y + w->ph - i) / w->sh;
            x = (at.x + w->pw - j) % w->sw ? -1 : (at.x + w->pw - j) / w->sw;
        }
        sum += real_weight(layer, at.c * channels * w->kh * w->kw + tap) *
               real_at(trial, layer->inputs[0], group * channels + c, y, x);
    }
    return activate(layer, sum);
}

static double convolve_and_pool(const struct trial *trial, struct position at)
{
    double sum = 0, greatest = -INFINITY;
    for (int i = 0; i < 4; i++) {
        struct position inner = {at.c, 2 * at.y + i / 2, 2 * at.x + i % 2};
        if (contains(convolution_shape(trial->net, trial->layer), inner.y, inner.x)) {
            sum += convolve(trial, inner);
            greatest = fmax(greatest, convolve(trial, inner));
        }
    }
    return trial->layer->pooling == POOLING_MAX ? greatest : sum / 4;
}

static double pool(const struct trial *trial, struct position at)
{
    const struct layer *layer = trial->layer;
    struct shape in = layer_input(trial->net, layer, 0)->shape;
    struct window w = layer->window;
    if (w.kw == 0) {
        w = (struct window){in.w, in.h};
        at = (struct position){at.x};
    }
    double sum = 0, greatest = -INFINITY;
    for (int i = 0; i < w.kh * w.kw; i++) {
        int y = at.y * w.sh + i / w.kw - w.ph, x = at.x * w.sw + i % w.kw - w.pw;
        sum += real_at(trial, layer->inputs[0], at.c, y, x);
        if (contains(in, y, x))
            greatest = fmax(greatest, real_at(trial, layer->inputs[0], at.c, y, x));
    }
    return layer->pooling == POOLING_MAX ? greatest : sum / (w.kh * w.kw);
}

static double combine(const struct trial *trial, struct position at)
{
    const struct layer *layer = trial->layer;
    double result = real_at(trial, layer->inputs[0], at.c, at.y, at.x);
    for (int i = 1; i < layer->input_count; i++) {
        double value = real_at(trial, layer->inputs[i], at.c, at.y, at.x);
        result = layer->op == ELTWISE_SUM   ? result + value
                 : layer->op == ELTWISE_MAX ? fmax(result, value)
                                            : result * value;
    }
    return activate(layer, result);
}

static double concatenate(const struct trial *trial, struct position at)
{
    int i = 0;
    while (at.c >= layer_input(trial->net, trial->layer, i)->shape.c)
        at.c -= layer_input(trial->net, trial->layer, i++)->shape.c;
    return real_at(trial, trial->layer->inputs[i], at.c, at.y, at.x);
}

static double expected_at(const struct trial *trial, struct position at)
{
    const struct layer *layer = trial->layer;
    double x = layer->type == LAYER_BATCH_NORM || layer->type == LAYER_BIAS
                   ? real_at(trial, layer->inputs[0], at.c, at.y, at.x)
                   : 0;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        return layer->pooling ? convolve_and_pool(trial, at) : convolve(trial, at);
    case LAYER_POOLING:
        return pool(trial, at);
    case LAYER_ELTWISE:
        return combine(trial, at);
    case LAYER_CONCAT:
        return concatenate(trial, at);
    case LAYER_BATCH_NORM:
        return activate(layer, x * real_weight(layer, at.c) + real_bias(layer, at.c));
    case LAYER_BIAS:
        return x + real_bias(layer, at.c);
    default: /* ReLU, Crop, Split and DropOut */
        return activate(layer, real_at(trial, layer->inputs[0], at.c, at.y + layer->crop_y,
                                       at.x + layer->crop_x));
    }
}

static void check_output(const struct trial *trial, int tensor)
{
    struct shape shape = trial->net->tensors[tensor].shape;
    double step = q_scale(trial->slots[tensor].q), largest = 0;
    for (int i = 0; i < (int)shape_count(shape); i++) {
        struct position at = {i / (shape.h * shape.w), i / shape.w % shape.h, i % shape.w};
        double expected = expected_at(trial, at), got = real_at(trial, tensor, at.c, at.y, at.x);
        /* A step for rounding, and 3% for TI's factor, which can have as few as four bits. */
        if (fabs(got - expected) > 1.05 * step + 0.032 * fabs(expected))
            fail_test("layer %d (%s) gives %g for %g at element %d; a step is %g",
                      trial->net->tensors[tensor].producer, layer_type_name(trial->layer->type),
                      got, expected, i, step);
        largest = fmax(largest, fabs(expected));
    }
    assert_true(largest > 20 * step); /* or the tolerance would hide anything */
}

static void build_windowed(struct net_builder *b, int x)
{
    const struct window odd = {4, 2, 3, 1, 2, 3, 2, 1}, same = {3, 3, 2, 2, 1, 1, 1, 1, true};
    build_convolution(b, x, (struct conv_spec){6, 2, odd, ACT_RELU6});
    build_convolution(b, x, (struct conv_spec){4, 1, same});
    build_convolution(
        b, x, (struct conv_spec){4, 4, builder_window(3, 1, 1), .pooling = POOLING_AVERAGE});
    build_convolution(b, x,
                      (struct conv_spec){3, 1, builder_window(3, 1, 2), .pooling = POOLING_MAX});
    build_convolution(b, x, (struct conv_spec){4, 4, builder_window(4, 2, 1), .transposed = true});
    build_convolution(
        b, x, (struct conv_spec){6, 2, {3, 5, 2, 3, 1, 1, 0, 2}, ACT_RELU, .transposed = true});
    build_pooling(b, x, POOLING_AVERAGE, builder_window(3, 2, 1));
    build_pooling(b, x, POOLING_AVERAGE, (struct window){2, 3, 1, 2});
    build_pooling(b, x, POOLING_MAX, builder_window(3, 1, 1));
    build_pooling(b, x, POOLING_MAX, (struct window){0});
    build_pooling(b, x, POOLING_AVERAGE, (struct window){0});
}

static void build_pointwise(struct net_builder *b, int x)
{
    int inputs[] = {x, build_batch_norm(b, x, ACT_RELU6), build_bias(b, x)};
    build_eltwise(b, inputs, 3, ELTWISE_SUM, ACT_NONE);
    build_eltwise(b, inputs, 3, ELTWISE_MAX, ACT_RELU6);
    build_eltwise(b, inputs + 1, 2, ELTWISE_PRODUCT, ACT_NONE);
    build_concat(b, inputs, 3, false);
    build_relu(b, x, ACT_RELU);
    build_relu(b, x, ACT_RELU6);
    build_crop(b, x, (struct shape){3, 20, 9}, 5, 11);
    build_plain(b, build_split(b, x), LAYER_DROPOUT);
}

static void check_layers(enum dtype dtype, struct weight_style style)
{
    struct pool memory = {0};
    struct error err;
    struct net_builder builder;
    builder_start(&builder, &memory, dtype, &err);
    builder.style = style;
    /* More than 1024 pixels, where a global average has a formula of its own. */
    int input = build_input(&builder, (struct shape){4, 33, 34}, dtype);
    build_windowed(&builder, input);
    build_pointwise(&builder, input);
    const struct net *net = builder_finish(&builder);
    assert_ok(net, &err);

    struct runner_options options = {RANGE_FRAME, &isa_reference, true};
    struct runner *runner = run_net(&memory, net, options, random_frame(&memory, net, 1));
    for (int i = 1; i < net->tensor_count; i++)
        check_output(
            &(struct trial){net, &net->layers[net->tensors[i].producer], runner->run.tensors}, i);
    pool_free(&memory);
}

static void unsigned_input(void **state)
{
    (void)state;
    check_layers(DTYPE_U8, (struct weight_style){1, 100, 128});
}

static void signed_input(void **state)
{
    (void)state;
    check_layers(DTYPE_S8, (struct weight_style){1, 100, 128});
}

static void wide_weights(void **state)
{
    (void)state;
    check_layers(DTYPE_S8, (struct weight_style){2, 4000, 30000});
}

static void exp_is_within_two_ulps_of_libm(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int i = 0; i < 20000; i++) {
        double x = (rng_unit(&rng) - 0.5) * (i % 2 ? 1400 : 10);
        assert_true(fabs(arith_exp(x) - exp(x)) <= 0x1p-51 * exp(x));
    }
    assert_true(arith_exp(0) == 1 && arith_exp(-1e9) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsigned_input),
        cmocka_unit_test(signed_input),
        cmocka_unit_test(wide_weights),
        cmocka_unit_test(exp_is_within_two_ulps_of_libm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
