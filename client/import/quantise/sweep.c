#include "client/import/quantise/sweep.h"

#include <math.h>

#include "client/import/quantise/batch.h"
#include "client/import/quantise/centres.h"
#include "client/import/quantise/gains.h"
#include "client/import/quantise/moments.h"
#include "client/import/quantise/refit.h"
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
    struct batch batch;
};

static float *weights_with_gains(struct sweep *sweep, const struct node *node,
                                 const struct moment_fit *fits, struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    struct weight_layout layout = weight_layout(profile->graph, node);
    float *weights = POOL_NEW(&sweep->scratch, float, node->weights.count, err);
    for (size_t o = 0, at = 0; weights && o < layout.outputs; o++) {
        const struct channel_stats *in = input_channels(profile, node) + first_input_of(&layout, o);
        for (size_t i = 0; i < layout.inputs; i++) {
            double gain = fits[o].scale * output_channels(profile, node)[o].gain / in[i].gain;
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
    const struct graph *graph = &sweep->lowered->graph;
    struct shape shape = node_output_shape(graph, &node, 0);
    size_t area = shape_area(shape);
    void *scratch = pool_alloc(&sweep->scratch, float_node_scratch(graph, &node), 1, err);
    float *output = scratch ? POOL_NEW(&sweep->scratch, float, shape_count(shape), err) : NULL;
    double *means = output ? POOL_NEW(&sweep->scratch, double, (uint64_t)shape.c, err) : NULL;
    if (!means)
        return NULL;
    node.activation = ACT_NONE;
    float_run_node(graph, &node, &mean_input, &output, scratch);
    for (size_t c = 0; c < (size_t)shape.c; c++)
        means[c] = profile_sums_of(output + c * area, area).values / (double)area;
    return means;
}

/* The bias for inputs and an output that have their centres taken off. */
static double centred_bias(const struct profile *profile, const struct node *node, size_t output,
                           struct moment_fit fit)
{
    struct weight_layout layout = weight_layout(profile->graph, node);
    const struct channel_stats *out = &output_channels(profile, node)[output];
    const struct channel_stats *in =
        input_channels(profile, node) + first_input_of(&layout, output);
    const float *weight = node->weights.data + output * layout.inputs * layout.taps;
    double bias = node->biases.data[output];
    for (size_t i = 0; i < layout.inputs; i++)
        for (size_t tap = 0; tap < layout.taps; tap++)
            bias += (double)*weight++ * in[i].centre;
    return (fit.scale * bias + fit.shift - out->centre) * out->gain;
}

/* Biases that make up for the mean effect of rounding this layer's weights, given as `errors`. */
static double *corrected_biases(struct sweep *sweep, const struct node *node, int tensor,
                                const struct moment_fit *fits, float *errors, struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    struct node lost = *node;
    lost.weights.data = errors;
    lost.biases.data = POOL_NEW(&sweep->scratch, float, node->biases.count, err);
    const float *input =
        lost.biases.data ? batch_mean(&sweep->batch, &sweep->scratch, tensor, err) : NULL;
    double *biases = input ? mean_response(sweep, lost, input, err) : NULL;
    /* The mean of a few values is mostly their noise, and is trusted less. */
    double values = (double)sweep->batch.frames *
                    (double)shape_area(node_output_shape(profile->graph, node, 0));
    for (size_t o = 0; biases && o < node->biases.count; o++)
        biases[o] = centred_bias(profile, node, o, fits[o]) + biases[o] * values / (values + 4);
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
    int next = pass_reader_past_flatten(profile->graph, node->outputs[0]);
    const struct node *reader = next < 0 ? NULL : &profile->graph->nodes[next];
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
    struct node refitted = *sweep->lowered->nodes[layer];
    const struct node *node = &refitted;
    int bits = sweep->in->weight_bits;
    struct encoding encoding;
    int input = sweep->net->layers[layer].inputs[0];
    if (!refit_weights(&sweep->scratch, sweep->in->profile, &refitted, &sweep->batch, input, err))
        return false;
    const struct moment_fit *fits =
        moments_fit(&sweep->scratch, sweep->in->profile, node, &sweep->batch, input, err);
    float *weights = fits ? weights_with_gains(sweep, node, fits, err) : NULL;
    if (!weights || !encode_start(sweep->params, sweep->lowered, layer, bits, &encoding, err))
        return false;
    struct interval kept =
        clipping_choose_range(sweep->in->profile, node, weights, (1 << bits) - 1);
    encode_scales(&encoding, weights, kept, range_of(sweep, layer));
    centres_align(sweep->in->profile, node,
                  q_scale(layer_output(sweep->net, encoding.layer, 0)->q));
    if (!rounding_store_weights(&sweep->scratch, &encoding, &sweep->lowered->graph, node,
                                &sweep->batch, input, weights, err))
        return false;
    double *biases = corrected_biases(sweep, node, input, fits, weights, err);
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
    arith_input_multipliers(layer, qs, multipliers);
    struct requant requant =
        arith_requant_for(sweep->net, layer, arith_accumulator_q(sweep->net, layer, qs),
                          arith_concat_range(sweep->net, layer, qs));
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

static bool quantise_unweighted(struct sweep *sweep, int index, struct error *err)
{
    const struct profile *profile = sweep->in->profile;
    const struct node *node = sweep->lowered->nodes[index];
    struct layer *layer = &sweep->net->layers[index];
    gains_pass_on(profile, node);
    centres_pass_on(profile, node);
    if (!node_chooses_range(node)) {
        encode_fixed_range(sweep->net, layer);
        if (node->type == NODE_CONCAT)
            record_concat_gains(sweep, index);
        return centres_encode(sweep->params, profile, node, layer, err);
    }
    double range = range_of(sweep, index);
    centres_align(profile, node, encode_step(layer_output(sweep->net, layer, 0)->dtype, range));
    if ((node->type == NODE_TABLE &&
         !table_quantise(sweep->params, profile, node, range, layer, err)) ||
        (node->type == NODE_NORMALIZE && !quantise_normalize(sweep, index, err)))
        return false;
    encode_range(sweep->net, layer, range);
    return centres_encode(sweep->params, profile, node, layer, err);
}

static bool quantise_layer(struct sweep *sweep, int layer, struct error *err)
{
    const struct node *node = sweep->lowered->nodes[layer];
    if (node)
        return (node_has_weights(node) ? quantise_weighted : quantise_unweighted)(sweep, layer,
                                                                                  err);
    encode_fixed_range(sweep->net, &sweep->net->layers[layer]);
    return true;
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
        if (i < last_weighted && !batch_run_layer(&sweep->batch, i, err))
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
    bool ok = batch_start(&sweep->batch, sweep->net, inputs->frames, err) && sweep_all(sweep, err);
    batch_free(&sweep->batch);
    pool_free(&sweep->scratch);
    pool_free(&own);
    return ok;
}
