#include "client/import/import.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "client/import/passes/assign.h"
#include "client/import/quantise/batch.h"
#include "client/import/quantise/closeness.h"
#include "client/import/quantise/copies.h"
#include "client/import/quantise/encode.h"
#include "client/import/quantise/quantise.h"
#include "client/package/label_file.h"
#include "engine/postprocess/model_outputs.h"
#include "engine/verify/verify.h"

static bool pass_on(struct import *import, const struct text_list *lines, struct error *err)
{
    for (int i = 0; i < lines->count; i++)
        if (!text_list_add(&import->pool, &import->warnings, lines->items[i], err))
            return false;
    return true;
}

static bool choose_inputs(struct import *import, const struct import_options *options,
                          struct error *err)
{
    const struct graph *graph = &import->source.graph;
    struct meta *meta = &import->meta;
    uint64_t count = (uint64_t)graph->input_count;
    if (!input_flags_check_names(&options->input, graph, err) ||
        !(import->inputs = POOL_NEW(&import->pool, struct input_choice, count, err)) ||
        !(meta->further_inputs = POOL_NEW(&import->pool, struct preprocess, count, err)))
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        if (!input_choose(&import->source, input_tensor(graph, i), &options->input,
                          &import->inputs[i], err))
            return false;
        *(i ? &meta->further_inputs[i - 1] : &meta->preprocess) = import->inputs[i].preprocess;
    }
    meta->further_input_count = graph->input_count - 1;
    meta->has_preprocess = meta->has_source = true;
    meta->source_input = import->inputs[0].seen;
    return true;
}

static bool check_channels(const struct source *source, struct error *err)
{
    int planes = source->graph.tensors[input_tensor(&source->graph, 0)].shape.c;
    int said = source->config ? source->config->channels : 0;
    return said == 0 || said == planes ||
           fail(err, ERR_INVALID_ARGUMENT,
                "%s: inNumChannels is %d, but the model's input has %d; correct it or remove it",
                source->config->path, said, planes);
}

static bool open_source(struct import *import, const struct import_options *options,
                        struct error *err)
{
    struct source_options source = options->source;
    struct input_choice guess = {.seen = NORMALISATION_NONE};
    if (!input_flags_apply(&options->input, "", (struct shape){1, 1, 1}, &guess, err))
        return false;
    source.mean = (float)guess.seen.mean[0];
    source.scale = (float)guess.seen.scale[0];
    if (!source_open(&import->source, &source, err) || !choose_inputs(import, options, err))
        return false;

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
    return check_channels(&import->source, err) && pass_on(import, &import->source.warnings, err);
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

static bool lower_source(struct import *import, const struct import_options *options,
                         struct error *err)
{
    if (import->lowered)
        graph_free(&import->lowered->graph);
    struct lowered *lowered = import->lowered = POOL_NEW(&import->pool, struct lowered, 1, err);
    if (!lowered)
        return false;
    for (int i = 0; i < import->source.graph.input_count; i++)
        lowered->inputs[i] = import->inputs[i].format;
    if (!lower(lowered, &import->source.graph, err))
        return false;
    import->net = &lowered->net;
    import->meta.tail = import->source.tail;
    memcpy(import->names, lowered->names, sizeof import->names);
    int bits;
    if (!choose_weight_bits(import, options, &bits, err))
        return false;
    bits = bits ? bits : 8;
    encode_width(import->net, bits);
    return (import->source.placeholder_weights ||
            encode_plainly(&import->pool, lowered, bits, err)) &&
           assign_flows_and_groups(import, options, err);
}

bool import_lower(struct import *import, const struct import_options *options, struct error *err)
{
    if (!open_source(import, options, err))
        return false;
    import->meta.source_file = file_name(import->source.path);
    import->meta.random_weights = import->source.random_weights;
    import->meta.random_seed = (int)options->source.seed;
    return lower_source(import, options, err) && pass_on(import, &import->lowered->notes, err) &&
           assign_warn_of_lists(import, err);
}

/*
 * An output before a global average and one after it cannot both keep their scale. Nor can one
 * whose values have faded away or exploded.
 */
static float output_gain(const struct import *import, int port)
{
    const float *gains = meta_tensor(&import->meta, import->net, import->net->outputs[port])->gains;
    return gains && !tail_exists(&import->meta.tail) && fabsf(gains[0] - 1) > 0.01f ? gains[0] : 1;
}

/* A tail undoes the gains, so only TI's plain files and made-up weights come to this. */
static bool warn_of_scaled_outputs(struct import *import, struct error *err)
{
    for (int i = 0; i < import->net->output_count; i++) {
        int tensor = import->net->outputs[i];
        float gain = output_gain(import, i);
        if (gain == 1)
            continue;
        bool slight = gain > 0.5f && gain < 2;
        if (!import_warn(import, err, "output %s is %.4g times the float model's, as %s",
                         meta_tensor_name(&import->meta, import->net, tensor), gain,
                         slight ? "TIDL's global average truncates its divisor; divide by that, "
                                  "or import the outputs apart"
                                : "no Q can hold values of its size; see that the model is "
                                  "trained, and check --mean and --scale"))
            return false;
    }
    return true;
}

static bool check_inputs(const struct import *import, const struct import_options *options,
                         struct error *err)
{
    const struct graph *graph = &import->source.graph;
    for (int i = 0; i < graph->input_count && !import->source.random_weights; i++)
        if (!input_check_stated(&import->inputs[i], graph->tensors[input_tensor(graph, i)].name,
                                err) ||
            (!options->forced && !input_check_plausible(&import->inputs[i], err)))
            return false;
    return true;
}

/* Puts named lists in the order of the inputs. */
static bool list_frames(struct import *import, const struct import_file_lists *lists,
                        struct frames *frames, struct error *err)
{
    const struct graph *graph = &import->source.graph;
    *frames = (struct frames){import->net, &import->meta, lists->count};
    if (lists->count == 0 || (lists->count == 1 && !lists->items[0].input)) {
        frames->lists[0].paths = lists->items[0].paths;
        return lists->count == 0 || frames_count(&import->pool, frames, err);
    }
    const char *names[NET_MAX_PORTS] = {0};
    for (int i = 0; i < graph->input_count; i++)
        names[i] = graph->tensors[input_tensor(graph, i)].name;
    if (!input_files_assign(lists, names, graph->input_count, frames->lists, err))
        return false;
    for (int i = 0; i < graph->input_count; i++)
        if (frames->lists[i].paths.count == 0)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "no files are named for input %s; give them as %s=FILE_OR_DIR", names[i],
                        names[i]);
    return frames_count(&import->pool, frames, err);
}

static bool choose_frames(struct import *import, const struct import_options *options,
                          struct frames *frames, struct error *err)
{
    if (options->pictures.count > 0)
        return list_frames(import, &options->pictures, frames, err);
    const struct import_config *config = import->source.config;
    const char *sample = config ? config->sample_path : NULL;
    *frames = (struct frames){import->net, &import->meta, sample && file_exists(sample)};
    if (frames->list_count) {
        frames->lists[0].all_raw = config->raw_sample;
        if (!text_list_add(&import->pool, &frames->lists[0].paths, sample, err))
            return false;
    } else if (!import->source.random_weights) {
        return fail(err, ERR_INVALID_ARGUMENT,
                    "there are no pictures to calibrate on%s%s%s; give 20 to 200 typical ones with "
                    "--calibrate FILE_OR_DIR...",
                    sample ? ", as sampleInData " : "", sample ? sample : "",
                    sample ? " does not exist" : "");
    }
    return frames_count(&import->pool, frames, err);
}

/* The user's word, then the source's, then what the float model's outputs look like. */
static bool choose_decoder(struct import *import, const struct import_options *options,
                           struct frame_outputs outputs, struct error *err)
{
    struct decode *decode = &import->meta.decode, described = import->source.description.decode;
    *decode = options->decode.decoder != DECODE_AUTO ? options->decode : described;
    decode->channels_last |= described.channels_last;
    if (decode->overlap == 0)
        decode->overlap = described.overlap;
    if (decode->decoder == DECODE_AUTO && !import->source.random_weights)
        *decode = prediction_recognise(outputs, &import->meta);
    struct frame_output shapes[NET_MAX_PORTS];
    if (import->source.random_weights)
        outputs = model_outputs_describe(import->net, &import->meta, shapes);
    return prediction_forms(&import->pool, outputs, &import->meta, err);
}

/* A model's own labels may name a minor output, such as a hand's side beside its key points. */
static bool check_labels(struct import *import, const char *path, struct error *err)
{
    if (verify_labels(&import->pool, import->net, &import->meta, err))
        return true;
    if (path)
        return fail_within(err, "%s", path);
    import->meta.labels = (struct labels){0};
    return verify_labels(&import->pool, import->net, &import->meta, err) &&
           import_warn(import, err,
                       "the labels in the model's file do not fit its result and are left out; "
                       "give others with --labels");
}

/* Runs one frame in float, so that a wrong decoder or list of labels is refused at once. */
static bool choose_meaning(struct import *import, const struct import_options *options,
                           const struct frames *frames, struct error *err)
{
    struct pool pool = {0};
    const struct graph *graph = &import->source.graph;
    struct float_runner *runner = float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err);
    uint8_t *frame = runner ? pool_alloc(&pool, net_frame_bytes(import->net), 1, err) : NULL;
    void *memory = frame ? pool_alloc(&pool, import->meta.tail.memory_size, 1, err) : NULL;
    bool ok = memory && frames_read((struct frame_choice){frames}, frame, err);
    import->meta.labels = import->source.description.labels;
    if (ok && options->labels_path)
        ok = labels_read(&import->pool, options->labels_path, &import->meta.labels, err);
    if (ok) {
        frames_feed_source(import->lowered, graph, runner, frame);
        float_runner_run(runner);
        struct frame_output items[NET_MAX_PORTS];
        ok = choose_decoder(
                 import, options,
                 closeness_float_outputs(import->net, &import->meta, graph, runner, memory, items),
                 err) &&
             check_labels(import, options->labels_path, err);
    }
    float_runner_destroy(runner);
    pool_free(&pool);
    return ok;
}

/* Backpropagation takes the most: all tensors in float, and their gradients in turn. */
static bool check_memory(const struct import *import, struct error *err)
{
    uint64_t largest = 0, elements = batch_frame_bytes(import->net);
    for (int i = 0; i < import->net->tensor_count; i++) {
        largest = MAX(largest, shape_count(import->net->tensors[i].shape));
        elements += shape_count(import->net->tensors[i].shape);
    }
    uint64_t bytes =
        sizeof(float) * (elements + 2 * largest) + 2 * (uint64_t)import->meta.tail.memory_size;
    return bytes <= IMPORT_MEMORY_LIMIT ||
           fail(
               err, ERR_TOO_LARGE,
               "one frame of this size takes about %s to calibrate on, and the limit is %s; give a "
               "smaller --size, or fewer layers with --outputs",
               text_of_size(bytes).text, text_of_size(IMPORT_MEMORY_LIMIT).text);
}

static bool leave_out_copies(struct import *import, struct quantise_options *plan,
                             struct error *err)
{
    size_t given = plan->calibration.count;
    return copies_leave_out(&import->pool, &plan->calibration, &plan->validation, err) &&
           (plan->calibration.count == given ||
            import_warn(import, err,
                        "copies are left out, so %zu of the %zu calibration pictures count",
                        plan->calibration.count, given));
}

static bool plan_calibration(struct import *import, const struct import_options *options,
                             struct quantise_options *plan, struct error *err)
{
    bool is_trained = !import->source.random_weights;
    *plan = (struct quantise_options){.may_ask_for_tail = is_trained && !options->plain_files,
                                      .forced = options->forced,
                                      .progress = options->progress};
    /* A config's lists and --groups may count layers. */
    plan->may_add_layers = is_trained && !import->source.config && !options->groups;
    return choose_weight_bits(import, options, &plan->weight_bits, err) &&
           choose_frames(import, options, &plan->calibration, err) &&
           list_frames(import, &options->validation, &plan->validation, err) &&
           leave_out_copies(import, plan, err);
}

/* Outputs that turn out to need the tail's help make a new network, which is calibrated anew. */
static bool calibrate(struct import *import, const struct import_options *options,
                      struct quantise_options plan, struct error *err)
{
    enum output_need need;
    int warnings = import->warnings.count;
    if (!choose_meaning(import, options, &plan.calibration, err) ||
        !quantise(import, &plan, &need, err))
        return false;
    for (int i = 0; plan.may_ask_for_tail && need == NEED_NOTHING && i < import->net->output_count;
         i++)
        need = output_gain(import, i) != 1 ? NEED_TAIL : NEED_NOTHING;
    if (need == NEED_NOTHING)
        return true;
    import->warnings.count = warnings;
    if (!(need == NEED_TAIL ? source_require_tail(&import->source, err)
                            : source_split_mean_score(&import->source, err)) ||
        !lower_source(import, options, err))
        return false;
    plan.calibration.net = plan.validation.net = import->net;
    plan.may_ask_for_tail = false;
    return calibrate(import, options, plan, err);
}

bool import_quantise(struct import *import, const struct import_options *options, struct error *err)
{
    if (import->source.placeholder_weights)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s has no weights; name their file, or use --random-weights",
                    import->source.path);
    if (options->plain_files && tail_exists(&import->meta.tail))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the model's last operators run in float, which TI's two files cannot say; "
                    "write a package with -o, or end the network before them with --outputs");
    struct quantise_options plan;
    return check_inputs(import, options, err) && check_memory(import, err) &&
           plan_calibration(import, options, &plan, err) && calibrate(import, options, plan, err) &&
           assign_flows_and_groups(import, options, err) &&
           meta_check(&import->meta, import->net, err) && warn_of_scaled_outputs(import, err) &&
           assign_warn_of_limits(import, err) &&
           net_write(&import->pool, import->net, NET_LAYOUT_NEW, &import->files, err);
}

void import_free(struct import *import)
{
    if (import->lowered)
        graph_free(&import->lowered->graph);
    source_close(&import->source);
    pool_free(&import->parameters);
    pool_free(&import->pool);
    *import = (struct import){0};
}
