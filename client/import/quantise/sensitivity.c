/*
 * How much noise in each channel harms the results, estimated backwards from them as if all errors
 * were independent. It only has to say which channels and layers matter more than others.
 */
#include <math.h>

#include "client/import/quantise/tables.h"

/* A channel that is quiet here may be active on other pictures. */
#define LEAST_ACTIVE 0.05

/* Links tensors that hold the same elements, the `part` from element `offset` of the `whole`. */
static void link_part(const struct profile *profile, int part, int whole, size_t *offset,
                      bool part_is_input, channel_link_fn *visit, void *context)
{
    struct shape shape = profile->graph->tensors[part].shape;
    size_t part_area = shape_area(shape);
    size_t whole_area = shape_area(profile->graph->tensors[whole].shape);
    for (size_t at = 0; at < shape_count(shape); at += MIN(part_area, whole_area)) {
        struct channel_stats *small = &profile->tensors[part].channels[at / part_area];
        struct channel_stats *large =
            &profile->tensors[whole].channels[(*offset + at) / whole_area];
        visit(context, part_is_input ? small : large, part_is_input ? large : small);
    }
    *offset += shape_count(shape);
}

void profile_visit_links(const struct profile *profile, const struct node *node,
                         channel_link_fn *visit, void *context)
{
    struct channel_stats *out = output_channels(profile, node);
    size_t offset = 0;
    if (!out)
        return;
    if (node->type == NODE_SLICE) {
        for (int i = 0; i < node->output_count; i++)
            link_part(profile, node->outputs[i], node->inputs[0], &offset, false, visit, context);
    } else if (node->type == NODE_CONCAT || node->type == NODE_FLATTEN) {
        for (int i = 0; i < node->input_count; i++)
            link_part(profile, node->inputs[i], node->outputs[0], &offset, true, visit, context);
    } else if (node->type == NODE_STRIDED_SLICE) {
        struct axis_map map = node->axes[AXIS_C];
        for (int64_t c = 0; c < node_output_shape(profile->graph, node, 0).c; c++) {
            int64_t from = map.start + c * map.step;
            if (from >= 0 && from < node_input_shape(profile->graph, node, 0).c)
                visit(context, &input_channels(profile, node)[from], &out[c]);
        }
    } else if (node->type == NODE_POOLING || node->type == NODE_CROP || node->type == NODE_RESIZE ||
               node->type == NODE_ELTWISE || node->type == NODE_CHANNEL_PRODUCT) {
        /* A product is linked with its first factor alone. */
        for (int i = 0; i < (node_is_product(node) ? 1 : node->input_count); i++)
            for (int c = 0; c < node_output_shape(profile->graph, node, 0).c; c++)
                visit(context, &profile->tensors[node->inputs[i]].channels[c], &out[c]);
    }
}

static void pass_back(void *context, struct channel_stats *from, struct channel_stats *to)
{
    from->sensitivity += to->sensitivity * *(const double *)context;
}

static void pass_back_through_weights(const struct profile *profile, const struct node *node)
{
    struct weight_layout layout = weight_layout(profile->graph, node);
    double taps_met =
        node->type == NODE_DECONVOLUTION ? 1.0 / node->window.sh / node->window.sw : 1;
    const float *weight = node->weights.data;
    for (size_t o = 0; o < layout.outputs; o++) {
        const struct channel_stats *out = &output_channels(profile, node)[o];
        struct channel_stats *in = input_channels(profile, node) + first_input_of(&layout, o);
        double harm = out->sensitivity * out->active * taps_met;
        for (size_t i = 0; i < layout.inputs; i++)
            for (size_t tap = 0; tap < layout.taps; tap++, weight++)
                in[i].sensitivity += harm * *weight * *weight;
    }
}

static double values_of(const struct profile *profile, int tensor)
{
    return (double)profile->frames * (double)shape_area(profile->graph->tensors[tensor].shape);
}

/* Noise where the function is flat does no harm, as if a ReLU held the element at zero. */
static void pass_back_through_table(const struct profile *profile, const struct node *node)
{
    double values = values_of(profile, node->inputs[0]);
    bool is_sole_reader = graph_sole_reader(profile->graph, node->inputs[0]) >= 0;
    for (int c = 0; c < node_output_shape(profile->graph, node, 0).c; c++) {
        struct channel_stats *in = &input_channels(profile, node)[c];
        double mean = in->after.values / values;
        double deviation = sqrt(fmax(in->after.squares / values - mean * mean, 0));
        struct interval seen = {fmin(-in->extremes[SIDE_LOW][0], in->expected.low),
                                fmax(in->extremes[SIDE_HIGH][0], in->expected.high)};
        struct table_slopes slopes = table_slopes(node, c, mean, deviation, seen);
        double share =
            fmax(slopes.steepest > 0 ? slopes.typical / slopes.steepest : 0, LEAST_ACTIVE);
        in->sensitivity += output_channels(profile, node)[c].sensitivity * slopes.steepest *
                           (is_sole_reader ? 1 : share);
        if (is_sole_reader)
            in->active = (float)share;
    }
}

/* Each factor's noise is multiplied by the other. A channel's one factor moves its whole plane. */
static void pass_back_through_product(const struct profile *profile, const struct node *node)
{
    struct shape shape = node_output_shape(profile->graph, node, 0);
    for (int i = 0; i < 2; i++) {
        int other = node->inputs[1 - i];
        bool spreads = shape_area(node_input_shape(profile->graph, node, i)) < shape_area(shape);
        for (int c = 0; c < shape.c; c++)
            profile->tensors[node->inputs[i]].channels[c].sensitivity +=
                output_channels(profile, node)[c].sensitivity *
                profile->tensors[other].channels[c].after.squares / values_of(profile, other) *
                (spreads ? sqrt((double)shape_area(shape)) : 1);
    }
}

static void pass_back_through_normalize(const struct profile *profile, const struct node *node)
{
    for (int c = 0; c < node_output_shape(profile->graph, node, 0).c; c++) {
        struct channel_stats *in = &input_channels(profile, node)[c];
        const struct channel_stats *out = &output_channels(profile, node)[c];
        in->sensitivity += out->sensitivity * out->spread / fmax(in->spread, 1e-24);
    }
}

/* Counts a tensor's error relative to its own size. */
static void add_own_error(const struct profile *profile, int tensor)
{
    struct channel_stats *channels = profile->tensors[tensor].channels;
    int count = channels ? profile->graph->tensors[tensor].shape.c : 0;
    double energy = 0;
    for (int c = 0; c < count; c++)
        energy += channels[c].spread;
    for (int c = 0; c < count; c++)
        channels[c].sensitivity += 1 / MAX(energy, 1e-24);
}

/* An average weakens noise, though by less than its size: neighbours' errors are alike. */
static double averaging(const struct graph *graph, const struct node *node)
{
    if (node->pooling != POOLING_AVERAGE)
        return 1;
    return 1 / sqrt(node_is_global_pooling(node)
                        ? (double)shape_area(node_input_shape(graph, node, 0))
                        : (double)node->window.kh * node->window.kw);
}

void profile_estimate_sensitivities(struct profile *profile)
{
    const struct graph *graph = profile->graph;
    for (int i = 0; i < graph->tensor_count; i++) {
        struct channel_stats *channels = profile->tensors[i].channels;
        for (int c = 0; channels && c < graph->tensors[i].shape.c; c++) {
            channels[c].sensitivity = 0;
            channels[c].active =
                (float)fmax((double)channels[c].nonzero / values_of(profile, i), LEAST_ACTIVE);
        }
        if (profile->tensors[i].is_result)
            add_own_error(profile, i);
    }
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        double factor = averaging(graph, node);
        if (node_has_weights(node))
            pass_back_through_weights(profile, node);
        else if (node->type == NODE_TABLE)
            pass_back_through_table(profile, node);
        else if (node->type == NODE_NORMALIZE)
            pass_back_through_normalize(profile, node);
        else if (node_is_product(node))
            pass_back_through_product(profile, node);
        else
            profile_visit_links(profile, node, pass_back, &factor);
    }
}
