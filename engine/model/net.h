/* A TIDL 1.x network in memory. docs/format.md describes the files and the arithmetic. */
#pragma once

#include "base/endian.h"
#include "base/pool.h"
#include "engine/model/layer_type.h"
#include "engine/model/tensor.h"

enum {
    NET_MAX_LAYERS = 512,
    NET_MAX_TI_LAYERS = 256, /* in a file that TI's tools can read */
    NET_MAX_TENSORS = 1024,
    NET_MAX_PORTS = 64, /* network inputs, and outputs */
    NET_MAX_Q = 1 << 24,
    DETECTION_ROW = 7, /* image, label, score, xmin, ymin, xmax, ymax */
};

enum activation { ACT_NONE, ACT_RELU, ACT_PRELU /* only in BatchNorm */, ACT_RELU6 };
enum pooling { POOLING_NONE, POOLING_MAX, POOLING_AVERAGE };
enum eltwise_op { ELTWISE_PRODUCT, ELTWISE_SUM, ELTWISE_MAX };

/* TI's kernelType: which of its library's code paths is asked for. Results do not depend on it. */
enum conv_flow { FLOW_SPARSE, FLOW_DENSE };

struct window {
    int32_t kw, kh; /* kernel; kw is 0 in a global pooling */
    int32_t sw, sh; /* stride */
    int32_t dw, dh; /* dilation; 1 in a pooling */
    int32_t pw, ph; /* padding on each side */
    bool centred;   /* TI's strideOffsetMethod 1: TensorFlow's SAME */
};

/* An array in param.bin, as stored there: little-endian and unaligned. */
struct params {
    const uint8_t *data; /* NULL in a network read without its param.bin */
    size_t count;        /* 0 if the layer has none */
    int width;           /* bytes each: 1 or 2 for weights and slopes, 2 for biases, 4 for floats */
    int32_t q;
    int32_t zero; /* of weights and slopes, which are stored unsigned */
};

struct detection {
    int32_t classes, background;
    int32_t top_k, keep_top_k;
    float confidence_threshold, nms_threshold, eta;
    bool variance_encoded;
    bool clips_priors, clips_boxes; /* to the picture, which TI's library cannot do */
    struct params priors;           /* floats; see priors.h */
};

enum { AXIS_C, AXIS_Y, AXIS_X, AXIS_COUNT };

/* Output o of an axis reads input position (start + o * step) / divisor. */
struct axis_map {
    int32_t start, step;
    int32_t divisor; /* of a Resize; a StridedSlice has none */
};

/* Fields that a type does not use are zero. */
struct layer {
    enum layer_type type;
    int32_t group; /* TI's layersGroupId: 0 for Data, 1 for an EVE, 2 for a DSP */
    int input_count, output_count;
    int inputs[LAYER_MAX_TENSORS], outputs[LAYER_MAX_TENSORS]; /* indexes into net.tensors */

    enum activation activation;
    struct params weights, biases, slopes;
    struct window window;   /* Convolution, Deconv2D, Pooling */
    int32_t channel_groups; /* Convolution, Deconv2D */
    enum conv_flow flow;    /* Convolution, Deconv2D */
    enum pooling pooling;   /* Pooling; in a Convolution, the fused 2x2 pooling of stride 2 */
    enum eltwise_op op;
    bool flat_concat; /* TI's axis 1: flattened inputs end to end */
    int32_t crop_x, crop_y;
    struct detection detection;

    /* Floats: a Table's mappings or a Normalize's scales, with the Q of a step of the accumulators;
     * and a Table's functions. table.h sets and reads them. */
    struct params factors, knots;
    int32_t knot_count;               /* of each function */
    struct axis_map axes[AXIS_COUNT]; /* StridedSlice; Resize, without AXIS_C (see resize.h) */
    bool bilinear;                    /* Resize; otherwise it takes the input at or before */
    bool across_pixels;               /* Normalize: one length for the whole tensor */
};

struct net {
    int layer_count, tensor_count;
    struct layer layers[NET_MAX_LAYERS];
    struct tensor tensors[NET_MAX_TENSORS];
    bool has_params; /* false when read from a net.bin alone: it can be inspected but not run */

    /* Set by net_validate: the tensors that Data layers give and take, in file order. */
    int input_count, output_count;
    int inputs[NET_MAX_PORTS], outputs[NET_MAX_PORTS];
};

/* Whether its type or one of its settings is tidld's own, which TI's library cannot run. */
static inline bool layer_is_extended(const struct layer *layer)
{
    return layer_type_info[layer->type].code >= FIRST_EXTENDED_CODE ||
           layer->detection.clips_priors || layer->detection.clips_boxes;
}

/* Whether it has an extended layer, or more layers than TI's tools know. */
bool net_is_extended(const struct net *net);

static inline const struct tensor *layer_input(const struct net *net, const struct layer *layer,
                                               int i)
{
    return &net->tensors[layer->inputs[i]];
}

static inline const struct tensor *layer_output(const struct net *net, const struct layer *layer,
                                                int i)
{
    return &net->tensors[layer->outputs[i]];
}

/* A weight or slope less its zero point. */
static inline int32_t params_weight(const struct params *params, size_t i)
{
    return (params->width == 1 ? params->data[i] : load_le16(params->data + 2 * i)) - params->zero;
}

/* A stored bias, or 0 if the layer has none. */
static inline int32_t params_bias(const struct params *params, size_t i)
{
    return params->count ? (int16_t)load_le16(params->data + 2 * i) : 0;
}

static inline float params_float(const struct params *params, size_t i)
{
    return load_le_float(params->data + i * sizeof(float));
}

/* The elements of all its inputs. */
uint64_t layer_input_elements(const struct net *net, const struct layer *layer);

/* Where a window fits in the padded input, for each of so many channels. */
struct shape window_output_shape(const struct window *window, struct shape in, int32_t channels);

/* A Convolution's output before its fused pooling, if any. */
struct shape convolution_shape(const struct net *net, const struct layer *layer);

/* Bytes of one raw frame: all inputs end to end. */
size_t net_frame_bytes(const struct net *net);

struct layer_work {
    uint64_t macs;
    uint64_t nonzero_macs; /* equal to `macs` without the parameters */
    uint64_t weights, nonzero_weights;
};

/* Multiply-accumulates with weights in one frame; all zero for a layer without weights. */
struct layer_work layer_work(const struct net *net, const struct layer *layer);

/*
 * A bound on the work of one frame: its multiply-accumulates, and the steps of pooling and of
 * comparing boxes, which have no weights and yet can far outnumber the elements.
 */
double net_frame_steps(const struct net *net);

/*
 * Appends a copy of `layer` to a network under construction, which starts zeroed with has_params
 * set. `outputs` describes its output_count new tensors by dtype and shape, and by q for an input;
 * they start uncalibrated. Returns the copy, whose `outputs` are filled in. Name the network's
 * outputs with closing Data layers, then call net_validate.
 */
struct layer *net_add_layer(struct net *net, const struct layer *layer,
                            const struct tensor *outputs, struct error *err);

/*
 * Checks every edge, shape, count and Q, so that running needs no checks, and lists the inputs and
 * outputs. Fails with ERR_INVALID_MODEL, ERR_UNSUPPORTED or ERR_TOO_LARGE.
 */
bool net_validate(struct net *net, struct error *err);
