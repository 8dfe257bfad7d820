#include "client/import/quantise/sweep.h"

#include <string.h>

#include "client/import/quantise/rounding.h"
#include "engine/run/plan.h"
#include "engine/run/ranges.h"

/* A tensor of the network in every sampled frame. It is dropped after its last reader. */
struct batch {
    struct pool pool;
    uint8_t *elements;
    int last_reader;
};

struct sweep {
    const struct sweep_inputs *in;
    struct lowered *lowered;
    struct net *net;
    size_t frames;
    struct pool *params;
    struct pool scratch; /* freed after each layer */
    struct batch batches[NET_MAX_TENSORS];
    struct tensor_slot slots[NET_MAX_TENSORS];
};

static float *weights_with_gains(struct sweep *sweep, const struct node *node, struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    struct weight_layout layout = weight_layout(profile->graph, node);
    float *weights = POOL_NEW(&sweep->scratch, float, node->weights.count, err);
    for (size_t o = 0, at = 0; weights && o < layout.outputs; o++) {
        const struct channel_stats *in = input_channels(profile, node) + first_input_of(&layout, o);
        for (size_t i = 0; i < layout.inputs; i++) {
            double gain = output_channels(profile, node)[o].gain / in[i].gain;
            for (size_t tap = 0; tap < layout.taps; tap++, at++)
                weights[at] = (float)(node->weights.data[at] * gain);
        }
    }
    return weights;
}

/* The real value of each element of a tensor, averaged over the frames. */
static float *mean_of_batch(struct sweep *sweep, int index, struct error *err)
{
    const struct tensor *tensor = &sweep->net->tensors[index];
    size_t count = shape_count(tensor->shape);
    float *mean = POOL_NEW(&sweep->scratch, float, count, err);
    if (!mean)
        return NULL;
    const uint8_t *element = sweep->batches[index].elements;
    for (size_t frame = 0; frame < sweep->frames; frame++)
        for (size_t i = 0; i < count; i++)
            mean[i] += (float)element_value(tensor->dtype, *element++);
    float scale = (float)(q_scale(tensor->q) / (double)sweep->frames);
    for (size_t i = 0; i < count; i++)
        mean[i] *= scale;
    return mean;
}

/* The mean of each output channel before the activation: what the node makes of the mean input. */
static double *mean_response(struct sweep *sweep, struct node node, const float *mean_input,
                             struct error *err)
{
    struct shape shape = node_output_shape(&sweep->lowered->graph, &node, 0);
    size_t area = shape_area(shape);
    float *output = POOL_NEW(&sweep->scratch, float, shape_count(shape), err);
    double *means = output ? POOL_NEW(&sweep->scratch, double, (uint64_t)shape.c, err) : NULL;
    if (!means)
        return NULL;
    node.activation = ACT_NONE;
    float_runner_run_node(sweep->in->runner, &node, &mean_input, &output);
    for (size_t c = 0; c < (size_t)shape.c; c++) {
        for (size_t i = 0; i < area; i++)
            means[c] += output[c * area + i];
        means[c] /= (double)area;
    }
    return means;
}

/* Biases that give each channel the float model's mean, whatever rounding has done so far. */
static double *corrected_biases(struct sweep *sweep, int layer, struct floats rounded_weights,
                                struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    const struct node *node = sweep->lowered->nodes[layer];
    const struct channel_stats *out = output_channels(profile, node);
    struct node rounded = *node;
    rounded.weights = rounded_weights;
    if (!(rounded.biases.data = POOL_NEW(&sweep->scratch, float, node->biases.count, err)))
        return NULL;
    for (size_t o = 0; o < node->biases.count; o++)
        rounded.biases.data[o] = (float)(node->biases.data[o] * out[o].gain);

    const float *input = mean_of_batch(sweep, sweep->net->layers[layer].inputs[0], err);
    const double *got = input ? mean_response(sweep, rounded, input, err) : NULL;
    double *biases =
        got ? mean_response(sweep, *node, profile->tensors[node->inputs[0]].mean, err) : NULL;
    /* The mean of a few values is mostly their noise, and is trusted less. */
    double values =
        (double)sweep->frames * (double)shape_area(node_output_shape(profile->graph, node, 0));
    double trust = values / (values + 4);
    for (size_t o = 0; biases && o < node->biases.count; o++)
        biases[o] = rounded.biases.data[o] + trust * (biases[o] * out[o].gain - got[o]);
    return biases;
}

/*
 * A sum works in 256ths of its finest input's step. An input with a far narrower range than the
 * sum's would push the sum's factor below what TI's library is known to handle.
 */
static double range_of(const struct sweep *sweep, int layer)
{
    const struct graph *graph = &sweep->lowered->graph;
    const struct node *node = sweep->lowered->nodes[layer];
    int top = dtype_highest(layer_output(sweep->net, &sweep->net->layers[layer], 0)->dtype);
    double range = choose_output_range(sweep->in->profile, node, top);
    int reader = graph_sole_reader(graph, node->outputs[0]);
    if (reader < 0 || graph->nodes[reader].type != NODE_ELTWISE ||
        graph->nodes[reader].op == ELTWISE_PRODUCT)
        return range;
    double sum_range = choose_output_range(sweep->in->profile, &graph->nodes[reader], top);
    return MAX(range, sum_range / 6);
}

static bool quantise_weighted(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    int bits = sweep->in->weight_bits;
    struct encoding encoding;
    float *weights = weights_with_gains(sweep, node, err);
    if (!weights || !encoding_start(sweep->params, sweep->lowered, layer, bits, &encoding, err))
        return false;
    struct interval kept = choose_weight_range(sweep->in->profile, node, weights, (1 << bits) - 1);
    encode_scales(&encoding, weights, kept, range_of(sweep, layer));
    int input = encoding.layer->inputs[0];
    struct input_samples samples = {sweep->batches[input].elements,
                                    sweep->net->tensors[input].dtype, sweep->frames};
    if (!round_weights(&sweep->scratch, &encoding, &sweep->lowered->graph, node, samples, weights,
                       err))
        return false;
    double *biases =
        corrected_biases(sweep, layer, (struct floats){weights, node->weights.count}, err);
    if (biases)
        encode_biases(&encoding, biases);
    return biases;
}

static bool quantise_layer(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    if (node && node_has_weights(node))
        return quantise_weighted(sweep, layer, err);
    if (node && node_chooses_range(node))
        encode_range(sweep->net, &sweep->net->layers[layer], range_of(sweep, layer));
    else
        encode_fixed_range(sweep->net, &sweep->net->layers[layer]);
    return true;
}

static bool open_batch(struct sweep *sweep, int tensor, struct error *err)
{
    struct batch *batch = &sweep->batches[tensor];
    batch->elements =
        pool_alloc(&batch->pool, sweep->frames, tensor_bytes(&sweep->net->tensors[tensor]), err);
    return batch->elements;
}

static void bind(struct sweep *sweep, const int *tensors, int count, size_t frame)
{
    for (int i = 0; i < count; i++) {
        const struct tensor *tensor = &sweep->net->tensors[tensors[i]];
        uint8_t *data = sweep->batches[tensors[i]].elements + frame * tensor_bytes(tensor);
        sweep->slots[tensors[i]] = (struct tensor_slot){data, tensor->q};
    }
}

static bool run_layer(struct sweep *sweep, int index, struct error *err)
{
    const struct layer *layer = &sweep->net->layers[index];
    struct layer_set only = {0};
    layer_set_add(&only, index);
    struct plan_options options = {&only, RANGE_STORED, isa_best()};
    const struct plan *plan = plan_create(&sweep->scratch, sweep->net, options, err);
    struct run run = {sweep->slots};
    if (!plan || !(run.arena = pool_alloc(&sweep->scratch, plan_arena_bytes(plan) + ARENA_ALIGNMENT,
                                          1, err)))
        return false;
    for (int i = 0; i < layer->output_count; i++)
        if (!open_batch(sweep, layer->outputs[i], err))
            return false;
    for (size_t frame = 0; frame < sweep->frames; frame++) {
        bind(sweep, layer->inputs, layer->input_count, frame);
        bind(sweep, layer->outputs, layer->output_count, frame);
        plan_run(plan, &run);
    }
    return true;
}

static bool load_frames(struct sweep *sweep, struct error *err)
{
    size_t offset = 0, frame_bytes = net_frame_bytes(sweep->net);
    for (int i = 0; i < sweep->net->input_count; i++) {
        int tensor = sweep->net->inputs[i];
        size_t bytes = tensor_bytes(&sweep->net->tensors[tensor]);
        if (!open_batch(sweep, tensor, err))
            return false;
        for (size_t frame = 0; frame < sweep->frames; frame++)
            memcpy(sweep->batches[tensor].elements + frame * bytes,
                   sweep->in->frames + frame * frame_bytes + offset, bytes);
        offset += bytes;
    }
    return true;
}

/* Notes each tensor's last reader, and returns the last layer that needs to see its input. */
static int plan_lifetimes(struct sweep *sweep)
{
    int last_weighted = 0;
    for (int i = 0; i < sweep->net->layer_count; i++) {
        const struct layer *layer = &sweep->net->layers[i];
        for (int j = 0; j < layer->input_count; j++)
            sweep->batches[layer->inputs[j]].last_reader = i;
        last_weighted = layer->weights.count > 0 ? i : last_weighted;
    }
    return last_weighted;
}

static bool sweep_all(struct sweep *sweep, struct error *err)
{
    const struct import_progress *progress = &sweep->in->progress;
    int last_weighted = plan_lifetimes(sweep);
    if (!load_frames(sweep, err))
        return false;
    for (int i = 0; i < sweep->net->layer_count; i++) {
        const struct layer *layer = &sweep->net->layers[i];
        if (layer->type == LAYER_DATA)
            continue;
        if (progress->report)
            progress->report(progress->context, "layers quantised", (size_t)i,
                             (size_t)sweep->net->layer_count);
        if (!quantise_layer(sweep, i, err) || (i < last_weighted && !run_layer(sweep, i, err)))
            return false;
        pool_free(&sweep->scratch);
        for (int j = 0; j < layer->input_count; j++)
            if (sweep->batches[layer->inputs[j]].last_reader == i)
                pool_free(&sweep->batches[layer->inputs[j]].pool);
    }
    return net_validate(sweep->net, err);
}

bool sweep_layers(struct pool *pool, struct lowered *lowered, const struct sweep_inputs *inputs,
                  struct error *err)
{
    struct pool own = {0};
    struct sweep *sweep = POOL_NEW(&own, struct sweep, 1, err);
    if (!sweep)
        return false;
    sweep->in = inputs;
    sweep->lowered = lowered;
    sweep->net = &lowered->net;
    sweep->frames = inputs->profile->sampled_frames;
    sweep->params = pool;
    bool ok = sweep_all(sweep, err);
    for (int i = 0; i < lowered->net.tensor_count; i++)
        pool_free(&sweep->batches[i].pool);
    pool_free(&sweep->scratch);
    pool_free(&own);
    return ok;
}
