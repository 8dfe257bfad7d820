#include "engine/sample/sample_nets.h"

#include "engine/sample/builder.h"

static const struct window global_window = {0};
static const struct window halving_window = {.kw = 2, .kh = 2, .sw = 2, .sh = 2};

static int conv_relu(struct net_builder *builder, int input, int32_t channels, int32_t kernel,
                     int32_t stride)
{
    return build_convolution(
        builder, input,
        (struct conv_spec){channels, 1, builder_window(kernel, stride, 1), ACT_RELU});
}

static int upsample(struct net_builder *builder, int input)
{
    int32_t channels = builder_shape(builder, input).c;
    return build_convolution(builder, input,
                             (struct conv_spec){channels, channels, builder_window(4, 2, 1),
                                                ACT_RELU, .transposed = true,
                                                .without_bias = true});
}

static void add_classes(struct net_builder *builder, int features)
{
    builder->group = 2;
    int pooled = build_pooling(builder, features, POOLING_AVERAGE, global_window);
    build_plain(builder, build_inner_product(builder, pooled, 10, ACT_NONE), LAYER_SOFTMAX);
}

static void add_boxes(struct net_builder *builder, int features)
{
    int maps[4] = {features};
    for (size_t i = 1; i < COUNT_OF(maps); i++)
        maps[i] = build_pooling(builder, maps[i - 1], POOLING_MAX, halving_window);
    build_detector(builder, maps, COUNT_OF(maps), 4);
}

static void build_classifier(struct net_builder *builder, int input)
{
    int x = conv_relu(builder, build_batch_norm(builder, input, ACT_NONE), 16, 5, 2);
    x = build_convolution(builder, x, (struct conv_spec){16, 2, builder_window(3, 1, 1), ACT_RELU});
    add_classes(builder, conv_relu(builder, x, 32, 3, 2));
}

static void build_segmenter(struct net_builder *builder, int input)
{
    int fine = conv_relu(builder, build_batch_norm(builder, input, ACT_NONE), 8, 3, 1);
    int coarse = upsample(builder, conv_relu(builder, fine, 8, 3, 2));
    int both[] = {fine, build_crop(builder, coarse, builder_shape(builder, fine), 0, 0)};
    int x = build_eltwise(builder, both, 2, ELTWISE_SUM, ACT_RELU);
    x = build_convolution(builder, x, (struct conv_spec){4, 1, builder_window(3, 1, 2)});
    build_plain(builder, x, LAYER_ARGMAX);
}

static void build_ssd(struct net_builder *builder, int input)
{
    int x = conv_relu(builder, build_batch_norm(builder, input, ACT_NONE), 16, 5, 2);
    add_boxes(builder, conv_relu(builder, x, 16, 3, 1));
}

static void build_every_layer(struct net_builder *builder, int input)
{
    int32_t side = builder_shape(builder, input).h / 2 * 2;
    int x = build_crop(builder, build_bias(builder, input), (struct shape){3, side, side}, 0, 0);
    x = build_convolution(
        builder, x, (struct conv_spec){16, 1, builder_window(3, 1, 1), ACT_RELU, POOLING_MAX});
    int halves = build_slice(builder, build_batch_norm(builder, x, ACT_PRELU), 8);
    int branches[2];
    branches[0] = build_convolution(builder, halves,
                                    (struct conv_spec){8, 8, builder_window(3, 1, 1), ACT_RELU6});
    branches[1] =
        build_convolution(builder, halves + 1, (struct conv_spec){8, 2, builder_window(3, 1, 2)});

    int joined[3];
    joined[0] = build_eltwise(builder, branches, 2, ELTWISE_SUM, ACT_RELU);
    joined[1] = build_relu(builder, build_eltwise(builder, branches, 2, ELTWISE_PRODUCT, ACT_NONE),
                           ACT_RELU);
    joined[2] = build_eltwise(builder, branches, 2, ELTWISE_MAX, ACT_NONE);
    x = build_pooling(builder, build_concat(builder, joined, 3, false), POOLING_AVERAGE,
                      builder_window(3, 1, 1));
    int copies = build_split(builder, conv_relu(builder, x, 16, 1, 1));

    build_plain(builder, upsample(builder, conv_relu(builder, copies, 4, 1, 1)), LAYER_ARGMAX);
    add_boxes(builder, copies);
    add_classes(builder, build_plain(builder, copies + 1, LAYER_DROPOUT));
}

static const struct {
    const char *name;
    void (*build)(struct net_builder *builder, int input);
} samples[SAMPLE_KIND_COUNT] = {
    [SAMPLE_CLASSIFIER] = {"classifier", build_classifier},
    [SAMPLE_SEGMENTER] = {"segmenter", build_segmenter},
    [SAMPLE_DETECTOR] = {"detector", build_ssd},
    [SAMPLE_EVERY_LAYER] = {"every-layer", build_every_layer},
};

const char *sample_kind_name(enum sample_kind kind)
{
    return samples[kind].name;
}

struct net *sample_net(struct pool *pool, enum sample_kind kind, int side, uint64_t seed,
                       struct error *err)
{
    struct net_builder builder;
    builder_start(&builder, pool, seed, err);
    samples[kind].build(&builder, build_input(&builder, (struct shape){3, side, side}, DTYPE_U8));
    return builder_finish(&builder);
}
