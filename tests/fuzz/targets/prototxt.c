/* A Caffe network without its weights. */
#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/sources.h"

#define INPUT "input: 'x' input_shape { dim: [1, 4, 7, 6] }\n"
#define LAYER(type, from, to, rest) \
    "layer { name: '" to "' type: '" type "' bottom: " from " top: '" to "' " rest " }\n"
#define ON_X(type, rest) INPUT LAYER(type, "'x'", "y", rest)

/* clang-format off */
static const char *const networks[] = {
    ON_X("Convolution", "convolution_param { num_output: 4 kernel_size: 3 pad: 1 stride: 1 "
                        "group: 2 dilation: 2 bias_term: false }")
    LAYER("BatchNorm", "'y'", "n", "batch_norm_param { eps: 1e-3 scale_bias: true }")
    LAYER("Scale", "'n'", "s", "scale_param { axis: 1 num_axes: 1 bias_term: true }")
    LAYER("ReLU", "'s'", "r", "relu_param { negative_slope: 0.1 }"),

    ON_X("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 round_mode: CEIL }")
    LAYER("Deconvolution", "'y'", "d", "convolution_param { num_output: 4 kernel_h: 4 kernel_w: 4 "
          "stride_h: 2 stride_w: 2 pad_h: 0 pad_w: 0 group: 4 weight_filler { type: 'bilinear' } }")
    LAYER("Crop", "['d', 'x']", "k", "crop_param { axis: 2 offset: 1 }")
    LAYER("Eltwise", "['k', 'x']", "e", "eltwise_param { operation: SUM coeff: [1, -0.5] }")
    LAYER("ArgMax", "'e'", "a", "argmax_param { axis: 1 top_k: 1 out_max_val: false }"),

    ON_X("Pooling", "pooling_param { pool: AVE global_pooling: true }")
    LAYER("Flatten", "'y'", "f", "flatten_param { axis: 1 end_axis: -1 }")
    LAYER("InnerProduct", "'f'", "i", "inner_product_param { num_output: 3 transpose: true }")
    LAYER("Dropout", "'i'", "d", "dropout_param { dropout_ratio: 0.5 scale_train: false }")
    LAYER("Softmax", "'d'", "s", "softmax_param { axis: 1 }"),

    ON_X("Slice", "top: 'z' slice_param { axis: 1 slice_point: 1 }")
    LAYER("Concat", "['z', 'y']", "c", "concat_param { axis: 1 }")
    LAYER("ShuffleChannel", "'c'", "h", "shuffle_channel_param { group: 2 }")
    LAYER("Convolution", "'h'", "v", "convolution_param { num_output: 2 kernel_size: 1 }"),

    ON_X("Power", "power_param { power: 1 scale: 2 shift: -1 }")
    LAYER("PReLU", "'y'", "p", "prelu_param { channel_shared: true }")
    LAYER("Bias", "'p'", "b", "bias_param { axis: 1 }")
    LAYER("Clip", "'b'", "c", "clip_param { min: 0 max: 6 }")
    LAYER("Upsample", "'c'", "u", "upsample_param { scale: 2 }")
    LAYER("Split", "'u'", "t", "top: 'v'")
    LAYER("ReLU6", "'t'", "r", "include { phase: TEST min_level: 0 not_stage: 'a' }"),

    ON_X("Permute", "permute_param { order: [0, 2, 3, 1] }")
    LAYER("Flatten", "'y'", "l", "")
    LAYER("Reshape", "'l'", "r", "reshape_param { shape { dim: [0, -1, 4] } }")
    LAYER("Softmax", "'r'", "t", "softmax_param { axis: 2 }")
    LAYER("PriorBox", "['x', 'x']", "b", "prior_box_param { min_size: 2 aspect_ratio: 1 flip: true "
          "clip: false variance: [0.1, 0.1, 0.2, 0.2] step: 1 offset: 0.5 }")
    LAYER("DetectionOutput", "['l', 't', 'b']", "o", "detection_output_param { num_classes: 4 "
          "share_location: true background_label_id: 0 code_type: CENTER_SIZE keep_top_k: 5 "
          "confidence_threshold: 0.1 nms_param { nms_threshold: 0.45 top_k: 9 eta: 1 } }"),

    "name: \"o\\154d\\x21\" # Caffe's first dialect\n"
    "input: \"x\"\ninput_dim: 1\ninput_dim: 3\ninput_dim: 5\ninput_dim: 5\n"
    "layers < name: \"p\" type: POOLING bottom: \"x\" top: \"p\";\n"
    "  pooling_param: { pool: MAX, kernel_size: 2, stride: 0x2 } >\n",

    "layer { name: 'x' type: 'Input' top: 'x' input_param { shape { dim: 1 dim: 8 } } }\n"
    "layer { name: 'd' type: 'Data' top: 'd' top: 'l' transform_param { crop_size: 4 } "
    "include { phase: TRAIN } }\n"
    LAYER("InnerProduct", "'x'", "i", "inner_product_param { num_output: 2 axis: 1 }")
    LAYER("SoftmaxWithLoss", "['i', 'l']", "s", ""),
};
/* clang-format on */

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    source_use("net.prototxt", input, (struct bytes){0});
}

static void make_seeds(struct seeds *seeds)
{
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        REQUIRE(source_use("net.prototxt", bytes_of_text(networks[i]), (struct bytes){0}));
        seeds->add(seeds, bytes_of_text(networks[i]));
    }
    seeds->add(seeds, bytes_of_text(ON_X("ReLU", "") LAYER("LRN", "'y'", "z", "")));
    seeds->add(seeds, bytes_of_text(ON_X("ReLU", "") LAYER("MVN", "'y'", "z", "")));
}

const struct fuzz_target prototxt_target = {"prototxt", 2048, run, make_seeds, mutate_text};
