#include "client/import/quantise/profile.h"

#include <math.h>
#include <string.h>

/* A float's exponent and first three bits number its bin. */
enum { BIN_SHIFT = 20 };

static int bin_of(float magnitude)
{
    uint32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return (int)(bits >> BIN_SHIFT);
}

double histogram_bin_centre(const struct channel_stats *channel, int bin)
{
    if (bin == HISTOGRAM_BINS - 1)
        return channel->peak;
    uint32_t bits = (uint32_t)(channel->first_bin + bin) << BIN_SHIFT | UINT32_C(1)
                                                                            << (BIN_SHIFT - 1);
    float centre;
    memcpy(&centre, &bits, sizeof centre);
    return centre;
}

bool node_chooses_range(const struct node *node)
{
    return node_has_weights(node) || node->type == NODE_ELTWISE ||
           (node_is_global_pooling(node) && node->pooling == POOLING_AVERAGE);
}

static bool reads_real_values(const struct node *node)
{
    return node->type == NODE_SOFTMAX || node->type == NODE_ARGMAX || node->type == NODE_DETECTION;
}

/*
 * Marks the results, and the tensors that get channels. A detector's flattened heads would have a
 * channel for each of a million elements, so the tensors before them stand in as the results.
 */
static void choose_tensors(struct profile *profile, bool *tracked)
{
    const struct graph *graph = profile->graph;
    for (int i = 0; i < graph->output_count; i++)
        profile->tensors[graph->outputs[i]].is_result = true;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        bool gathers = node->type == NODE_FLATTEN || node->type == NODE_CONCAT;
        bool only_carries = gathers && !tracked[node->outputs[0]];
        for (int j = 0; j < node->output_count; j++)
            tracked[node->outputs[j]] = !only_carries;
        bool ends = only_carries || reads_real_values(node);
        for (int j = 0; j < node->input_count; j++) {
            profile->tensors[node->inputs[j]].is_result |= ends;
            tracked[node->inputs[j]] |= !ends;
        }
    }
}

static bool give_memory(struct pool *pool, struct profile *profile, const struct node *node,
                        struct error *err)
{
    const struct graph *graph = profile->graph;
    if (node_has_weights(node) && !profile->tensors[node->inputs[0]].mean &&
        !(profile->tensors[node->inputs[0]].mean =
              POOL_NEW(pool, float, shape_count(node_input_shape(graph, node, 0)), err)))
        return false;
    if (!node_chooses_range(node))
        return true;
    size_t channels = (size_t)node_output_shape(graph, node, 0).c;
    uint32_t *bins = POOL_NEW(pool, uint32_t, (uint64_t)channels * HISTOGRAM_BINS, err);
    for (size_t c = 0; bins && c < channels; c++)
        output_channels(profile, node)[c].histogram = bins + c * HISTOGRAM_BINS;
    return bins;
}

bool profile_create(struct pool *pool, const struct graph *graph, struct profile *profile,
                    struct error *err)
{
    uint64_t count = (uint64_t)graph->tensor_count, channels = 0;
    *profile = (struct profile){graph, POOL_NEW(pool, struct profiled_tensor, count, err)};
    bool *tracked = profile->tensors ? POOL_NEW(pool, bool, count, err) : NULL;
    if (!tracked)
        return false;
    choose_tensors(profile, tracked);
    for (int i = 0; i < graph->tensor_count; i++)
        channels += tracked[i] ? (uint64_t)graph->tensors[i].shape.c : 0;
    if (!(profile->channels = POOL_NEW(pool, struct channel_stats, channels, err)))
        return false;
    for (int i = 0; i < graph->tensor_count; i++)
        if (tracked[i]) {
            profile->tensors[i].channels = profile->channels + profile->channel_count;
            profile->channel_count += (size_t)graph->tensors[i].shape.c;
        }
    for (int i = 0; i < graph->node_count; i++)
        if (!give_memory(pool, profile, &graph->nodes[i], err))
            return false;
    return true;
}

static void add_to_histogram(uint32_t *histogram, int first_bin, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int bin = bin_of(fabsf(values[i])) - first_bin;
        histogram[CLAMP(bin, 0, HISTOGRAM_BINS - 1)] += values[i] != 0;
    }
}

static void add_plane(struct channel_stats *channel, const float *values, size_t count)
{
    double sum = 0, squares = 0;
    float peak = channel->peak;
    size_t nonzero = 0;
    for (size_t i = 0; i < count; i++) {
        float magnitude = fabsf(values[i]);
        sum += values[i];
        squares += (double)magnitude * magnitude;
        peak = MAX(peak, magnitude);
        nonzero += magnitude > 0;
    }
    if (channel->nonzero == 0)
        channel->first_bin = MAX(bin_of(peak) - HISTOGRAM_BINS / 2, 0);
    channel->sum += sum;
    channel->squares += squares;
    channel->peak = peak;
    channel->nonzero += nonzero;
    if (channel->histogram && channel->nonzero <= UINT32_MAX)
        add_to_histogram(channel->histogram, channel->first_bin, values, count);
}

void profile_add(struct profile *profile, const struct float_runner *runner, bool sampled)
{
    profile->frames++;
    profile->sampled_frames += sampled;
    for (int i = 0; i < profile->graph->tensor_count; i++) {
        const struct profiled_tensor *tensor = &profile->tensors[i];
        if (!tensor->channels)
            continue;
        struct shape shape = profile->graph->tensors[i].shape;
        const float *values = float_runner_tensor(runner, i);
        size_t area = shape_area(shape), count = shape_count(shape);
        for (int c = 0; c < shape.c; c++)
            add_plane(&tensor->channels[c], values + (size_t)c * area, area);
        float weight = 1.0f / (float)MAX(profile->sampled_frames, 1);
        for (size_t j = 0; sampled && tensor->mean && j < count; j++)
            tensor->mean[j] += (values[j] - tensor->mean[j]) * weight;
    }
}

double profile_margin(const struct profile *profile)
{
    return 1 + 0.4 / sqrt((double)profile->frames);
}

static void summarise(const struct profile *profile, struct channel_stats *channel, size_t area)
{
    double count = (double)profile->frames * (double)area;
    double mean = channel->sum / count, mean_square = channel->squares / count;
    channel->reach = (float)(channel->peak * profile_margin(profile));
    /* Correcting the biases takes away most of what the mean would add. */
    channel->spread = (float)(mean_square - 0.75 * mean * mean);
    channel->active = (float)MAX((double)channel->nonzero / count, 0.05);
    channel->gain = 1;
}

/* A channel that these pictures hardly stirred may wake on others, as far as its weights allow. */
static void allow_for_waking(const struct profile *profile, const struct node *node)
{
    struct weight_layout layout = weight_layout(profile->graph, node);
    const float *weight = node->weights.data;
    for (size_t o = 0; o < layout.outputs; o++) {
        const struct channel_stats *in = input_channels(profile, node) + first_input_of(&layout, o);
        double variance = 0;
        for (size_t i = 0; i < layout.inputs; i++)
            for (size_t tap = 0; tap < layout.taps; tap++, weight++)
                variance += (double)*weight * *weight * in[i].spread;
        struct channel_stats *out = &output_channels(profile, node)[o];
        double possible = MAX(3 * sqrt(variance), fabsf(node->biases.data[o]) / 16);
        out->reach = (float)MAX(out->reach, possible);
    }
}

static void pass_reach_on(void *context, struct channel_stats *from, struct channel_stats *to)
{
    (void)context;
    to->reach = MAX(to->reach, from->reach / 4);
}

static bool finish_tensor(struct profile *profile, const struct node *node, int output,
                          struct error *err)
{
    struct channel_stats *channels = profile->tensors[node->outputs[output]].channels;
    struct shape shape = node_output_shape(profile->graph, node, output);
    for (int c = 0; channels && c < shape.c; c++) {
        if (!(channels[c].squares < 1e30))
            return fail(err, ERR_INVALID_MODEL,
                        "the float model overflows at layer %s; see that --mean and --scale are "
                        "those of its training",
                        node->name);
        summarise(profile, &channels[c], shape_area(shape));
    }
    return true;
}

static void bound_channels(const struct profile *profile, const struct node *node)
{
    struct channel_stats *channels = output_channels(profile, node);
    for (int c = 0; channels && c < node_output_shape(profile->graph, node, 0).c; c++) {
        float reach = MAX(channels[c].reach, 1e-12f);
        channels[c].reach = reach = node->activation == ACT_RELU6 ? MIN(reach, 6) : reach;
        channels[c].spread = MAX(channels[c].spread, reach * reach / 1000);
    }
}

bool profile_finish(struct profile *profile, struct error *err)
{
    for (int i = 0; i < profile->graph->node_count; i++) {
        const struct node *node = &profile->graph->nodes[i];
        for (int j = 0; j < node->output_count; j++)
            if (!finish_tensor(profile, node, j, err))
                return false;
        if (node_has_weights(node))
            allow_for_waking(profile, node);
        else
            for_each_channel_link(profile, node, pass_reach_on, NULL);
        bound_channels(profile, node);
    }
    estimate_sensitivities(profile);
    return true;
}
