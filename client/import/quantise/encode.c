#include "client/import/quantise/encode.h"

#include <math.h>
#include <stdlib.h>

#include "base/endian.h"
#include "engine/kernels/arithmetic.h"
#include "engine/run/ranges.h"

enum {
    LEAST_FACTOR = 16,         /* what TI's library does below this is not known */
    MOST_WEIGHT_SUM = 4000000, /* 255 times the sum of an output's weights stays below 2^30 */
    MOST_BIAS = 1 << 29,
};

static int32_t levels_of(const struct encoding *encoding)
{
    return (1 << encoding->bits) - 1;
}

static void store_unsigned(uint8_t *data, int width, size_t index, int32_t value)
{
    if (width == 1)
        data[index] = (uint8_t)value;
    else
        store_le16(data + 2 * index, (uint16_t)value);
}

static int32_t round_within(double value, double low, double high)
{
    value = CLAMP(value, low, high);
    return (int32_t)(value + (value < 0 ? -0.5 : 0.5));
}

/* A slope takes effect in 256ths, so a finer Q would only add a truncation. */
static void encode_slopes(const struct encoding *encoding, const struct floats *slopes)
{
    struct params *params = &encoding->layer->slopes;
    int32_t levels = params->width == 1 ? UINT8_MAX : levels_of(encoding);
    struct interval all = clipping_interval(slopes->data, slopes->count);
    params->q = round_within(floor(levels / MAX(all.high - all.low, 1e-9)), 1, 256);
    params->zero = round_within(-all.low * params->q, 0, levels);
    for (size_t i = 0; i < slopes->count; i++) {
        double stored = (double)slopes->data[i] * params->q + params->zero;
        store_unsigned(encoding->slopes, params->width, i, round_within(stored, 0, levels));
    }
}

static uint8_t *give_data(struct pool *pool, struct params *params, int width, struct error *err)
{
    uint8_t *data = pool_alloc(pool, params->count, (size_t)width, err);
    if (params->count > 0)
        *params = (struct params){data, params->count, width, .q = 1};
    return data;
}

bool encode_start(struct pool *pool, struct lowered *lowered, int layer, int bits,
                  struct encoding *encoding, struct error *err)
{
    struct layer *own = &lowered->net.layers[layer];
    int width = bits > 8 ? 2 : 1;
    *encoding = (struct encoding){&lowered->net, own, bits};
    if (!(encoding->weights = give_data(pool, &own->weights, width, err)) ||
        !(encoding->biases = give_data(pool, &own->biases, 2, err)) ||
        !(encoding->slopes = give_data(pool, &own->slopes, width, err)))
        return false;
    if (own->activation == ACT_PRELU)
        encode_slopes(encoding, &lowered->nodes[layer]->slopes);
    return true;
}

static double finest_scale(const struct encoding *encoding, const float *weights,
                           struct interval kept)
{
    size_t outputs = encoding->layer->biases.count, each = encoding->layer->weights.count / outputs;
    double largest_sum = 1e-30;
    for (size_t o = 0; o < outputs; o++) {
        double sum = 0;
        for (size_t i = 0; i < each; i++)
            sum += fabsf(weights[o * each + i]);
        largest_sum = MAX(largest_sum, sum);
    }
    double scale = levels_of(encoding) / MAX(kept.high - kept.low, 1e-30);
    /* Rounding adds at most a half to each weight, and never more than doubles it. */
    double room = MAX(MOST_WEIGHT_SUM - (double)each / 2, MOST_WEIGHT_SUM / 2.0);
    return MIN(MIN(scale, room / largest_sum), INT32_MAX / 256.0);
}

static void set_zero(const struct encoding *encoding, struct interval kept)
{
    encoding->layer->weights.zero =
        round_within(-kept.low * encoding->weight_scale, 0, levels_of(encoding));
}

static struct tensor *output_of(struct net *net, const struct layer *layer)
{
    return &net->tensors[layer->outputs[0]];
}

static void set_reach(struct net *net, const struct layer *layer, int32_t reach)
{
    struct tensor *output = output_of(net, layer);
    output->min = output->dtype == DTYPE_S8 ? -reach : 0;
    output->max = reach;
    net_derive_qs(net);
}

/* The nearest range, upwards, for which the Q is a whole number within the format. */
static double range_with_whole_q(double range, int top)
{
    return 256.0 * top / CLAMP(floor(256.0 * top / MAX(range, 1e-30)), 1, NET_MAX_Q / 2.0);
}

double encode_step(enum dtype dtype, double range)
{
    return range_with_whole_q(range, dtype_highest(dtype)) / dtype_highest(dtype);
}

void encode_scales(struct encoding *encoding, const float *weights, struct interval kept,
                   double range)
{
    struct layer *layer = encoding->layer;
    const struct tensor *output = output_of(encoding->net, layer);
    int top = dtype_highest(output->dtype);
    double input_q = layer_input(encoding->net, layer, 0)->q, full = top * 65536.0;
    double reach_per_scale = range_with_whole_q(range, top) * input_q / 256;

    /* The factor is a small integer. The weights give way, so that it comes out even. */
    double factor = ceil(full / (reach_per_scale * finest_scale(encoding, weights, kept)));
    int32_t reach = round_within(full / MAX(factor, LEAST_FACTOR), 1, INT32_MAX);
    layer->weights.q = round_within(floor(256 * reach / reach_per_scale), 1, INT32_MAX);
    set_reach(encoding->net, layer, reach);
    encoding->weight_scale = output->q * 65536.0 / (round(full / reach) * input_q);
    set_zero(encoding, kept);
}

float encode_weight(const struct encoding *encoding, size_t index, double weight)
{
    const struct params *params = &encoding->layer->weights;
    int32_t stored =
        round_within(weight * encoding->weight_scale + params->zero, 0, levels_of(encoding));
    store_unsigned(encoding->weights, params->width, index, stored);
    return (float)((stored - params->zero) / encoding->weight_scale);
}

/* Past this an output is stuck at one end, and a larger bias would only coarsen the others. */
static double largest_useful_bias(const struct encoding *encoding, size_t output)
{
    const struct layer *layer = encoding->layer;
    if (layer->activation == ACT_PRELU)
        return MOST_BIAS;
    size_t each = layer->weights.count / layer->biases.count;
    double sum = output_of(encoding->net, layer)->max * 2.0;
    for (size_t i = 0; i < each; i++)
        sum += 255.0 * abs(params_weight(&layer->weights, output * each + i));
    return MIN(sum, MOST_BIAS);
}

void encode_biases(const struct encoding *encoding, double *biases)
{
    struct layer *layer = encoding->layer;
    int64_t input_q = layer_input(encoding->net, layer, 0)->q;
    double largest = 1;
    for (size_t o = 0; o < layer->biases.count; o++) {
        double limit = largest_useful_bias(encoding, o);
        double steps = biases[o] * encoding->weight_scale * (double)input_q / 256;
        biases[o] = CLAMP(steps, -limit, limit);
        largest = MAX(largest, fabs(biases[o]));
    }
    /* The library truncates this ratio. At 256 and more, that hardly matters at other input Qs. */
    int64_t acc_q = input_q * layer->weights.q;
    int64_t wanted = MAX((int64_t)ceil(largest * 256 / INT16_MAX), 256);
    layer->biases.q = (int32_t)CLAMP(acc_q / wanted, 1, INT32_MAX);
    int64_t ratio = acc_q / layer->biases.q;
    for (size_t o = 0; o < layer->biases.count; o++) {
        int32_t stored = round_within(biases[o] * 256 / (double)ratio, INT16_MIN, INT16_MAX);
        store_le16(encoding->biases + 2 * o, (uint16_t)stored);
    }
}

static void input_qs_of(const struct net *net, const struct layer *layer, int32_t *qs)
{
    for (int i = 0; i < layer->input_count; i++)
        qs[i] = layer_input(net, layer, i)->q;
}

void encode_range(struct net *net, const struct layer *layer, double range)
{
    int32_t qs[LAYER_MAX_TENSORS];
    input_qs_of(net, layer, qs);
    int top = dtype_highest(output_of(net, layer)->dtype);
    double full = top * 65536.0;
    double reach =
        range_with_whole_q(range, top) * (double)arith_accumulator_q(net, layer, qs) / 65536;
    double factor = floor(full / reach);
    set_reach(net, layer, round_within(factor >= 1 ? full / factor : reach, 1, INT32_MAX));
}

void encode_fixed_range(struct net *net, const struct layer *layer)
{
    struct tensor *output = output_of(net, layer);
    struct range range = {output->min, output->max};
    int32_t qs[LAYER_MAX_TENSORS];
    input_qs_of(net, layer, qs);
    if (layer->type == LAYER_CONCAT)
        range = arith_concat_range(net, layer, qs);
    else if (layer->type == LAYER_POOLING || layer->type == LAYER_SOFTMAX)
        range = (struct range){0, UINT8_MAX};
    output->min = range.low;
    output->max = range.high;
    net_derive_qs(net);
}

void encode_width(struct net *net, int bits)
{
    for (struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
        layer->weights.width = layer->weights.count ? DIVIDE_UP(bits, 8) : 0;
        layer->slopes.width = layer->slopes.count ? DIVIDE_UP(bits, 8) : 0;
    }
}

/* Only their sizes matter before calibration. */
static bool encode_placeholders(struct pool *pool, struct layer *layer, struct error *err)
{
    struct params *all[] = {&layer->factors, &layer->knots};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->count && !(all[i]->data = pool_alloc(pool, all[i]->count, sizeof(float), err)))
            return false;
    return true;
}

bool encode_plainly(struct pool *pool, struct lowered *lowered, int bits, struct error *err)
{
    for (int i = 0; i < lowered->net.layer_count; i++) {
        const struct node *node = lowered->nodes[i];
        if (!encode_placeholders(pool, &lowered->net.layers[i], err))
            return false;
        if (!node || !node_has_weights(node))
            continue;
        struct encoding encoding;
        if (!encode_start(pool, lowered, i, bits, &encoding, err))
            return false;
        struct interval all = clipping_interval(node->weights.data, node->weights.count);
        encoding.weight_scale = finest_scale(&encoding, node->weights.data, all);
        encoding.layer->weights.q = round_within(256 * encoding.weight_scale, 1, INT32_MAX);
        set_zero(&encoding, all);
        for (size_t j = 0; j < node->weights.count; j++)
            encode_weight(&encoding, j, node->weights.data[j]);
    }
    lowered->net.has_params = true;
    return net_validate(&lowered->net, err);
}
