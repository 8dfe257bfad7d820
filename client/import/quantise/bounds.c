#include "client/import/quantise/bounds.h"

void bounds_note_inputs(const struct profile *profile, const struct lowered *lowered)
{
    for (size_t i = 0; i < profile->channel_count; i++)
        profile->channels[i].possible = UNBOUNDED;
    for (int i = 0; i < lowered->net.input_count; i++) {
        const struct tensor *input = &lowered->net.tensors[lowered->net.inputs[i]];
        int tensor = lowered->graph_tensors[lowered->net.inputs[i]];
        for (int c = 0; c < profile->graph->tensors[tensor].shape.c; c++)
            profile->tensors[tensor].channels[c].possible =
                (struct interval){dtype_lowest(input->dtype) * q_scale(input->q),
                                  dtype_highest(input->dtype) * q_scale(input->q)};
    }
}

double bounds_deviation(const struct profile *profile, const struct node *node, size_t output)
{
    if (!node_has_weights(node))
        return 0;
    struct weight_layout layout = weight_layout(profile->graph, node);
    const struct channel_stats *in =
        input_channels(profile, node) + first_input_of(&layout, output);
    const float *weight = node->weights.data + output * layout.inputs * layout.taps;
    double variance = 0;
    for (size_t i = 0; i < layout.inputs; i++)
        for (size_t tap = 0; tap < layout.taps; tap++, weight++)
            variance += (double)*weight * *weight * in[i].spread;
    return sqrt(variance);
}

struct interval bounds_possible(const struct profile *profile, const struct node *node,
                                size_t output)
{
    if (!node_has_weights(node))
        return UNBOUNDED;
    struct weight_layout layout = weight_layout(profile->graph, node);
    const struct channel_stats *in =
        input_channels(profile, node) + first_input_of(&layout, output);
    const float *weight = node->weights.data + output * layout.inputs * layout.taps;
    struct interval sum = {node->biases.data[output], node->biases.data[output]};
    for (size_t i = 0; i < layout.inputs; i++) {
        if (!isfinite(in[i].possible.high - in[i].possible.low))
            return UNBOUNDED;
        for (size_t tap = 0; tap < layout.taps; tap++, weight++) { /* padding adds 0 */
            double first = *weight * in[i].possible.low, last = *weight * in[i].possible.high;
            sum.low += MIN(MIN(first, last), 0);
            sum.high += MAX(MAX(first, last), 0);
        }
    }
    return sum;
}
