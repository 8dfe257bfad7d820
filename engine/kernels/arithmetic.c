#include "engine/kernels/arithmetic.h"

enum { SOFTMAX_Q = 255 * 256, UNIT_Q = 256, LARGEST_RECIPROCAL_AREA = 1024 };

struct range arith_activation_range(const struct net *net, const struct layer *layer, int64_t acc_q)
{
    struct range range = {INT32_MIN, INT32_MAX};
    if (layer->activation == ACT_RELU || layer->activation == ACT_RELU6 ||
        layer_output(net, layer, 0)->dtype == DTYPE_U8)
        range.low = 0;
    if (layer->activation == ACT_RELU6)
        range.high = (int32_t)MIN((6 * acc_q + 65535) >> 16, INT32_MAX);
    return range;
}

static int64_t magnitude(int64_t value)
{
    return value < 0 ? -value : value;
}

struct requant arith_requant_for(const struct net *net, const struct layer *layer, int64_t acc_q,
                                 struct range range)
{
    enum dtype dtype = layer_output(net, layer, 0)->dtype;
    int64_t top = dtype_highest(dtype);
    /* The last term keeps Q within NET_MAX_Q when a tensor is all zeros. */
    int64_t reach = MAX(magnitude(range.low), magnitude(range.high));
    reach = MAX(reach, (acc_q * top >> 32) + 1);

    int shift = 16;
    while (shift < 32 && ((top << shift) + reach / 2) / reach < 16)
        shift += 8;
    return (struct requant){
        .activation = arith_activation_range(net, layer, acc_q),
        .range = range,
        .factor = (int32_t)(((top << shift) + reach / 2) / reach),
        .shift = shift,
        .lowest = dtype_lowest(dtype),
        .highest = (int)top,
        /* 127, where rounding would have 128, is what reproduces TI's outputs. */
        .q = (int32_t)MAX((acc_q * top / reach + 127) >> 8, 1),
    };
}

/* The Q that a Concat or an EltWise brings its inputs to. */
static int64_t common_q(const struct layer *layer, const int32_t *input_qs)
{
    int64_t least = input_qs[0], greatest = input_qs[0];
    for (int i = 1; i < layer->input_count; i++) {
        least = MIN(least, input_qs[i]);
        greatest = MAX(greatest, input_qs[i]);
    }
    return layer->type == LAYER_CONCAT ? least : MIN(greatest, 256 * least);
}

static int64_t pooling_accumulator_q(const struct net *net, const struct layer *layer, int64_t q)
{
    if (layer->window.kw != 0 || layer->pooling != POOLING_AVERAGE)
        return 0;
    size_t area = shape_area(layer_input(net, layer, 0)->shape);
    return q * (area <= LARGEST_RECIPROCAL_AREA ? 4096 : (int64_t)area) * 256;
}

int64_t arith_accumulator_q(const struct net *net, const struct layer *layer,
                            const int32_t *input_qs)
{
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
    case LAYER_INNER_PRODUCT:
    case LAYER_BATCH_NORM:
        return (int64_t)input_qs[0] * layer->weights.q;
    case LAYER_BIAS:
        return (int64_t)input_qs[0] * 65536;
    case LAYER_POOLING:
        return pooling_accumulator_q(net, layer, input_qs[0]);
    case LAYER_ELTWISE:
        return layer->op == ELTWISE_PRODUCT ? (int64_t)input_qs[0] * input_qs[1]
                                            : common_q(layer, input_qs) * 65536;
    case LAYER_CONCAT:
        return common_q(layer, input_qs) * 255 * 256;
    case LAYER_CHANNEL_PRODUCT:
        return (int64_t)input_qs[0] * input_qs[1];
    case LAYER_TABLE:
    case LAYER_NORMALIZE:
        return (int64_t)layer->factors.q * 256;
    case LAYER_DATA:
    case LAYER_RELU:
    case LAYER_PRELU:
    case LAYER_SOFTMAX:
    case LAYER_SCALE:
    case LAYER_SPLIT:
    case LAYER_SLICE:
    case LAYER_CROP:
    case LAYER_FLATTEN:
    case LAYER_DROPOUT:
    case LAYER_ARGMAX:
    case LAYER_DETECTION_OUTPUT:
    case LAYER_RESIZE:
    case LAYER_STRIDED_SLICE:
        break;
    }
    return 0;
}

int32_t arith_passed_q(const struct layer *layer, int32_t input_q)
{
    if (layer->type == LAYER_SOFTMAX)
        return SOFTMAX_Q;
    return layer->type == LAYER_ARGMAX || layer->type == LAYER_DETECTION_OUTPUT ? UNIT_Q : input_q;
}

int32_t arith_stored_q(const struct net *net, const struct layer *layer, const int32_t *input_qs)
{
    /* These have accumulators of a fixed Q, whatever their input's. */
    bool fixed = layer->type == LAYER_TABLE || layer->type == LAYER_NORMALIZE;
    for (int i = 0; i < layer->input_count && !fixed; i++)
        if (input_qs[i] < 1)
            return layer->type == LAYER_CROP ? input_qs[0] : arith_passed_q(layer, 0);
    int64_t acc_q = arith_accumulator_q(net, layer, input_qs);
    if (acc_q == 0)
        return arith_passed_q(layer, input_qs[0]);
    const struct tensor *output = layer_output(net, layer, 0);
    struct range range = {output->min, output->max};
    if (layer->type == LAYER_CONCAT)
        range = arith_concat_range(net, layer, input_qs);
    return range.low <= range.high ? arith_requant_for(net, layer, acc_q, range).q : 0;
}

int32_t arith_bias_ratio(const struct layer *layer, int64_t acc_q)
{
    /* Validation leaves a biasQ below 1 only where every bias is 0. */
    return layer->biases.q < 1 ? 0 : (int32_t)MIN(acc_q / layer->biases.q, INT32_MAX);
}

int32_t arith_prelu_slope(const struct layer *layer, size_t i)
{
    int64_t slope = (int64_t)params_weight(&layer->slopes, i) * 256 / layer->slopes.q;
    return (int32_t)CLAMP(slope, -INT32_MAX, INT32_MAX);
}

void arith_input_multipliers(const struct layer *layer, const int32_t *input_qs,
                             int32_t multipliers[LAYER_MAX_TENSORS])
{
    int64_t common = common_q(layer, input_qs);
    for (int i = 0; i < layer->input_count; i++) {
        int64_t q = input_qs[i];
        /* Concat's formula is a fit to TI's outputs. */
        multipliers[i] =
            (int32_t)(layer->type == LAYER_CONCAT ? 255000 * common / (1000 * (q - 1) + common)
                                                  : 256 * common / q);
    }
}

struct range arith_concat_range(const struct net *net, const struct layer *layer,
                                const int32_t *input_qs)
{
    int32_t multipliers[LAYER_MAX_TENSORS];
    arith_input_multipliers(layer, input_qs, multipliers);
    struct range range = {0, 0};
    for (int i = 0; i < layer->input_count; i++) {
        int32_t top = multipliers[i] * dtype_highest(layer_input(net, layer, i)->dtype);
        range.high = MAX(range.high, top);
    }
    return range;
}

int32_t arith_average_multiplier(size_t area)
{
    return area <= LARGEST_RECIPROCAL_AREA ? 4096 / (int32_t)area : 1;
}

static int32_t axis_origin(bool centred, int32_t pad, int32_t stride, int32_t size)
{
    return (centred && pad > 0 && stride > 1 && size % stride == 0) - pad;
}

struct origin arith_window_origin(const struct window *window, struct shape in)
{
    return (struct origin){axis_origin(window->centred, window->ph, window->sh, in.h),
                           axis_origin(window->centred, window->pw, window->sw, in.w)};
}

struct resize_tap arith_resize_tap(const struct layer *layer, int axis, int32_t size,
                                   int32_t output)
{
    const struct axis_map *map = &layer->axes[axis];
    int64_t position = map->start + (int64_t)output * map->step;
    position = CLAMP(position, 0, (int64_t)(size - 1) * map->divisor);
    int32_t first = (int32_t)(position / map->divisor);
    int64_t rest = layer->bilinear ? position - (int64_t)first * map->divisor : 0;
    return (struct resize_tap){first, MIN(first + 1, size - 1),
                               (int32_t)((rest * RESIZE_ONE + map->divisor / 2) / map->divisor)};
}

double arith_exp(double x)
{
    /* ln 2 in two parts, the first short enough that its multiples are exact. */
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    if (!(x > -708))
        return 0;
    x = MIN(x, 709);
    int32_t power = (int32_t)(x / (ln2_high + ln2_low) + (x < 0 ? -0.5 : 0.5));
    double rest = x - power * ln2_high - power * ln2_low;

    static const double inverse_factorials[] = {1 / 6227020800.0,
                                                1 / 479001600.0,
                                                1 / 39916800.0,
                                                1 / 3628800.0,
                                                1 / 362880.0,
                                                1 / 40320.0,
                                                1 / 5040.0,
                                                1 / 720.0,
                                                1 / 120.0,
                                                1 / 24.0,
                                                1 / 6.0,
                                                1 / 2.0,
                                                1,
                                                1};
    double series = 0;
    for (size_t i = 0; i < COUNT_OF(inverse_factorials); i++)
        series = series * rest + inverse_factorials[i];
    union {
        uint64_t bits;
        double value;
    } scale = {(uint64_t)(power + 1023) << 52};
    return series * scale.value;
}
