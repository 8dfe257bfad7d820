/*
 * TIDL has one step for all channels of a tensor and one for all weights of a layer, so a channel
 * that is small beside its neighbours gets few levels. Gains move that burden to where it does
 * least harm.
 *
 * The noise at the outputs is a sum over tensors and layers: the square of a step, which grows with
 * the largest member, times the harm per unit of noise, which falls with each member's gain. With a
 * 16-norm in place of "largest" that sum is smooth and convex in the logarithms of the gains. Each
 * round moves every gain towards where the terms that rise with it balance those that fall.
 */
#include <math.h>

#include "client/import/quantise/gains.h"

enum { ROUNDS = 100, LANES = 4 };

/* The two sides of the noise's derivative by the logarithm of one gain. */
struct balance {
    double rising, falling;
};

struct kernels {
    float *peaks; /* the largest tap of each [output][input] */
    double norm;  /* of all, with the last round's gains */
};

struct equaliser {
    struct profile *profile;
    const struct gain_link *links;
    struct balance *balances; /* for each channel */
    float *shares, *inverses; /* for each channel: scratch */
    struct kernels *kernels;  /* for each node */
    double weight_levels;
};

static size_t index_of(const struct equaliser *eq, const struct channel_stats *channel)
{
    return (size_t)(channel - eq->profile->channels);
}

static struct balance *balance_of(const struct equaliser *eq, const struct channel_stats *channel)
{
    return &eq->balances[eq->links[index_of(eq, channel)].head];
}

/* The outputs' error for noise of variance 1 in the network's own units. */
static double harm(const struct channel_stats *channel)
{
    return channel->sensitivity * channel->active / (channel->gain * channel->gain);
}

static void add_tensor_noise(const struct equaliser *eq, const struct node *node)
{
    const struct channel_stats *channels = output_channels(eq->profile, node);
    int count = node_output_shape(eq->profile->graph, node, 0).c;
    double powers = 0, all_harm = 0;
    for (int c = 0; c < count; c++) {
        powers += gains_norm_power(channels[c].reach * channels[c].gain);
        all_harm += harm(&channels[c]);
    }
    if (!isnormal(powers))
        return;
    bool is_unsigned = eq->profile->tensors[node->outputs[0]].is_unsigned;
    double step = pow(powers, 1.0 / GAINS_NORM) / (is_unsigned ? 255 : 127), noise = step * step;
    for (int c = 0; c < count; c++) {
        struct balance *balance = balance_of(eq, &channels[c]);
        double share = gains_norm_power(channels[c].reach * channels[c].gain) / powers;
        balance->rising += noise * all_harm * share;
        balance->falling += noise * harm(&channels[c]);
    }
}

/* Tiny ratios are raised a little, as their powers would underflow. */
static inline void add_powers(const float *restrict peaks, const float *restrict inverses,
                              float gain, float *restrict shares, float *restrict sums,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float power = peaks[i] * inverses[i] * gain + 0.01f;
        power *= power;
        power *= power;
        power *= power;
        power *= power;
        shares[i] += power;
        sums[i] += power;
    }
}

/*
 * The norm of a layer's weights, in `unit`s, to its power; and in `shares` each channel's part of
 * that. This is most of the work, so it is done in floats, with a sum for each lane of a vector.
 */
static double sum_weight_powers(const struct equaliser *eq, const struct node *node,
                                const float *peaks, double unit, const struct weight_layout *layout)
{
    const struct channel_stats *in = input_channels(eq->profile, node);
    const struct channel_stats *out = output_channels(eq->profile, node);
    float *inverses = &eq->inverses[index_of(eq, in)], *shares = &eq->shares[index_of(eq, in)];
    for (int c = 0; c < node_input_shape(eq->profile->graph, node, 0).c; c++) {
        shares[c] = 0;
        inverses[c] = (float)(1 / in[c].gain);
    }
    double total = 0;
    for (size_t o = 0; o < layout->outputs; o++, peaks += layout->inputs) {
        float gain = (float)(out[o].gain / unit), lanes[LANES] = {0}, rest[LANES] = {0}, row = 0;
        size_t i = 0, c = first_input_of(layout, o);
        for (; i + LANES <= layout->inputs; i += LANES)
            add_powers(peaks + i, inverses + c + i, gain, shares + c + i, lanes, LANES);
        add_powers(peaks + i, inverses + c + i, gain, shares + c + i, rest, layout->inputs - i);
        for (size_t lane = 0; lane < LANES; lane++)
            row += lanes[lane] + rest[lane];
        eq->shares[index_of(eq, &out[o])] = row;
        total += row;
    }
    return total;
}

/* Adds the terms of one group's channels that do not go through the step. Returns its noise. */
static double add_group_noise(const struct equaliser *eq, const struct channel_stats *in,
                              const struct channel_stats *out, const struct weight_layout *layout,
                              double noise)
{
    double all_harm = 0, all_spread = 0;
    for (size_t o = 0; o < layout->group_outputs; o++)
        all_harm += harm(&out[o]);
    for (size_t i = 0; i < layout->inputs; i++) {
        double spread = in[i].spread * in[i].gain * in[i].gain;
        balance_of(eq, &in[i])->rising += noise * all_harm * spread;
        all_spread += spread;
    }
    for (size_t o = 0; o < layout->group_outputs; o++)
        balance_of(eq, &out[o])->falling += noise * all_spread * harm(&out[o]);
    return noise * all_harm * all_spread;
}

static void add_weight_noise(const struct equaliser *eq, const struct node *node,
                             struct kernels *kernels)
{
    struct weight_layout layout = weight_layout(eq->profile->graph, node);
    const struct channel_stats *in = input_channels(eq->profile, node);
    const struct channel_stats *out = output_channels(eq->profile, node);
    double powers = sum_weight_powers(eq, node, kernels->peaks, kernels->norm, &layout);
    if (!isnormal(powers))
        return;
    kernels->norm *= pow(powers, 1.0 / GAINS_NORM);
    double step = 2 * kernels->norm / eq->weight_levels, total = 0;
    for (size_t o = 0; o < layout.outputs; o += layout.group_outputs)
        total += add_group_noise(eq, in + first_input_of(&layout, o), out + o, &layout,
                                 step * step * (double)layout.taps);
    for (size_t o = 0; o < layout.outputs; o++)
        balance_of(eq, &out[o])->rising += total * (eq->shares[index_of(eq, &out[o])] / powers);
    for (int c = 0; c < node_input_shape(eq->profile->graph, node, 0).c; c++)
        balance_of(eq, &in[c])->falling += total * (eq->shares[index_of(eq, &in[c])] / powers);
}

/* The gain of a product's free factor is the product's over the other factor's. */
static void visit_free_factors(const struct equaliser *eq, bool sets_gains)
{
    const struct profile *profile = eq->profile;
    for (int i = 0; i < profile->graph->node_count; i++) {
        const struct node *node = &profile->graph->nodes[i];
        if (!node_has_free_factor(profile->graph, node))
            continue;
        for (int c = 0; c < node_output_shape(profile->graph, node, 0).c; c++) {
            struct channel_stats *factor = &profile->tensors[node->inputs[1]].channels[c];
            const struct channel_stats *in = &input_channels(profile, node)[c];
            const struct channel_stats *out = &output_channels(profile, node)[c];
            if (sets_gains) {
                factor->gain = out->gain / in->gain;
                continue;
            }
            struct balance own = *balance_of(eq, factor);
            balance_of(eq, out)->rising += own.rising;
            balance_of(eq, out)->falling += own.falling;
            balance_of(eq, in)->rising += own.falling;
            balance_of(eq, in)->falling += own.rising;
        }
    }
}

static void move_gains(const struct equaliser *eq)
{
    visit_free_factors(eq, false);
    struct channel_stats *channels = eq->profile->channels;
    for (size_t i = 0; i < eq->profile->channel_count; i++) {
        if (eq->links[i].head != i)
            continue;
        struct balance *balance = &eq->balances[i];
        /* Half of Newton's step, as the channel at a weight's other end moves too. */
        double step =
            log((balance->falling + 1e-30) / (balance->rising + 1e-30)) / (2 * GAINS_NORM);
        double gain = channels[i].gain * (isfinite(step) ? exp(CLAMP(step, -1, 1)) : 1);
        channels[i].gain = CLAMP(gain, eq->links[i].low, eq->links[i].high);
        *balance = (struct balance){0};
    }
    for (size_t i = 0; i < eq->profile->channel_count; i++)
        channels[i].gain = channels[eq->links[i].head].gain * eq->links[i].ratio;
    visit_free_factors(eq, true);
}

static bool find_kernel_peaks(struct pool *pool, const struct graph *graph, const struct node *node,
                              struct kernels *kernels, struct error *err)
{
    size_t taps = weight_layout(graph, node).taps, count = node->weights.count / taps;
    *kernels = (struct kernels){POOL_NEW(pool, float, count, err), 1e-30};
    const float *weight = node->weights.data;
    for (size_t i = 0; kernels->peaks && i < count; i++) {
        for (size_t tap = 0; tap < taps; tap++, weight++)
            kernels->peaks[i] = MAX(kernels->peaks[i], fabsf(*weight));
        kernels->norm = MAX(kernels->norm, kernels->peaks[i]);
    }
    return kernels->peaks;
}

static bool prepare(struct pool *pool, struct equaliser *eq, struct error *err)
{
    const struct graph *graph = eq->profile->graph;
    size_t channels = eq->profile->channel_count;
    if (!(eq->links = gains_find_families(pool, eq->profile, err)) ||
        !(eq->balances = POOL_NEW(pool, struct balance, channels, err)) ||
        !(eq->shares = POOL_NEW(pool, float, channels, err)) ||
        !(eq->inverses = POOL_NEW(pool, float, channels, err)) ||
        !(eq->kernels = POOL_NEW(pool, struct kernels, (uint64_t)graph->node_count, err)))
        return false;
    for (int i = 0; i < graph->node_count; i++)
        if (node_has_weights(&graph->nodes[i]) &&
            !find_kernel_peaks(pool, graph, &graph->nodes[i], &eq->kernels[i], err))
            return false;
    for (size_t i = 0; i < channels; i++)
        eq->profile->channels[i].gain = 1;
    move_gains(eq);
    return true;
}

bool gains_equalise(struct profile *profile, int weight_bits, struct error *err)
{
    struct pool pool = {0};
    struct equaliser eq = {profile, .weight_levels = (1 << weight_bits) - 1};
    bool ok = prepare(&pool, &eq, err);
    for (int round = 0; ok && round < ROUNDS; round++) {
        for (int i = 0; i < profile->graph->node_count; i++) {
            const struct node *node = &profile->graph->nodes[i];
            if (node_chooses_range(node) ||
                (node->type == NODE_CONCAT && output_channels(profile, node)))
                add_tensor_noise(&eq, node);
            if (node_has_weights(node))
                add_weight_noise(&eq, node, &eq.kernels[i]);
        }
        move_gains(&eq);
    }
    ok = ok && gains_level_tensors(&pool, profile, err);
    pool_free(&pool);
    return ok;
}
