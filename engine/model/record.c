#include "engine/model/record.h"

#include <string.h>

#include "base/endian.h"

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
#define AXIS(at, axis) AT(at, axes[axis].start), AT((at) + 4, axes[axis].step)

_Static_assert(sizeof(struct record_fields) <= UINT8_MAX, "a placement's offset is a byte");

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
static const struct placement table[] = {
    AT(0, factor_count), AT(4, factor_q), AT(8, function_count), AT(12, knot_count)};
static const struct placement channel_product[] = {AT(0, factor_count), AT(100, enable_relu), RELU_BLOCK(104)};
static const struct placement resize[] = {
    AT(0, bilinear), AXIS(16, AXIS_Y), AT(24, axes[AXIS_Y].divisor),
    AXIS(28, AXIS_X), AT(36, axes[AXIS_X].divisor)};
static const struct placement strided_slice[] = {
    AT(0, factor_count), AXIS(4, AXIS_C), AXIS(16, AXIS_Y), AXIS(28, AXIS_X)};
static const struct placement normalize[] = {AT(0, factor_count), AT(4, factor_q), AT(8, across_pixels)};

struct placements {
    const struct placement *items;
    size_t count;
};

#define UNION(items) (struct placements){items, COUNT_OF(items)}

static struct placements union_of(enum layer_type type)
{
    switch (type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION: return UNION(convolution);
    case LAYER_POOLING: return UNION(pooling);
    case LAYER_RELU: return UNION(relu);
    case LAYER_INNER_PRODUCT: return UNION(inner_product);
    case LAYER_BATCH_NORM: return UNION(batch_norm);
    case LAYER_ELTWISE: return UNION(eltwise);
    case LAYER_BIAS: return UNION(bias);
    case LAYER_CROP: return UNION(crop);
    case LAYER_CONCAT: return UNION(concat);
    case LAYER_ARGMAX: return UNION(argmax);
    case LAYER_TABLE: return UNION(table);
    case LAYER_CHANNEL_PRODUCT: return UNION(channel_product);
    case LAYER_RESIZE: return UNION(resize);
    case LAYER_STRIDED_SLICE: return UNION(strided_slice);
    case LAYER_NORMALIZE: return UNION(normalize);
    case LAYER_DETECTION_OUTPUT: return UNION(detection);
    case LAYER_DATA: case LAYER_PRELU: case LAYER_SOFTMAX: case LAYER_SCALE: case LAYER_SPLIT:
    case LAYER_SLICE: case LAYER_FLATTEN: case LAYER_DROPOUT: break;
    }
    return (struct placements){0};
}
/* clang-format on */

size_t record_offset(enum net_layout layout, int layer)
{
    return layout == NET_LAYOUT_NEW ? 32 + 1892 * (size_t)layer : 36 + 1888 * (size_t)layer;
}

bool net_file_size_is_known(size_t size)
{
    for (int records = NET_MAX_TI_LAYERS; records <= NET_MAX_LAYERS; records++)
        if (size == record_offset(NET_LAYOUT_NEW, records))
            return true;
    return size == NET_FILE_SIZE_OLD;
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
    struct placements placements = union_of(type);
    for (size_t i = 0; i < placements.count; i++) {
        struct placement placement = placements.items[i];
        uint32_t word = load_le32(record + placement.at);
        memcpy((char *)&fields + placement.field, &word, sizeof word);
    }
    return fields;
}

void record_store_fields(uint8_t *record, enum layer_type type, const struct record_fields *fields)
{
    struct placements placements = union_of(type);
    for (size_t i = 0; i < placements.count; i++) {
        struct placement placement = placements.items[i];
        uint32_t word;
        memcpy(&word, (const char *)fields + placement.field, sizeof word);
        store_le32(record + placement.at, word);
    }
}
