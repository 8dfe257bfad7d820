/*
 * The layer types. To add one, add its row here and build: the switches that read, validate and run
 * a layer have no default, so the compiler names each that lacks the new type.
 */
#pragma once

#include "base/util.h"

enum {
    LAYER_MAX_TENSORS = 16, /* inputs, and outputs */
    FIRST_EXTENDED_CODE = 128,
};

/*
 * Identifier, name, layerType in net.bin, least and most inputs, most outputs. Codes from
 * FIRST_EXTENDED_CODE on are tidld's own, clear of those that TI's later releases use.
 */
/* clang-format off */
#define LAYER_TYPES(X)                                         \
    X(DATA,             "Data",              0, 0, 16, 16)     \
    X(CONVOLUTION,      "Convolution",       1, 1,  1,  1)     \
    X(POOLING,          "Pooling",           2, 1,  1,  1)     \
    X(RELU,             "ReLU",              3, 1,  1,  1)     \
    X(PRELU,            "PReLU",             4, 1,  1,  1)     \
    X(ELTWISE,          "EltWise",           5, 1, 16,  1)     \
    X(INNER_PRODUCT,    "InnerProduct",      6, 1,  1,  1)     \
    X(SOFTMAX,          "SoftMax",           7, 1,  1,  1)     \
    X(BATCH_NORM,       "BatchNorm",         8, 1,  1,  1)     \
    X(BIAS,             "Bias",              9, 1,  1,  1)     \
    X(SCALE,            "Scale",            10, 1,  1,  1)     \
    X(DECONVOLUTION,    "Deconv2D",         11, 1,  1,  1)     \
    X(CONCAT,           "Concat",           12, 1, 16,  1)     \
    X(SPLIT,            "Split",            13, 1,  1, 16)     \
    X(SLICE,            "Slice",            14, 1,  1, 16)     \
    X(CROP,             "Crop",             15, 1,  2,  1)     \
    X(FLATTEN,          "Flatten",          16, 1,  1,  1)     \
    X(DROPOUT,          "DropOut",          17, 1,  1,  1)     \
    X(ARGMAX,           "ArgMax",           18, 1,  1,  1)     \
    X(DETECTION_OUTPUT, "DetectionOutput",  19, 2,  2,  1)     \
    X(TABLE,            "Table",           128, 1,  1,  1)     \
    X(CHANNEL_PRODUCT,  "ChannelProduct",  129, 2,  2,  1)     \
    X(RESIZE,           "Resize",          130, 1,  1,  1)     \
    X(STRIDED_SLICE,    "StridedSlice",    131, 1,  1,  1)     \
    X(NORMALIZE,        "Normalize",       132, 1,  1,  1)

#define LAYER_ENUMERATOR(id, ...) LAYER_##id,
#define LAYER_COUNTED(id, ...) LAYER_COUNTED_##id,
enum layer_type { LAYER_TYPES(LAYER_ENUMERATOR) };
enum { LAYER_TYPES(LAYER_COUNTED) LAYERS_COUNTED }; /* apart, so that switches need no case for it */
#define LAYER_TYPE_COUNT ((int)LAYERS_COUNTED)
/* clang-format on */

struct layer_type_info {
    const char *name;
    int32_t code;
    int least_inputs, most_inputs, most_outputs;
};

extern const struct layer_type_info layer_type_info[LAYER_TYPE_COUNT];

/* Such as "Deconv2D". */
static inline const char *layer_type_name(enum layer_type type)
{
    return layer_type_info[type].name;
}
