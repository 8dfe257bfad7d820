#include "client/import/quantise/sweep.h"

#include <math.h>

#include "client/import/quantise/batch.h"
#include "client/import/quantise/gains.h"
#include "client/import/quantise/residue.h"
#include "client/import/quantise/rounding.h"
#include "client/import/quantise/tables.h"
#include "engine/kernels/arithmetic.h"
#include "engine/model/table.h"

struct sweep {
    const struct sweep_inputs *in;
    struct lowered *lowered;
    struct net *net;
    struct pool *params;
    struct pool scratch; /* freed after each layer */
    struct float_runner *runner;
    struct batch batch;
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
    float_runner_run_node(sweep->runner, &node, &mean_input, &output);
    for (size_t c = 0; c < (size_t)shape.c; c++) {
        for (size_t i = 0; i < area; i++)
            means[c] += output[c * area + i];
        means[c] /= (double)area;
    }
    return means;
}

/* The float model's bias, for inputs and an output that have their centres taken off, less the
 * inputs' residues. */
static double centred_bias(const struct profile *profile, const struct node *node, size_t output)
{
    double bias = node->biases.data[output] - output_channels(profile, node)[output].centre;
    struct weight_layout layout = weight_layout(profile->graph, node);
    const struct channel_stats *in =
        input_channels(profile, node) + first_input_of(&layout, output);
    double taps_met =
        node->type == NODE_DECONVOLUTION ? 1.0 / node->window.sh / node->window.sw : 1;
    const float *weight = node->weights.data + output * layout.inputs * layout.taps;
    for (size_t i = 0; i < layout.inputs; i++)
        for (size_t tap = 0; tap < layout.taps; tap++)
            bias += (double)*weight++ * (in[i].centre - in[i].residue) * taps_met;
    return bias;
}

/*
 * Biases that make up for the mean effect of rounding this layer's weights, given as `errors`.
 *
 * They do not make up for the layers before. A signal that has come out slightly small would then
 * meet the next ReLU's full threshold and shrink further, and so on until the scores fade.
 */
static double *corrected_biases(struct sweep *sweep, int layer, float *errors, struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    const struct node *node = sweep->lowered->nodes[layer];
    struct node lost = *node;
    lost.weights.data = errors;
    lost.biases.data = POOL_NEW(&sweep->scratch, float, node->biases.count, err);
    int tensor = sweep->net->layers[layer].inputs[0];
    const float *input =
        lost.biases.data ? batch_mean(&sweep->batch, &sweep->scratch, tensor, err) : NULL;
    double *biases = input ? mean_response(sweep, lost, input, err) : NULL;
    /* The mean of a few values is mostly their noise, and is trusted less. */
    double values = (double)sweep->batch.frames *
                    (double)shape_area(node_output_shape(profile->graph, node, 0));
    for (size_t o = 0; biases && o < node->biases.count; o++)
        biases[o] = centred_bias(profile, node, o) * output_channels(profile, node)[o].gain +
                    biases[o] * values / (values + 4);
    return biases;
}

static double widest_reach(const struct profile *profile, int tensor)
{
    const struct channel_stats *channels = profile->tensors[tensor].channels;
    double widest = 0;
    for (int c = 0; channels && c < profile->graph->tensors[tensor].shape.c; c++)
        widest = MAX(widest, channels[c].reach * channels[c].gain);
    return widest;
}

/* The node that alone reads a tensor, not counting a Flatten; or NULL. */
static const struct node *sole_reader(const struct graph *graph, int tensor)
{
    int reader = graph_sole_reader(graph, tensor);
    if (reader >= 0 && graph->nodes[reader].type == NODE_FLATTEN)
        reader = graph_sole_reader(graph, graph->nodes[reader].outputs[0]);
    return reader < 0 ? NULL : &graph->nodes[reader];
}

/* The widest range among the inputs of a Concat that have the node's type. */
static double range_of_concat(const struct profile *profile, const struct node *concat,
                              const struct node *node)
{
    const struct graph *graph = profile->graph;
    double widest = 0;
    for (int i = 0; i < concat->input_count; i++) {
        const struct node *other = &graph->nodes[graph_producer(graph, concat->inputs[i])];
        int tensor = other->type == NODE_FLATTEN ? other->inputs[0] : concat->inputs[i];
        if (profile->tensors[tensor].is_unsigned == profile->tensors[node->outputs[0]].is_unsigned)
            widest = MAX(widest, widest_reach(profile, tensor));
    }
    return widest;
}

/* The real magnitude that the top of a layer's output stands for. */
static double range_of(const struct sweep *sweep, int layer)
{
    const struct profile *profile = sweep->in->profile;
    const struct node *node = sweep->lowered->nodes[layer];
    const struct node *reader = sole_reader(profile->graph, node->outputs[0]);
    double range = widest_reach(profile, node->outputs[0]);
    /* A Concat would round a finer input again, and by a truncated factor. */
    if (reader && reader->type == NODE_CONCAT)
        return fmax(range, range_of_concat(profile, reader, node));
    /* A sum works in 256ths of its finest input's step. An input with a far narrower range than
     * the sum's would push the sum's factor below what TI's library is known to handle. */
    if (reader && reader->type == NODE_ELTWISE && reader->op != ELTWISE_PRODUCT)
        return fmax(range, widest_reach(profile, reader->outputs[0]) / 6);
    return range;
}

static bool quantise_weighted(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    int bits = sweep->in->weight_bits;
    struct encoding encoding;
    float *weights = weights_with_gains(sweep, node, err);
    if (!weights || !encode_start(sweep->params, sweep->lowered, layer, bits, &encoding, err))
        return false;
    struct interval kept =
        clipping_choose_range(sweep->in->profile, node, weights, (1 << bits) - 1);
    encode_scales(&encoding, weights, kept, range_of(sweep, layer));
    int input = encoding.layer->inputs[0];
    struct input_samples samples = {sweep->batch.tensors[input].elements,
                                    sweep->net->tensors[input].dtype, sweep->batch.frames};
    if (!rounding_store_weights(&sweep->scratch, &encoding, &sweep->lowered->graph, node, samples,
                                weights, err))
        return false;
    double *biases = corrected_biases(sweep, layer, weights, err);
    if (biases)
        encode_biases(&encoding, biases);
    return biases;
}

/* A Concat's truncated factors are gains, which the layers that read it can undo. */
static void record_concat_gains(const struct sweep *sweep, int index)
{
    const struct layer *layer = &sweep->net->layers[index];
    const struct node *node = sweep->lowered->nodes[index];
    const struct tensor *output = layer_output(sweep->net, layer, 0);
    int32_t qs[LAYER_MAX_TENSORS], multipliers[LAYER_MAX_TENSORS];
    for (int i = 0; i < layer->input_count; i++)
        qs[i] = layer_input(sweep->net, layer, i)->q;
    input_multipliers(layer, qs, multipliers);
    struct requant requant = requant_for(sweep->net, layer, accumulator_q(sweep->net, layer, qs),
                                         concat_range(sweep->net, layer, qs));
    struct channel_stats *channel = output_channels(sweep->in->profile, node);
    size_t area = shape_area(node_output_shape(&sweep->lowered->graph, node, 0));
    for (int i = 0; channel && i < layer->input_count; i++) {
        double steps = ldexp((double)multipliers[i] * requant.factor, -requant.shift);
        /* Where the factor is all but 1, the bytes stay as they are. */
        double gain = (fabs(steps - 1) < 0.002 ? 1 : steps) * qs[i] / output->q;
        for (size_t c = 0; c < shape_count(layer_input(sweep->net, layer, i)->shape) / area; c++)
            channel++->gain *= gain;
    }
}

static bool quantise_normalize(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    float *scales = POOL_NEW(&sweep->scratch, float, node->scales.count, err);
    for (size_t c = 0; scales && c < node->scales.count; c++)
        scales[c] =
            (float)(node->scales.data[c] * output_channels(sweep->in->profile, node)[c].gain);
    return scales && normalize_encode(sweep->params, &sweep->net->layers[layer], scales,
                                      node->scales.count, err);
}

static bool quantise_layer(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    if (node && node_has_weights(node))
        return quantise_weighted(sweep, layer, err);
    if (node && node->type == NODE_TABLE &&
        !table_quantise(sweep->params, sweep->in->profile, node, range_of(sweep, layer),
                        &sweep->net->layers[layer], err))
        return false;
    if (node && node->type == NODE_NORMALIZE && !quantise_normalize(sweep, layer, err))
        return false;
    if (node)
        gains_pass_on(sweep->in->profile, node);
    if (node && node_chooses_range(node))
        encode_range(sweep->net, &sweep->net->layers[layer], range_of(sweep, layer));
    else
        encode_fixed_range(sweep->net, &sweep->net->layers[layer]);
    if (node && node->type == NODE_CONCAT)
        record_concat_gains(sweep, layer);
    return true;
}

static bool run_layer(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    bool ok = batch_run_layer(&sweep->batch, layer, err) &&
              (!node ||
               residue_measure(sweep->in->profile, &sweep->batch, sweep->runner, node, layer, err));
    batch_release_inputs(&sweep->batch, layer);
    return ok;
}

static bool sweep_all(struct sweep *sweep, struct error *err)
{
    int last_weighted = 0; /* the last layer that needs to see its input */
    for (int i = 0; i < sweep->net->layer_count; i++)
        last_weighted = sweep->net->layers[i].weights.count > 0 ? i : last_weighted;
    for (int i = 0; i < sweep->net->layer_count; i++) {
        if (sweep->net->layers[i].type == LAYER_DATA)
            continue;
        import_progress_report(sweep->in->progress, "layers quantised", (size_t)i,
                               (size_t)sweep->net->layer_count);
        if (!quantise_layer(sweep, i, err))
            return false;
        pool_free(&sweep->scratch);
        if (i < last_weighted && !run_layer(sweep, i, err))
            return false;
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
    sweep->params = pool;
    bool ok = (sweep->runner = float_runner_create(&lowered->graph, FLOAT_KEEP_OUTPUTS, err)) &&
              batch_start(&sweep->batch, sweep->net, inputs->frames, err) && sweep_all(sweep, err);
    float_runner_destroy(sweep->runner);
    batch_free(&sweep->batch);
    pool_free(&sweep->scratch);
    pool_free(&own);
    return ok;
}
