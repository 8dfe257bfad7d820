#include "client/cli/selftest/probes.h"

#include "engine/run/ranges.h"

enum { CHANNELS = 8, SIDE = 8 };

/* The builder leaves it harmless to write to after a failure. */
static struct layer *last_layer(struct net_builder *builder)
{
    static struct layer unused;
    return builder->failed ? &unused : &builder->net->layers[builder->net->layer_count - 1];
}

static int add_map(struct net_builder *builder, int32_t side, enum dtype dtype)
{
    return build_input(builder, (struct shape){CHANNELS, side, side}, dtype);
}

static int add_signed_map(struct net_builder *builder, int32_t q)
{
    int input = add_map(builder, SIDE, DTYPE_S8);
    if (!builder->failed)
        builder->net->tensors[input].q = q;
    return input;
}

static struct layer *add_convolution(struct net_builder *builder, int input, struct conv_spec spec)
{
    spec.channels = CHANNELS;
    spec.window = spec.window.kw ? spec.window : builder_window(3, 1, 1);
    build_convolution(builder, input, spec);
    return last_layer(builder);
}

static void convolution(struct net_builder *builder)
{
    add_convolution(builder, add_map(builder, SIDE, DTYPE_U8), (struct conv_spec){0});
}

static void convolution_of_zeros(struct net_builder *builder)
{
    builder->style.zero_percent = 100;
    add_convolution(builder, add_map(builder, SIDE, DTYPE_U8),
                    (struct conv_spec){.without_bias = true});
}

static void least_q(struct net_builder *builder)
{
    add_convolution(builder, add_signed_map(builder, 1), (struct conv_spec){.without_bias = true})
        ->weights.q = 1;
}

static void wide_accumulators(struct net_builder *builder)
{
    struct layer *layer =
        add_convolution(builder, add_map(builder, SIDE, DTYPE_U8), (struct conv_spec){0});
    layer->biases.q = 64;
}

static void huge_bias(struct net_builder *builder)
{
    struct layer *layer =
        add_convolution(builder, add_map(builder, SIDE, DTYPE_U8), (struct conv_spec){0});
    layer->weights.q = 1 << 20;
    layer->biases.q = 1;
}

static void imported_bias(struct net_builder *builder)
{
    enum { Q = 4096 };
    struct layer *layer =
        add_convolution(builder, add_signed_map(builder, Q), (struct conv_spec){0});
    layer->biases.q = Q / 1024 * layer->weights.q;
}

static void wide_weights(struct net_builder *builder)
{
    builder->style = (struct weight_style){2, 1500, 2048};
    convolution(builder);
}

/* Each output's 255 * sum(|w|) comes within a tenth of the 2^30 at which a layer is refused. */
static void largest_weights(struct net_builder *builder)
{
    wide_weights(builder);
    last_layer(builder)->weights.zero = 57000;
}

static void centred_stride(struct net_builder *builder)
{
    struct conv_spec spec = {.window = builder_window(3, 2, 1)};
    spec.window.centred = true;
    add_convolution(builder, add_map(builder, SIDE, DTYPE_U8), spec);
}

static void fused_average(struct net_builder *builder)
{
    add_convolution(builder, add_map(builder, SIDE, DTYPE_U8),
                    (struct conv_spec){.activation = ACT_RELU, .pooling = POOLING_AVERAGE});
}

static void add_deconvolution(struct net_builder *builder, int32_t groups)
{
    add_convolution(builder, add_map(builder, SIDE, DTYPE_U8),
                    (struct conv_spec){
                        .groups = groups, .window = builder_window(4, 2, 1), .transposed = true});
}

static void deconvolution_with_bias(struct net_builder *builder)
{
    add_deconvolution(builder, CHANNELS);
}

static void dense_deconvolution(struct net_builder *builder)
{
    add_deconvolution(builder, 1);
}

static void steep_slopes(struct net_builder *builder)
{
    build_batch_norm(builder, add_map(builder, SIDE, DTYPE_S8), ACT_PRELU);
    last_layer(builder)->slopes.q = 1;
}

static void steepest_slopes(struct net_builder *builder)
{
    steep_slopes(builder);
    last_layer(builder)->slopes.zero = -(1 << 24);
}

static int add_vector(struct net_builder *builder)
{
    return build_input(builder, (struct shape){1, 1, 64}, DTYPE_S8);
}

static void batch_norm_of_vector(struct net_builder *builder)
{
    build_batch_norm(builder, add_vector(builder), ACT_NONE);
}

static void bias(struct net_builder *builder)
{
    build_bias(builder, add_map(builder, SIDE, DTYPE_S8));
}

static void relu(struct net_builder *builder)
{
    build_relu(builder, add_map(builder, SIDE, DTYPE_S8), ACT_RELU);
}

static void relu6(struct net_builder *builder)
{
    build_relu(builder, add_signed_map(builder, 3000), ACT_RELU6);
}

static void signed_max_pooling(struct net_builder *builder)
{
    struct window window = builder_window(2, 2, 1);
    window.pw = window.ph = 1;
    build_pooling(builder, add_map(builder, SIDE, DTYPE_S8), POOLING_MAX, window);
}

static void large_global_average(struct net_builder *builder)
{
    build_pooling(builder, add_map(builder, 40, DTYPE_U8), POOLING_AVERAGE, (struct window){0});
}

static void average_inside(struct net_builder *builder)
{
    build_pooling(builder, add_map(builder, SIDE, DTYPE_U8), POOLING_AVERAGE,
                  builder_window(2, 2, 1));
}

static void signed_average(struct net_builder *builder)
{
    build_pooling(builder, add_map(builder, SIDE, DTYPE_S8), POOLING_AVERAGE,
                  builder_window(2, 2, 1));
}

static void average_at_edges(struct net_builder *builder)
{
    build_pooling(builder, add_map(builder, SIDE, DTYPE_U8), POOLING_AVERAGE,
                  builder_window(3, 2, 1));
}

static void add_eltwise(struct net_builder *builder, enum eltwise_op op, int count, int32_t last_q)
{
    int inputs[3];
    for (int i = 0; i < count; i++)
        inputs[i] = add_signed_map(builder, i == count - 1 ? last_q : 3000 + 1100 * i);
    build_eltwise(builder, inputs, count, op, ACT_NONE);
}

static void sum_of_three(struct net_builder *builder)
{
    add_eltwise(builder, ELTWISE_SUM, 3, 7000);
}

static void sum_of_unlike_scales(struct net_builder *builder)
{
    add_eltwise(builder, ELTWISE_SUM, 2, 5);
}

static void maximum(struct net_builder *builder)
{
    add_eltwise(builder, ELTWISE_MAX, 2, 7000);
}

static void product(struct net_builder *builder)
{
    add_eltwise(builder, ELTWISE_PRODUCT, 2, 7000);
}

/* The backends give SoftMax a Q of their own, so only a layer after it can show the core's. */
static void after_softmax(struct net_builder *builder)
{
    build_batch_norm(builder, build_plain(builder, add_vector(builder), LAYER_SOFTMAX), ACT_NONE);
}

static void crop(struct net_builder *builder)
{
    build_crop(builder, add_map(builder, SIDE, DTYPE_U8), (struct shape){CHANNELS, 4, 5}, 3, 1);
}

static void split(struct net_builder *builder)
{
    build_split(builder, add_map(builder, SIDE, DTYPE_S8));
}

static void dropout(struct net_builder *builder)
{
    build_plain(builder, add_map(builder, SIDE, DTYPE_S8), LAYER_DROPOUT);
}

static void detections(struct net_builder *builder)
{
    int maps[4];
    for (int i = 0; i < 4; i++)
        maps[i] = add_map(builder, SIDE - 2 * i, DTYPE_U8);
    build_detector(builder, maps, 4, 3);
}

static void few_detections(struct net_builder *builder)
{
    detections(builder);
    struct detection *detection = &last_layer(builder)->detection;
    detection->top_k = 3;
    detection->nms_threshold = 0.7f;
    detection->eta = 0.8f;
}

const struct probe selftest_probes[] = {
    {"zero-range", "a range of 0 gives a Q of at most 2^24", convolution_of_zeros, PROBE_ZERO},
    {"wide-range", "a factor below 16 takes a shift of 24 or 32", wide_accumulators},
    {"signed-clip", "signed results clip at -128", convolution, PROBE_QUARTERED},
    {"least-q", "a Q is at least 1", least_q},
    {"uncalibrated", "a layer without a range measures its own", convolution, PROBE_UNCALIBRATED},
    {"uncalibrated-pooling", "that range is measured before a fused pooling", fused_average,
     PROBE_UNCALIBRATED},
    {"huge-bias", "the bias ratio stops at 2^31 - 1, and the bias at 2^30", huge_bias},
    {"imported-bias", "a bias ratio of 1024, as tidld's importer writes, is kept", imported_bias},
    {"wide-weights", "16-bit weights follow the formulas of 8-bit ones", wide_weights},
    {"largest-weights", "sums of up to 2^30 do not overflow", largest_weights},
    {"centred-stride", "TensorFlow's SAME moves a strided window by 1", centred_stride},
    {"fused-average", "a fused average is (sum + 2) >> 2", fused_average},
    {"deconvolution-bias", "a deconvolution adds its bias as a convolution does",
     deconvolution_with_bias},
    {"deconvolution-groups", "a deconvolution sums over its group", dense_deconvolution},
    {"steep-slopes", "PReLU's products do not wrap around", steep_slopes},
    {"steepest-slopes", "a slope stops at 2^31 - 1", steepest_slopes},
    {"vector-batch-norm", "BatchNorm of a vector has a weight for each element",
     batch_norm_of_vector},
    {"bias", "Bias is a BatchNorm with weights of 1", bias},
    {"relu", "ReLU keeps its input's Q", relu},
    {"relu6", "ReLU6 clips at (6 * q) >> 8", relu6},
    {"signed-max-pooling", "padding does not count in a maximum", signed_max_pooling},
    {"large-global-average", "above 1024 elements the sum is not scaled", large_global_average},
    {"average-rounding", "an average is floor((sum + n/2) / n), and keeps its Q", average_inside},
    {"signed-average", "a negative average rounds likewise", signed_average},
    {"average-edges", "padding and overhang count as zeros in an average", average_at_edges},
    {"sum-of-three", "a sum of three scales each to the greatest Q", sum_of_three},
    {"sum-of-unlike-scales", "that Q is at most 256 times the least", sum_of_unlike_scales},
    {"maximum", "a maximum is scaled as a sum is", maximum},
    {"product", "a product's accumulator has the product of the Qs", product},
    {"softmax-q", "SoftMax gives a Q of 65280", after_softmax},
    {"crop", "Crop starts at its offsets", crop},
    {"split", "Split copies to every output", split},
    {"dropout", "DropOut copies", dropout},
    {"detections", "boxes are decoded and ordered as in Caffe-SSD", detections},
    {"few-detections", "topK and eta act as there, and a negative row ends the list",
     few_detections},
    {0},
};

static void set_range(struct tensor *tensor, enum probe_range range)
{
    if (range == PROBE_UNCALIBRATED) {
        tensor->min = UNCALIBRATED_MIN;
        tensor->max = UNCALIBRATED_MAX;
    } else if (range != PROBE_CALIBRATED) {
        tensor->min = range == PROBE_ZERO ? 0 : tensor->min / 4;
        tensor->max = range == PROBE_ZERO ? 0 : tensor->max / 4;
    }
}

bool probe_make_case(struct pool *pool, const struct probe *probe, struct test_case *test_case,
                     struct error *err)
{
    struct net_builder builder;
    builder_start(&builder, pool, 1, err);
    probe->build(&builder);
    if (!case_of_net(pool, builder_finish(&builder), test_case, err))
        return fail_within(err, "probe %s", probe->name);
    struct net *net = test_case->net;
    set_range(&net->tensors[net->layers[case_last_layer(test_case)].outputs[0]], probe->range);
    net_derive_qs(net);
    return case_compute_expected(pool, test_case, err);
}
