#include "tests/support/random_net.h"

#include "engine/run/ranges.h"
#include "engine/sample/builder.h"
#include "tests/support/test.h"

enum { MAX_CHANNELS = 96, MAX_AREA = 6000 };

struct grower {
    struct net_builder builder;
    struct random_net_options options;
    int maps[NET_MAX_TENSORS]; /* the tensors that further layers may read */
    int map_count;
};

static int32_t pick(struct grower *grower, int32_t low, int32_t high)
{
    return rng_between(&grower->builder.rng, low, high);
}

static bool chance(struct grower *grower, int percent)
{
    return rng_chance(&grower->builder.rng, percent);
}

static bool oddly(struct grower *grower, int percent)
{
    return grower->options.extreme && !grower->options.within_ti_limits && chance(grower, percent);
}

static struct shape shape_of(const struct grower *grower, int tensor)
{
    return builder_shape(&grower->builder, tensor);
}

static void pick_weight_style(struct grower *grower)
{
    static const struct weight_style styles[] = {
        {1, 12, 120, 0, 0},      {1, 30, 100, 75, 1},  {1, 48, 128, 98, 0},
        {1, 255, 128, 0, 100},   {1, 100, 0, 10, 20},  {1, 60, 255, 10, 20},
        {1, 200, -256, 0, 50},   {1, 48, 128, 100, 0}, {2, 500, 2048, 20, 0},
        {2, 3000, 30000, 90, 1},
    };
    if (grower->options.extreme)
        grower->builder.style = styles[pick(grower, 0, COUNT_OF(styles) - 1)];
}

static enum activation pick_activation(struct grower *grower)
{
    return chance(grower, 55) ? ACT_RELU : chance(grower, 25) ? ACT_RELU6 : ACT_NONE;
}

/* Widens the padding until the window fits. */
static int32_t fitting_pad(int32_t pad, int32_t size, int32_t kernel, int32_t dilation)
{
    return MAX(pad, ((kernel - 1) * dilation + 2 - size) / 2);
}

static struct window pick_window(struct grower *grower, struct shape in, bool may_dilate)
{
    int32_t kernel = chance(grower, 30) ? 1 : chance(grower, 80) ? 3 : 5;
    int32_t stride = in.h > 4 && chance(grower, 25) ? 2 : 1;
    int32_t dilation =
        may_dilate && kernel == 3 && chance(grower, 20) ? 2 << pick(grower, 0, 1) : 1;
    struct window w = builder_window(kernel, stride, dilation);
    if (oddly(grower, 40)) {
        int32_t *fields[] = {&w.kw, &w.kh, &w.sw, &w.sh, &w.dw, &w.dh, &w.pw, &w.ph};
        const int32_t most[] = {7, 5, 4, 3, may_dilate ? 3 : 1, may_dilate ? 3 : 1, 6, 4};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            *fields[i] = pick(grower, i < 6, most[i]);
    }
    w.centred = oddly(grower, 20);
    w.pw = fitting_pad(w.pw, in.w, w.kw, w.dw);
    w.ph = fitting_pad(w.ph, in.h, w.kh, w.dh);
    return w;
}

static int32_t pick_groups(struct grower *grower, int32_t channels)
{
    int32_t groups = chance(grower, 55) ? 1 : chance(grower, 50) ? channels : pick(grower, 2, 4);
    return channels % groups == 0 ? groups : 1;
}

static int grow_convolution(struct grower *grower, int input)
{
    struct shape in = shape_of(grower, input);
    struct conv_spec spec = {.groups = pick_groups(grower, in.c)};
    bool depthwise = spec.groups == in.c && in.c > 1 && !oddly(grower, 20);
    int32_t most = shape_area(in) < 100 ? MAX_CHANNELS : 24;
    spec.channels = spec.groups * (depthwise ? 1 : pick(grower, 1, MAX(most / spec.groups, 2)));
    bool limited = grower->options.within_ti_limits;
    spec.window = pick_window(grower, in, !limited || spec.channels != spec.groups);
    spec.activation = pick_activation(grower);
    spec.without_bias = chance(grower, 15);
    if (!limited && in.h > 2 && chance(grower, 25))
        spec.pooling = chance(grower, 70) ? POOLING_MAX : POOLING_AVERAGE;
    return build_convolution(&grower->builder, input, spec);
}

static int grow_deconvolution(struct grower *grower, int input)
{
    struct shape in = shape_of(grower, input);
    struct conv_spec spec = {in.c, in.c, builder_window(4, 2, 1), pick_activation(grower),
                             .transposed = true};
    if (oddly(grower, 50)) {
        spec.groups = pick_groups(grower, in.c);
        spec.channels = spec.groups * pick(grower, 1, 3);
        struct window *w = &spec.window;
        int32_t *fields[] = {&w->kw, &w->kh, &w->sw, &w->sh};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            *fields[i] = pick(grower, 1, i < 2 ? 5 : 3);
        w->pw = pick(grower, 0, (w->kw - 1) / 2);
        w->ph = pick(grower, 0, (w->kh - 1) / 2);
    }
    if (shape_area(in) > MAX_AREA / 9)
        return grow_convolution(grower, input);
    return build_convolution(&grower->builder, input, spec);
}

static int grow_pooling(struct grower *grower, int input)
{
    struct window window = pick_window(grower, shape_of(grower, input), false);
    if (chance(grower, 40) && MIN(shape_of(grower, input).h, shape_of(grower, input).w) > 2) {
        window = builder_window(pick(grower, 2, 3), 2, 1);
        window.pw = window.ph = 0;
    }
    return build_pooling(&grower->builder, input,
                         chance(grower, 65) ? POOLING_MAX : POOLING_AVERAGE, window);
}

/* An earlier tensor that can join `input`, or else a new one. */
static int find_partner(struct grower *grower, int input, bool same_channels)
{
    struct shape shape = shape_of(grower, input);
    for (int tries = 0; tries < 4; tries++) {
        int other = grower->maps[pick(grower, 0, grower->map_count - 1)];
        struct shape found = shape_of(grower, other);
        if (other != input && found.h == shape.h && found.w == shape.w &&
            (same_channels ? found.c == shape.c : found.c <= MAX_CHANNELS))
            return other;
    }
    return build_convolution(&grower->builder, input,
                             (struct conv_spec){same_channels ? shape.c : 5, 1,
                                                builder_window(1, 1, 1), pick_activation(grower)});
}

static int grow_join(struct grower *grower, int input)
{
    bool concat = shape_of(grower, input).c <= MAX_CHANNELS && chance(grower, 40);
    enum eltwise_op op = chance(grower, 60) ? ELTWISE_SUM : (enum eltwise_op)pick(grower, 0, 2);
    int inputs[3] = {input}, count = op != ELTWISE_PRODUCT && chance(grower, 25) ? 3 : 2;
    for (int i = 1; i < count; i++)
        inputs[i] = find_partner(grower, input, !concat);
    if (concat)
        return build_concat(&grower->builder, inputs, count, false);
    return build_eltwise(&grower->builder, inputs, count, op, pick_activation(grower));
}

static int grow_per_channel(struct grower *grower, int input)
{
    if (chance(grower, 20))
        return build_bias(&grower->builder, input);
    if (chance(grower, 20))
        return build_relu(&grower->builder, input, chance(grower, 70) ? ACT_RELU : ACT_RELU6);
    return build_batch_norm(&grower->builder, input,
                            chance(grower, 35) ? ACT_PRELU : pick_activation(grower));
}

static int grow_move(struct grower *grower, int input)
{
    struct shape shape = shape_of(grower, input);
    if (chance(grower, 15))
        return build_plain(&grower->builder, input, LAYER_DROPOUT);
    if (chance(grower, 45)) {
        int32_t y = pick(grower, 0, shape.h / 4), x = pick(grower, 0, shape.w / 4);
        shape.h -= y + pick(grower, 0, shape.h / 4);
        shape.w -= x + pick(grower, 0, shape.w / 4);
        return build_crop(&grower->builder, input, shape, y, x);
    }
    int first = shape.c > 1 && chance(grower, 70)
                    ? build_slice(&grower->builder, input, pick(grower, 1, shape.c - 1))
                    : build_split(&grower->builder, input);
    grower->maps[grower->map_count++] = first;
    return first + 1;
}

static int grow_resize(struct grower *grower, int input)
{
    struct shape in = shape_of(grower, input);
    int32_t factor = shape_area(in) > MAX_AREA / 4 ? 1
                     : shape_area(in) > 50         ? 2
                                                   : 1 << pick(grower, 1, 3);
    int32_t h = in.h * factor, w = in.w * factor;
    if (factor == 1 || chance(grower, 50)) {
        h = pick(grower, 1, 40);
        w = pick(grower, 1, 140);
    }
    bool bilinear = chance(grower, 65);
    return build_resize(&grower->builder, input, h, w, bilinear,
                        (enum resize_coordinates)pick(grower, 0, RESIZE_TF_HALF_PIXEL));
}

static int grow_strided_slice(struct grower *grower, int input)
{
    struct shape in = shape_of(grower, input);
    int32_t sizes[AXIS_COUNT] = {in.c, in.h, in.w};
    struct axis_map axes[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        int32_t step = chance(grower, 50) ? 1 : pick(grower, 2, 3), start = pick(grower, -1, 1);
        bool backwards = chance(grower, 15);
        axes[axis] = backwards ? (struct axis_map){sizes[axis] - 1 - start, -step}
                               : (struct axis_map){start, step};
        sizes[axis] = DIVIDE_UP(sizes[axis], step) + pick(grower, 0, 1);
    }
    return build_strided_slice(&grower->builder, input,
                               (struct shape){sizes[AXIS_C], sizes[AXIS_Y], sizes[AXIS_X]}, axes);
}

static int grow_extended(struct grower *grower, int input)
{
    struct net_builder *builder = &grower->builder;
    int32_t kind = pick(grower, 0, 9);
    bool first = chance(grower, 60), second = chance(grower, 25);
    enum dtype dtype = chance(grower, 50) ? DTYPE_U8 : DTYPE_S8;
    if (kind < 4)
        return build_table(builder, input, first, second, dtype);
    if (kind < 6)
        return grow_resize(grower, input);
    if (kind == 7)
        return build_normalize(builder, input, first, second);
    int output;
    if (kind == 6) {
        output = grow_strided_slice(grower, input);
    } else {
        int means = build_pooling(builder, input, POOLING_AVERAGE, (struct window){0});
        output = build_channel_product(builder, input,
                                       build_table(builder, means, first, second, dtype));
    }
    return first ? build_offsets(builder, output) : output;
}

static void grow_ending(struct grower *grower, int input)
{
    struct net_builder *builder = &grower->builder;
    bool limited = grower->options.within_ti_limits;
    int32_t kind = pick(grower, 0, 9);
    if (limited || shape_of(grower, input).c > 256)
        input = build_convolution(builder, input,
                                  (struct conv_spec){kind < 2 ? 5 : 8, 1, builder_window(1, 1, 1)});
    if (kind < 2) {
        build_plain(builder, input, LAYER_ARGMAX);
    } else if (kind < 3) {
        build_detector(builder, &input, 1, pick(grower, 2, 4));
    } else if (kind < 8) {
        bool flatten = shape_count(shape_of(grower, input)) <= 4096 && chance(grower, 50);
        enum pooling pooling = chance(grower, 75) ? POOLING_AVERAGE : POOLING_MAX;
        int flat = flatten ? build_plain(builder, input, LAYER_FLATTEN)
                           : build_pooling(builder, input, pooling, (struct window){0});
        flat = build_inner_product(builder, flat, pick(grower, 2, 40), pick_activation(grower));
        if (oddly(grower, 30))
            flat = grow_per_channel(grower, flat);
        if (chance(grower, 50))
            build_plain(builder, flat, LAYER_SOFTMAX);
    }
}

/* Ranges that clip, that need the longer shifts, or that are missing. */
static void spoil_calibration(struct grower *grower, struct net *net)
{
    for (struct tensor *t = net->tensors; t < net->tensors + net->tensor_count; t++) {
        if (t->min > t->max || !chance(grower, 25))
            continue;
        static const double factors[] = {0, 0.01, 0.3, 0.7, 3, 300, 1e5};
        double factor = factors[pick(grower, 0, COUNT_OF(factors) - 1)];
        bool missing = chance(grower, 20);
        t->min = missing ? UNCALIBRATED_MIN : (int32_t)CLAMP(t->min * factor, INT32_MIN, INT32_MAX);
        t->max = missing ? UNCALIBRATED_MAX : (int32_t)CLAMP(t->max * factor, INT32_MIN, INT32_MAX);
    }
    net_derive_qs(net);
}

static struct shape pick_input_shape(struct grower *grower)
{
    struct shape shape = {chance(grower, 50) ? 3 : pick(grower, 1, 20)};
    shape.h = pick(grower, 12, 24);
    shape.w = pick(grower, 12, 36);
    if (oddly(grower, 60)) {
        shape.h = chance(grower, 40) ? pick(grower, 1, 3) : pick(grower, 4, 40);
        shape.w = chance(grower, 40) ? pick(grower, 1, 8) : pick(grower, 9, 140);
    }
    return shape;
}

struct net *random_net(struct pool *pool, uint64_t seed, struct random_net_options options)
{
    static int (*const growers[])(struct grower *, int) = {
        grow_convolution, grow_convolution, grow_convolution, grow_convolution, grow_deconvolution,
        grow_pooling,     grow_join,        grow_join,        grow_per_channel, grow_move,
    };
    struct error err;
    struct grower grower = {.options = options};
    builder_start(&grower.builder, pool, seed, &err);
    assert_ok(!grower.builder.failed, &err);
    struct shape shape = pick_input_shape(&grower);
    int last = build_input(&grower.builder, shape, chance(&grower, 30) ? DTYPE_S8 : DTYPE_U8);
    do {
        grower.maps[grower.map_count++] = last;
        int back = chance(&grower, 75) ? 0 : pick(&grower, 0, MIN(grower.map_count - 1, 3));
        pick_weight_style(&grower);
        int input = grower.maps[grower.map_count - 1 - back];
        if (options.extended && chance(&grower, 40))
            last = grow_extended(&grower, input);
        else
            last = growers[pick(&grower, 0, COUNT_OF(growers) - 1)](&grower, input);
    } while (!grower.builder.failed && grower.builder.net->layer_count < options.layers);
    grow_ending(&grower, last);

    struct net *net = builder_finish(&grower.builder);
    if (!net)
        fail_test("random network %llu: %s", (unsigned long long)seed, err.message);
    if (options.extreme)
        spoil_calibration(&grower, net);
    return net;
}

uint8_t *random_frame(struct pool *pool, const struct net *net, uint64_t seed)
{
    struct error err;
    uint8_t *frame = pool_alloc(pool, net_frame_bytes(net), 1, &err);
    assert_ok(frame, &err);
    rng_fill(&(struct rng){seed}, frame, net_frame_bytes(net));
    return frame;
}
