#include "engine/model/record.h"

#include <string.h>

struct placement {
    uint8_t at;    /* in the union */
    uint8_t field; /* in struct record_fields */
};

#define AT(offset, name)                             \
    {                                                \
        offset, offsetof(struct record_fields, name) \
    }
#define RELU_BLOCK(at)                                                               \
    AT((at) + 16, relu_channels), AT((at) + 28, slope_q), AT((at) + 32, zero_slope), \
        AT((at) + 36, relu_type)

/* clang-format off */
static const struct placement convolution[] = {
    AT(36, in_channels), AT(40, out_channels), AT(44, groups),
    AT(48, kw), AT(52, kh), AT(56, sw), AT(60, sh), AT(64, dw), AT(68, dh), AT(72, pw), AT(76, ph),
    AT(80, weights_q), AT(84, zero_weight), AT(88, bias_q),
    AT(104, enable_bias), AT(108, enable_pooling), AT(112, enable_relu), AT(116, kernel_type),
    AT(120, pool_channels), AT(124, pool_type),
    AT(128, pool_kw), AT(132, pool_kh), AT(136, pool_sw), AT(140, pool_sh), RELU_BLOCK(160)};
static const struct placement pooling[] = {
    AT(0, in_channels), AT(4, pool_type),
    AT(8, kw), AT(12, kh), AT(16, sw), AT(20, sh), AT(24, pw), AT(28, ph)};
static const struct placement relu[] = {RELU_BLOCK(0)};
static const struct placement inner_product[] = {
    AT(36, in_channels), AT(40, out_channels), AT(44, weights_q), AT(48, zero_weight),
    AT(52, bias_q), AT(68, enable_relu), RELU_BLOCK(72)};
static const struct placement batch_norm[] = {
    AT(32, in_channels), AT(36, bias_q), AT(48, weights_q), AT(52, zero_weight),
    AT(56, enable_relu), RELU_BLOCK(60)};
static const struct placement eltwise[] = {
    AT(16, in_channels), AT(20, op), AT(24, operands), AT(100, enable_relu), RELU_BLOCK(104)};
static const struct placement bias[] = {AT(16, in_channels), AT(20, bias_q)};
static const struct placement crop[] = {AT(0, out_channels), AT(12, offset_w), AT(16, offset_h)};
static const struct placement concat[] = {AT(0, axis)};
static const struct placement argmax[] = {AT(0, in_channels)};
static const struct placement detection[] = {
    AT(16, prior_size), AT(20, classes), AT(24, background), AT(28, code_type),
    AT(32, confidence_threshold), AT(36, nms_threshold), AT(40, eta),
    AT(44, top_k), AT(48, keep_top_k), AT(52, share_location), AT(56, variance_encoded)};

#define UNION(placements) {placements, COUNT_OF(placements)}
/* clang-format on */

static const struct {
    const struct placement *placements;
    size_t count;
} unions[LAYER_TYPE_COUNT] = {
    [LAYER_CONVOLUTION] = UNION(convolution),
    [LAYER_DECONVOLUTION] = UNION(convolution),
    [LAYER_POOLING] = UNION(pooling),
    [LAYER_RELU] = UNION(relu),
    [LAYER_INNER_PRODUCT] = UNION(inner_product),
    [LAYER_BATCH_NORM] = UNION(batch_norm),
    [LAYER_ELTWISE] = UNION(eltwise),
    [LAYER_BIAS] = UNION(bias),
    [LAYER_CROP] = UNION(crop),
    [LAYER_CONCAT] = UNION(concat),
    [LAYER_ARGMAX] = UNION(argmax),
    [LAYER_DETECTION_OUTPUT] = UNION(detection),
};

size_t record_offset(enum net_layout layout, int layer)
{
    return layout == NET_LAYOUT_NEW ? 32 + 1892 * (size_t)layer : 36 + 1888 * (size_t)layer;
}

size_t net_file_group_offset(int layer)
{
    return record_offset(NET_LAYOUT_NEW, layer) + RECORD_GROUP;
}

size_t net_file_core_offset(int layer)
{
    return record_offset(NET_LAYOUT_NEW, layer) + RECORD_CORE;
}

struct record_fields record_load_fields(const uint8_t *record, enum layer_type type)
{
    struct record_fields fields = {0};
    for (size_t i = 0; i < unions[type].count; i++) {
        struct placement placement = unions[type].placements[i];
        uint32_t word = load_le32(record + placement.at);
        memcpy((char *)&fields + placement.field, &word, sizeof word);
    }
    return fields;
}

void record_store_fields(uint8_t *record, enum layer_type type, const struct record_fields *fields)
{
    for (size_t i = 0; i < unions[type].count; i++) {
        struct placement placement = unions[type].placements[i];
        uint32_t word;
        memcpy(&word, (const char *)fields + placement.field, sizeof word);
        store_le32(record + placement.at, word);
    }
}
