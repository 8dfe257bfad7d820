#include "client/import/quantise/outputs.h"

enum { MOST_OUTPUT_RATIO = 16, MANY_CHANNELS = 32, LEAST_SCORES = 10 };

/* A smaller mean leaves logits steps that are fine beside the rest of their noise. */
#define LARGE_MEAN_SCORE 16

/* Whether an output has a live channel that would get only a few levels, as beside coordinates. */
static bool has_unequal_output(const struct import *import, const struct profile *profile)
{
    const struct graph *graph = profile->graph;
    for (int port = 0; port < graph->output_count; port++) {
        const struct node *last = &graph->nodes[graph_producer(graph, graph->outputs[port])];
        bool joins = last->type == NODE_CONCAT;
        const int *parts = joins ? last->inputs : &graph->outputs[port];
        /* Among the channels of a rectified feature map, some are always quiet. */
        if (last->type == NODE_SOFTMAX || last->type == NODE_ARGMAX ||
            last->type == NODE_DETECTION ||
            (graph->tensors[graph->outputs[port]].shape.c > MANY_CHANNELS && !joins &&
             import->net->tensors[import->net->outputs[port]].dtype == DTYPE_U8))
            continue;
        double least = INFINITY, most = 0;
        for (int i = 0; i < (joins ? last->input_count : 1); i++) {
            const struct node *part = &graph->nodes[graph_producer(graph, parts[i])];
            int tensor = part->type == NODE_FLATTEN ? part->inputs[0] : parts[i];
            const struct channel_stats *channels = profile->tensors[tensor].channels;
            for (int c = 0; channels && c < graph->tensors[tensor].shape.c; c++) {
                least = fmin(least, channels[c].after.squares > 0 ? channels[c].reach : INFINITY);
                most = fmax(most, channels[c].reach);
            }
        }
        if (most > MOST_OUTPUT_RATIO * least)
            return true;
    }
    return false;
}

/* Whether a picture's mean score takes more of the range than any score's distance from it. */
static bool has_large_mean(const struct profile *profile, int tensor)
{
    const struct channel_stats *channels = profile->tensors[tensor].channels;
    struct shape shape = profile->graph->tensors[tensor].shape;
    if (!channels || !channels->sampled || shape_area(shape) > 1 || shape.c < LEAST_SCORES)
        return false;
    double views = (double)profile->frames / (double)profile->pictures, largest = 0, furthest = 0;
    for (size_t p = 0; p < profile->sampled_pictures; p++) {
        struct interval all = NO_INTERVAL;
        double mean = 0;
        for (const struct channel_stats *each = channels; each < channels + shape.c; each++) {
            double score = each->sampled[p].values / views;
            all = interval_union(all, (struct interval){score, score});
            mean += score / shape.c;
        }
        largest = fmax(largest, fabs(mean));
        furthest = fmax(furthest, fmax(all.high - mean, mean - all.low));
    }
    return largest > fmax(furthest, LARGE_MEAN_SCORE);
}

static bool has_large_mean_score(const struct import *import, const struct profile *profile)
{
    const struct graph *graph = profile->graph;
    enum decoder decoder = import->meta.decode.decoder;
    if (graph->output_count > 1 || (decoder != DECODE_AUTO && decoder != DECODE_CLASSES))
        return false;
    const struct node *last = &graph->nodes[graph_producer(graph, graph->outputs[0])];
    while (last->type == NODE_SOFTMAX || last->type == NODE_FLATTEN)
        last = &graph->nodes[graph_producer(graph, last->inputs[0])];
    return last->activation == ACT_NONE && has_large_mean(profile, last->outputs[0]);
}

enum output_need outputs_need(const struct import *import, const struct profile *profile,
                              bool may_add_layers)
{
    if (may_add_layers && has_large_mean_score(import, profile))
        return NEED_MEAN_APART;
    return !tail_exists(&import->meta.tail) && has_unequal_output(import, profile) ? NEED_TAIL
                                                                                   : NEED_NOTHING;
}
