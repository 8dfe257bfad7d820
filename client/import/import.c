#include "client/import/import.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "client/import/import_input.h"
#include "client/import/passes/assign.h"
#include "client/import/quantise/encode.h"
#include "client/import/quantise/quantise.h"

bool import_warn(struct import *import, struct error *err, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    const char *line =
        buffer_check(&text, err) ? pool_copy(&import->pool, text.data, text.size, err) : NULL;
    buffer_free(&text);
    return line && text_list_add(&import->pool, &import->warnings, line, err);
}

static bool pass_on(struct import *import, const struct text_list *lines, struct error *err)
{
    for (int i = 0; i < lines->count; i++)
        if (!text_list_add(&import->pool, &import->warnings, lines->items[i], err))
            return false;
    return true;
}

static bool open_source(struct import *import, const struct import_options *options,
                        struct input_format *format, struct error *err)
{
    struct source_options source = options->source;
    source.mean = options->has_mean ? (float)options->normalisation.mean[0] : 0;
    source.scale = options->has_scale ? (float)options->normalisation.scale[0] : 1;
    if (!source_open(&import->source, &source, err))
        return false;
    choose_input_format(&import->source, options, &import->meta, format);

    /* Random weights must follow from model.json, and a config's mean is known only now. */
    float mean = (float)import->meta.source_input.mean[0];
    float scale = (float)import->meta.source_input.scale[0];
    if (import->source.random_weights && (mean != source.mean || scale != source.scale)) {
        source.mean = mean;
        source.scale = scale;
        source_close(&import->source);
        if (!source_open(&import->source, &source, err))
            return false;
    }
    return pass_on(import, &import->source.warnings, err);
}

bool import_lower(struct import *import, const struct import_options *options, struct error *err)
{
    struct lowered *lowered = import->lowered = POOL_NEW(&import->pool, struct lowered, 1, err);
    if (!lowered || !open_source(import, options, &lowered->input, err))
        return false;
    if (!lower(lowered, &import->source.graph, err) || !pass_on(import, &lowered->notes, err))
        return false;
    import->net = &lowered->net;
    import->meta.random_weights = import->source.random_weights;
    import->meta.random_seed = (int)options->source.seed;
    memcpy(import->names, lowered->names, sizeof import->names);
    return (import->source.placeholder_weights || encode_plainly(&import->pool, lowered, err)) &&
           warn_of_unfit_lists(import, err) && assign_flows_and_groups(import, options, err);
}

/* An input stands for the source's too, which has the normalisation that the network does later. */
static bool describe_input(struct import *import, int index, struct meta_tensor *described,
                           struct error *err)
{
    const struct lowered *lowered = import->lowered;
    const struct graph *source = &import->source.graph;
    const struct graph_tensor *seen = &source->tensors[source_input_of(lowered, source, index)];
    size_t channels = (size_t)seen->shape.c;
    float *gains = POOL_NEW(&import->pool, float, 2 * (uint64_t)channels, err);
    if (!gains)
        return false;
    float *offsets = gains + channels;
    for (int c = 0; c < seen->shape.c; c++) {
        double gain = 1 / lowered->input.gain[input_plane(c)];
        gains[c] = (float)gain;
        offsets[c] = (float)(0 - lowered->input.offset[input_plane(c)] * gain);
    }
    *described = (struct meta_tensor){described->name, seen->name, channels, gains, offsets};
    return true;
}

/*
 * The source's tensor that a lowered one holds, or -1. Where a ReLU has moved ahead of a max
 * pooling, that is the pooling's input, less its negative values.
 */
static int source_tensor_of(const struct import *import, int tensor)
{
    const struct graph *graph = &import->lowered->graph, *source = &import->source.graph;
    if (tensor < source->tensor_count)
        return tensor;
    int reader = graph_sole_reader(graph, tensor);
    if (reader < 0 || !node_is_max_pooling(&graph->nodes[reader]))
        return -1;
    int after = graph_producer(source, graph->nodes[reader].outputs[0]);
    if (after < 0 || source->nodes[after].activation != ACT_RELU)
        return -1;
    const struct node *pooling =
        &source->nodes[graph_producer(source, source->nodes[after].inputs[0])];
    return node_is_max_pooling(pooling) &&
                   shape_equal(node_input_shape(source, pooling, 0), graph->tensors[tensor].shape)
               ? pooling->inputs[0]
               : -1;
}

static struct meta_tensor describe_tensor(const struct import *import, int tensor,
                                          const struct floats *gains)
{
    const struct lowered *lowered = import->lowered;
    int origin = lowered->graph_tensors[tensor], layer = lowered->net.tensors[tensor].producer;
    struct meta_tensor described = {lowered->nodes[layer] ? lowered->graph.tensors[origin].name
                                                          : lowered->names[layer]};
    int source = source_tensor_of(import, origin);
    if (source >= 0) {
        described.source = import->source.graph.tensors[source].name;
        described.channels = gains[tensor].count;
        described.gains = gains[tensor].data;
    }
    return described;
}

static bool describe_layers(struct import *import, const struct floats *gains, struct error *err)
{
    const struct net *net = import->net;
    struct meta_layer *layers =
        POOL_NEW(&import->pool, struct meta_layer, (uint64_t)net->layer_count, err);
    if (!layers)
        return false;
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        layers[i] = (struct meta_layer){
            import->names[i], layer->output_count,
            POOL_NEW(&import->pool, struct meta_tensor, (uint64_t)layer->output_count, err)};
        if (!layers[i].outputs)
            return false;
        for (int j = 0; j < layer->output_count; j++)
            layers[i].outputs[j] = describe_tensor(import, layer->outputs[j], gains);
    }
    for (int i = 0; i < net->input_count; i++) {
        struct meta_tensor *input = layers[net->tensors[net->inputs[i]].producer].outputs;
        if (!input->source && !describe_input(import, i, input, err))
            return false;
    }
    import->meta.layers = layers;
    import->meta.layer_count = net->layer_count;
    import->meta.source_file = file_name(import->source.path);
    return true;
}

/*
 * An output before a global average and one after it cannot both keep their scale. Nor can one
 * whose values have faded away or exploded.
 */
static bool warn_of_scaled_outputs(struct import *import, const struct floats *gains,
                                   struct error *err)
{
    for (int i = 0; i < import->net->output_count; i++) {
        int tensor = import->net->outputs[i];
        const float *gain = gains[tensor].data;
        if (!gain || fabsf(gain[0] - 1) <= 0.005f)
            continue;
        bool slight = gain[0] > 0.5f && gain[0] < 2;
        if (!import_warn(import, err, "output %s is %.4g times the float model's, as %s",
                         meta_tensor_name(&import->meta, import->net, tensor), gain[0],
                         slight ? "TIDL's global average truncates its divisor; divide by that, "
                                  "or import the outputs apart"
                                : "no Q can hold values of its size; see that the model is "
                                  "trained, and check --mean and --scale"))
            return false;
    }
    return true;
}

static bool choose_frames(struct import *import, const struct import_options *options,
                          struct frames *frames, struct error *err)
{
    const struct import_config *config = import->source.config;
    const char *sample = config ? config->sample_path : NULL;
    *frames = (struct frames){import->net, &import->meta, options->pictures};
    if (frames->paths.count == 0 && sample && file_exists(sample)) {
        frames->all_raw = config->raw_sample;
        if (!text_list_add(&import->pool, &frames->paths, sample, err))
            return false;
    }
    import->synthetic = frames->paths.count == 0;
    if (import->synthetic && !import->source.random_weights)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "there are no pictures to calibrate on%s%s%s; give 20 to 200 typical ones with "
                    "--calibrate FILE_OR_DIR...",
                    sample ? ", as sampleInData " : "", sample ? sample : "",
                    sample ? " does not exist" : "");
    return frames_count(frames, err);
}

static bool choose_weight_bits(struct import *import, const struct import_options *options,
                               int *bits, struct error *err)
{
    const struct import_config *config = import->source.config;
    *bits = options->weight_bits || !config ? options->weight_bits : config->weight_bits;
    return *bits == 0 || (*bits >= IMPORT_MIN_WEIGHT_BITS && *bits <= IMPORT_MAX_WEIGHT_BITS) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "weights cannot have %d bits; give --weight-bits from %d to %d", *bits,
                IMPORT_MIN_WEIGHT_BITS, IMPORT_MAX_WEIGHT_BITS);
}

bool import_quantise(struct import *import, const struct import_options *options, struct error *err)
{
    if (import->source.placeholder_weights)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s has no weights; name their file, or use --random-weights",
                    import->source.path);
    struct pool *pool = &import->pool;
    struct floats *gains = POOL_NEW(pool, struct floats, (uint64_t)import->net->tensor_count, err);
    struct quantise_options plan = {.validation = {import->net, &import->meta, options->validation},
                                    .progress = options->progress};
    return gains && choose_weight_bits(import, options, &plan.weight_bits, err) &&
           (!options->labels_path ||
            labels_read(pool, options->labels_path, &import->meta.labels, err)) &&
           choose_frames(import, options, &plan.calibration, err) &&
           (options->validation.count == 0 || frames_count(&plan.validation, err)) &&
           quantise(import, &plan, gains, err) && assign_flows_and_groups(import, options, err) &&
           describe_layers(import, gains, err) && meta_check(&import->meta, import->net, err) &&
           warn_of_scaled_outputs(import, gains, err) && warn_of_assignment(import, err) &&
           net_write(pool, import->net, NET_LAYOUT_NEW, &import->files, err);
}

void import_free(struct import *import)
{
    if (import->lowered)
        graph_free(&import->lowered->graph);
    source_close(&import->source);
    pool_free(&import->pool);
    *import = (struct import){0};
}
