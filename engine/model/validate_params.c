/* A layer's weights, biases, slopes and priors: their counts, their Qs and their sizes. */
#include "engine/model/priors.h"
#include "engine/model/table.h"
#include "engine/model/validate.h"

enum { MAX_ZERO_POINT = 1 << 30, ACCUMULATOR_ROOM = 1 << 30 };

static bool check_count(const char *what, const struct params *params, size_t count,
                        struct error *err)
{
    return params->count == count ||
           damaged(err, "it has %zu %s, and its shapes need %zu", params->count, what, count);
}

static bool check_unsigned(const struct params *params, const char *q_name, const char *zero_name,
                           struct error *err)
{
    return params->count == 0 ||
           (check_range(q_name, params->q, 1, INT32_MAX, err) &&
            check_range(zero_name, params->zero, -MAX_ZERO_POINT, MAX_ZERO_POINT, err) &&
            check_range("the width of a weight", params->width, 1, 2, err));
}

static bool check_bias_q(const struct net *net, const struct params *biases, struct error *err)
{
    for (size_t i = 0; net->has_params && i < biases->count; i++)
        if (params_bias(biases, i) != 0)
            return check_range("biasQ", biases->q, 1, INT32_MAX, err);
    return true;
}

/* With this rule no accumulator overflows, so kernels may add in any order. */
static bool check_headroom(const struct params *weights, size_t outputs, struct error *err)
{
    size_t each = weights->count / outputs;
    int64_t zero = weights->zero, top = weights->width == 1 ? UINT8_MAX : UINT16_MAX;
    if ((uint64_t)MAX(zero, top - zero) * each < ACCUMULATOR_ROOM / 255)
        return true;
    for (size_t output = 0; output < outputs; output++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < each; i++) {
            int32_t weight = params_weight(weights, output * each + i);
            sum += (uint64_t)MAX(weight, -weight);
        }
        if (sum > (ACCUMULATOR_ROOM - 1) / 255)
            return invalid(
                err,
                "the weights of output %zu add up to %llu, and more than %d can overflow "
                "a 32-bit accumulator; import the model with fewer bits for weights",
                output, (unsigned long long)sum, (ACCUMULATOR_ROOM - 1) / 255);
    }
    return true;
}

static bool check_weighted(const struct net *net, const struct layer *layer, size_t weights,
                           size_t outputs, struct error *err)
{
    bool optional_bias = layer->type == LAYER_CONVOLUTION || layer->type == LAYER_DECONVOLUTION;
    size_t biases = optional_bias && layer->biases.count == 0 ? 0 : outputs;
    size_t slopes = layer->activation == ACT_PRELU ? outputs : 0;
    return check_count("weights", &layer->weights, weights, err) &&
           check_count("biases", &layer->biases, biases, err) &&
           check_count("slopes", &layer->slopes, slopes, err) &&
           check_unsigned(&layer->weights, "weightsQ", "zeroWeight", err) &&
           check_unsigned(&layer->slopes, "slopeQ", "zeroSlope", err) &&
           check_bias_q(net, &layer->biases, err) &&
           (!net->has_params || check_headroom(&layer->weights, outputs, err));
}

static bool check_per_channel(const struct net *net, const struct layer *layer, struct error *err)
{
    struct shape in = layer_input(net, layer, 0)->shape;
    size_t count = layer->biases.count;
    if (count != (size_t)in.c && count != shape_count(in))
        return damaged(err, "it has parameters for %zu channels, but its input is " SHAPE_FORMAT,
                       count, SHAPE_ARGS(in));
    return check_weighted(net, layer, layer->type == LAYER_BATCH_NORM ? count : 0, count, err);
}

static bool check_detection(const struct net *net, const struct layer *layer, struct error *err)
{
    const struct detection *detection = &layer->detection;
    size_t offsets = shape_count(layer_input(net, layer, 0)->shape);
    size_t scores = shape_count(layer_input(net, layer, 1)->shape);
    uint64_t priors = offsets / 4;
    if (!check_range("the number of classes", detection->classes, 1, UINT16_MAX, err))
        return false;
    if (net->has_params && !priors_validate(&detection->priors, &priors, err)) {
        validate_advise_import(err);
        return false;
    }
    if (offsets != 4 * priors || scores != (uint64_t)detection->classes * priors)
        return damaged(err,
                       "it has %llu priors and %d classes, but its inputs have %zu box offsets "
                       "and %zu scores",
                       (unsigned long long)priors, (int)detection->classes, offsets, scores);
    return true;
}

/* Within this bound no product in a Table or a Normalize overflows a float. */
static bool check_floats(const struct net *net, const char *what, const struct params *params,
                         struct error *err)
{
    const float largest = 0x1p24F;
    for (size_t i = 0; net->has_params && i < params->count; i++) {
        float value = params_float(params, i);
        if (!(value >= -largest && value <= largest))
            return damaged(err, "%s %zu is not a number from -2^24 to 2^24", what, i);
    }
    return true;
}

static bool check_factors(const struct net *net, const struct layer *layer, struct error *err)
{
    return check_range("the accumulators' Q", layer->factors.q, 1, INT32_MAX, err) &&
           check_floats(net, "factor", &layer->factors, err);
}

static bool check_table(const struct net *net, const struct layer *layer, struct error *err)
{
    if (!check_range("the number of knots", layer->knot_count, 2, TABLE_MAX_KNOTS, err))
        return false;
    struct shape in = layer_input(net, layer, 0)->shape;
    size_t channels = table_channels(layer), knots = (size_t)layer->knot_count;
    if (channels != 1 && channels != (size_t)in.c && channels != shape_count(in))
        return damaged(err, "it has parameters for %zu channels, but its input is " SHAPE_FORMAT,
                       channels, SHAPE_ARGS(in));
    if ((layer->factors.count != TABLE_MAPPING_FIELDS &&
         layer->factors.count != (uint64_t)channels * TABLE_MAPPING_FIELDS) ||
        (layer->knots.count != knots && layer->knots.count != (uint64_t)channels * knots))
        return damaged(err, "its %zu factors and %zu knots are not those of 1 or %zu channels",
                       layer->factors.count, layer->knots.count, channels);
    return check_factors(net, layer, err) && check_floats(net, "knot", &layer->knots, err);
}

bool validate_params(const struct net *net, const struct layer *layer, struct error *err)
{
    struct shape out = layer_output(net, layer, 0)->shape;
    size_t weights;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        return validate_weight_count(net, layer, &weights, err) &&
               check_weighted(net, layer, weights, (size_t)out.c, err);
    case LAYER_INNER_PRODUCT:
        return validate_weight_count(net, layer, &weights, err) &&
               check_weighted(net, layer, weights, shape_count(out), err);
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
        return check_per_channel(net, layer, err);
    case LAYER_DETECTION_OUTPUT:
        return check_detection(net, layer, err);
    case LAYER_TABLE:
        return check_table(net, layer, err);
    case LAYER_NORMALIZE:
        return (layer->factors.count == 1 ||
                check_count("scales", &layer->factors, (size_t)out.c, err)) &&
               check_factors(net, layer, err);
    case LAYER_CHANNEL_PRODUCT:
    case LAYER_STRIDED_SLICE:
        if (layer->factors.count &&
            !(check_count("offsets", &layer->factors, offsets_count(layer, out), err) &&
              check_floats(net, "offset", &layer->factors, err)))
            return false;
        break;
    case LAYER_DATA:
    case LAYER_POOLING:
    case LAYER_RELU:
    case LAYER_PRELU:
    case LAYER_ELTWISE:
    case LAYER_SOFTMAX:
    case LAYER_SCALE:
    case LAYER_CONCAT:
    case LAYER_SPLIT:
    case LAYER_SLICE:
    case LAYER_CROP:
    case LAYER_FLATTEN:
    case LAYER_DROPOUT:
    case LAYER_ARGMAX:
    case LAYER_RESIZE:
        break;
    }
    return check_count("weights", &layer->weights, 0, err) &&
           check_count("biases", &layer->biases, 0, err);
}
