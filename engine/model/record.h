/* Where things are in net.bin, for its reader and its writer. */
#pragma once

#include "engine/model/net_file.h"

enum {
    HEADER_LAYERS = 0,
    HEADER_WEIGHT_WIDTH = 4,
    HEADER_SLOPE_WIDTH = 8,
    HEADER_BIAS_WIDTH = 12,
    HEADER_DATA_WIDTH = 16,
    HEADER_INTERMEDIATE_WIDTH = 20,
    HEADER_QUANTISATION = 24,
    HEADER_OLD_CENTRED = 28,

    RECORD_TYPE = 200,
    RECORD_INPUT_COUNT = 204,
    RECORD_OUTPUT_COUNT = 208,
    RECORD_INPUTS = 212,
    RECORD_OUTPUTS = 1044,
    RECORD_CORE = 1876,
    RECORD_GROUP = 1880,
    RECORD_WEIGHT_BITS = 1884,
    RECORD_NEW_CENTRED = 1888,

    DESCRIPTOR_ID = 0,
    DESCRIPTOR_TYPE = 4,
    DESCRIPTOR_DIMENSIONS = 8,
    DESCRIPTOR_Q = 12,
    DESCRIPTOR_MIN = 16,
    DESCRIPTOR_MAX = 20,
    DESCRIPTOR_BATCH = 36,
    DESCRIPTOR_CHANNELS = 40,
    DESCRIPTOR_HEIGHT = 44,
    DESCRIPTOR_WIDTH = 48,
    DESCRIPTOR_SIZE = 52,

    QUANTISATION_DYNAMIC = 1,
    CODE_TYPE_CENTRE_SIZE = 2,
    CODE_TYPE_CLIPS_PRIORS = 256, /* tidld's own, added to the type */
    CODE_TYPE_CLIPS_BOXES = 512,
};

size_t record_offset(enum net_layout layout, int layer);

/* The union that opens a record, with every type's fields side by side under TI's meaning. */
struct record_fields {
    int32_t in_channels, out_channels; /* or nodes; `in_channels` where a type has one count */
    int32_t groups, kernel_type;
    int32_t kw, kh, sw, sh, dw, dh, pw, ph;
    int32_t weights_q, zero_weight, bias_q, enable_bias;
    int32_t enable_pooling, pool_type, pool_channels, pool_kw, pool_kh, pool_sw, pool_sh;
    int32_t enable_relu, relu_type, relu_channels, slope_q, zero_slope;
    int32_t op, operands, axis, offset_w, offset_h;
    int32_t prior_size, classes, background, code_type, top_k, keep_top_k;
    int32_t share_location, variance_encoded;
    float confidence_threshold, nms_threshold, eta;
    int32_t factor_count, factor_q, knot_count, function_count, bilinear, across_pixels;
    struct axis_map axes[AXIS_COUNT];
};

/* Fields that the type lacks come out zero, and are not written. */
struct record_fields record_load_fields(const uint8_t *record, enum layer_type type);
void record_store_fields(uint8_t *record, enum layer_type type, const struct record_fields *fields);

/* A layer's arrays in the order of param.bin. */
#define LAYER_PARAM_BLOCKS(layer)                                                          \
    {                                                                                      \
        &(layer)->weights, &(layer)->biases, &(layer)->slopes, &(layer)->detection.priors, \
            &(layer)->factors, &(layer)->knots                                             \
    }
