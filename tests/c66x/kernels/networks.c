#include "tests/c66x/kernels/networks.h"

#include <string.h>

#include "base/file.h"
#include "engine/sample/builder.h"
#include "tests/support/random_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

static int conv(struct net_builder *b, int input, int32_t channels, int32_t kernel, int32_t stride,
                enum activation activation)
{
    return build_convolution(
        b, input, (struct conv_spec){channels, 1, builder_window(kernel, stride, 1), activation});
}

static int depthwise(struct net_builder *b, int input, int32_t kernel, int32_t stride,
                     enum activation activation)
{
    int32_t channels = builder_shape(b, input).c;
    return build_convolution(
        b, input,
        (struct conv_spec){channels, channels, builder_window(kernel, stride, 1), activation});
}

static int picture(struct net_builder *b, int32_t height, int32_t width)
{
    return build_input(b, (struct shape){3, height, width}, DTYPE_S8);
}

static void classify(struct net_builder *b, int x, int32_t classes)
{
    x = build_pooling(b, x, POOLING_AVERAGE, (struct window){0});
    build_plain(b, build_inner_product(b, x, classes, ACT_NONE), LAYER_SOFTMAX);
}

static void mobilenet_v1(struct net_builder *b)
{
    static const int32_t channels[] = {64,  128, 128, 256, 256,  512, 512,
                                       512, 512, 512, 512, 1024, 1024};
    int x = conv(b, picture(b, 224, 224), 32, 3, 2, ACT_RELU6);
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        x = depthwise(b, x, 3, i > 0 && channels[i] != channels[i - 1] ? 2 : 1, ACT_RELU6);
        x = conv(b, x, channels[i], 1, 1, ACT_RELU6);
    }
    classify(b, x, 1000);
}

static void resnet(struct net_builder *b, int32_t side, int32_t width)
{
    int x = conv(b, picture(b, side, side), width, 7, 2, ACT_RELU);
    x = build_pooling(b, x, POOLING_MAX, builder_window(3, 2, 1));
    for (int stage = 0; stage < 4; stage++) {
        int32_t channels = width << stage, stride = stage ? 2 : 1;
        int y = conv(b, conv(b, x, channels, 3, stride, ACT_RELU), channels, 3, 1, ACT_NONE);
        const int terms[] = {y, stage ? conv(b, x, channels, 1, stride, ACT_NONE) : x};
        x = build_eltwise(b, terms, 2, ELTWISE_SUM, ACT_RELU);
    }
    classify(b, x, 100);
}

static void resnet_wide_weights(struct net_builder *b)
{
    b->style = (struct weight_style){2, 700, 2048};
    resnet(b, 160, 32);
}

static void resnet_sparse(struct net_builder *b)
{
    b->style.zero_percent = 85;
    resnet(b, 192, 48);
}

/* Too many weights to pack them all. */
static void resnet_large_sparse(struct net_builder *b)
{
    b->style.zero_percent = 80;
    resnet(b, 96, 80);
}

static int swish(struct net_builder *b, int x)
{
    return build_table(b, x, true, false, DTYPE_S8);
}

/* Inverted residuals with squeeze-and-excite, then a light head that segments. */
static void excited_segmenter(struct net_builder *b)
{
    int x = swish(b, conv(b, picture(b, 192, 256), 16, 3, 2, ACT_NONE)), skip = x;
    for (int32_t block = 0, channels = 24; block < 6; block++, channels += block % 2 ? 0 : 24) {
        int y = swish(b, conv(b, x, 4 * channels, 1, 1, ACT_NONE));
        y = swish(b, depthwise(b, y, block < 2 ? 3 : 5, block % 2 ? 1 : 2, ACT_NONE));
        int gate = build_pooling(b, y, POOLING_AVERAGE, (struct window){0});
        gate = build_inner_product(b, gate, channels, ACT_RELU);
        gate = build_inner_product(b, gate, 4 * channels, ACT_NONE);
        y = build_offsets(
            b, build_channel_product(b, y, build_table(b, gate, false, false, DTYPE_U8)));
        y = conv(b, y, channels, 1, 1, ACT_NONE);
        x = block % 2 ? build_eltwise(b, (int[]){x, y}, 2, ELTWISE_SUM, ACT_NONE) : y;
        skip = block == 1 ? x : skip;
    }
    x = build_resize(b, build_normalize(b, x, true, false), 48, 64, false, RESIZE_ASYMMETRIC);
    x = conv(b, build_concat(b, (int[]){x, skip}, 2, false), 12, 1, 1, ACT_NONE);
    build_plain(b, build_resize(b, x, 192, 256, true, RESIZE_HALF_PIXEL), LAYER_ARGMAX);
}

static void u_net(struct net_builder *b)
{
    b->style.zero_percent = 60;
    int x = build_batch_norm(b, picture(b, 128, 160), ACT_NONE), skips[3];
    for (int level = 0; level < 3; level++) {
        skips[level] = build_batch_norm(b, conv(b, x, 12 << level, 3, 1, ACT_NONE), ACT_PRELU);
        x = build_pooling(b, skips[level], level ? POOLING_MAX : POOLING_AVERAGE,
                          (struct window){2, 2, 2, 2, 1, 1});
    }
    for (int level = 2; level >= 0; level--) {
        x = build_convolution(
            b, x,
            (struct conv_spec){12 << level, 1, {2, 2, 2, 2, 1, 1}, ACT_RELU, .transposed = true});
        x = build_concat(b, (int[]){x, skips[level]}, 2, false);
        x = conv(b, x, 12 << level, 3, 1, ACT_RELU);
    }
    build_plain(b, conv(b, x, 4, 1, 1, ACT_NONE), LAYER_ARGMAX);
}

/* Key points from a backbone's features. The deconvolutions have too many weights to pack. */
static void pose_head(struct net_builder *b)
{
    int x = build_input(b, (struct shape){512, 8, 6}, DTYPE_U8);
    for (int32_t channels = 256; channels >= 64; channels /= 2)
        x = build_convolution(
            b, x,
            (struct conv_spec){
                channels, 1, {4, 4, 2, 2, 1, 1, 1, 1}, ACT_RELU, .transposed = true});
    conv(b, x, 17, 1, 1, ACT_NONE);
}

static const struct {
    const char *name;
    void (*build)(struct net_builder *);
} built[] = {
    {"mobilenet_v1", mobilenet_v1},
    {"resnet_wide_weights", resnet_wide_weights},
    {"resnet_sparse", resnet_sparse},
    {"resnet_large_sparse", resnet_large_sparse},
    {"excited_segmenter", excited_segmenter},
    {"u_net", u_net},
    {"pose_head", pose_head},
};

const char *built_network_name(int index)
{
    return index < (int)COUNT_OF(built) ? built[index].name : NULL;
}

static const struct net *read_folder(struct pool *pool, const char *folder, struct error *err)
{
    struct net_files files;
    const char *net = pool_printf(pool, err, "%s/net.bin", folder);
    const char *param = pool_printf(pool, err, "%s/param.bin", folder);
    return net && param && file_read(pool, net, &files.net, err) &&
                   file_read(pool, param, &files.param, err)
               ? net_read(pool, files, err)
               : NULL;
}

struct trial network_named(struct pool *pool, const char *name)
{
    struct error err;
    size_t i = 0;
    while (i < COUNT_OF(built) && strcmp(name, built[i].name) != 0)
        i++;
    const struct net *net;
    if (i < COUNT_OF(built)) {
        struct net_builder builder;
        builder_start(&builder, pool, i, &err);
        builder.style.zero_percent = 0;
        built[i].build(&builder);
        net = builder_finish(&builder);
    } else if (file_is_folder(name)) {
        net = read_folder(pool, name, &err);
    } else {
        struct ti_model model = ti_model_named(pool, name);
        return (struct trial){name, model.net, model.frame};
    }
    assert_ok(net, &err);
    return (struct trial){name, net, random_frame(pool, net, 0)};
}
