#include "client/cli/models/model_ref.h"

#include <string.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/cli/infer/served_model.h"
#include "engine/postprocess/model_outputs.h"

const char *const model_ref_ranges[] = {[RANGE_STORED] = "stored", [RANGE_FRAME] = "frame", NULL};

enum model_ref_kind model_ref_kind_of(const char *operand)
{
    static const char *const files[] = {".onnx",       ".tflite", ".prototxt",
                                        ".caffemodel", ".bin",    ".txt"};
    if (package_recognises(operand))
        return MODEL_REF_PACKAGE;
    if (file_is_folder(operand))
        return MODEL_REF_DUMPS;
    bool is_path = file_exists(operand) || strchr(operand, '/');
    for (size_t i = 0; i < COUNT_OF(files); i++)
        is_path |= file_has_extension(operand, files[i]);
    return is_path ? MODEL_REF_SOURCE : MODEL_REF_SERVED;
}

const char *model_ref_kind_name(enum model_ref_kind kind)
{
    static const char *const names[] = {"source", "package", "served", "dumps"};
    return names[kind];
}

/* What the float model sees of an input, from the gains that model.json gives that tensor. */
static struct normalisation seen_by_gains(const struct model_input *input,
                                          const struct meta_tensor *described)
{
    struct normalisation seen = input->preprocess.to_element;
    for (size_t p = 0; p < PREPROCESS_PLANES; p++) {
        size_t c = MIN(p, described->channels - 1);
        double step = seen.scale[p] * q_scale(input->tensor.q);
        seen.mean[p] += described->offsets ? described->offsets[c] / step : 0;
        seen.scale[p] = step / (described->gains ? described->gains[c] : 1);
    }
    return seen;
}

/* Of a package or a served model, whose meta is known. */
static void add_input(struct model_ref *ref, const char *name, struct tensor tensor)
{
    const struct meta *meta = &ref->meta;
    int index = ref->input_count++;
    struct model_input *input = &ref->inputs[index];
    const struct meta_layer *layer = tensor.producer >= 0 && tensor.producer < meta->layer_count
                                         ? &meta->layers[tensor.producer]
                                         : NULL;
    *input = (struct model_input){name, tensor, .is_stated = true};
    input->preprocess = index == 0                           ? meta_preprocess(meta, &tensor)
                        : index <= meta->further_input_count ? meta->further_inputs[index - 1]
                                                             : preprocess_default(&tensor);
    ref->frame_bytes += shape_count(tensor.shape);
    if (meta->has_source && index == 0) {
        input->seen = meta->source_input;
    } else if (meta->has_source && layer && layer->output_count) {
        input->seen = seen_by_gains(input, layer->outputs);
    } else { /* Without a word on its source, a network starts from its input's real value. */
        input->seen = input->preprocess.to_element;
        for (int p = 0; tensor.q > 256 && p < PREPROCESS_PLANES; p++)
            input->seen.scale[p] *= q_scale(tensor.q);
    }
}

static bool open_package(struct cli *cli, const struct model_ref_flags *flags,
                         struct model_ref *ref, struct error *err)
{
    struct package *package = &ref->package;
    if (!package_open(cli->pool, ref->operand, NULL, PACKAGE_TO_RUN, package, err))
        return false;
    for (int i = 0; i < package->warnings.count; i++)
        log_warning("%s", package->warnings.items[i]);
    ref->meta = package->meta;
    if (flags->range == MODEL_REF_UNSET && !meta_is_calibrated(&ref->meta))
        ref->range = RANGE_FRAME;
    const struct net *net = package->net;
    for (int i = 0; i < net->input_count; i++)
        add_input(ref, meta_tensor_name(&ref->meta, net, net->inputs[i]),
                  net->tensors[net->inputs[i]]);
    return true;
}

/* NAME, or NAME@VERSION. */
static bool open_served(struct cli *cli, struct model_ref *ref, struct error *err)
{
    char *version = pool_copy(cli->pool, ref->operand, strlen(ref->operand), err);
    const char *name = strsep(&version, "@");
    int64_t number = 0;
    if (version && !text_to_int(version + (*version == 'v'), 1, INT32_MAX, &number, err))
        return fail_usage_within(cli, err, "the version of %s", ref->operand);
    if (!name || !(ref->client = connect_all(cli, err)))
        return false;
    struct tidld_error error;
    const struct tidld_model *model = ref->served =
        tidld_get_model(ref->client, name, (int)number, &error);
    if (!model) {
        errors_import(&error, err);
        return fail_within(err, "%s is no file or folder, so it was taken for a served model",
                           ref->operand);
    }
    if (!model->input_count)
        return fail(err, ERR_INTERNAL, "the daemon lists no input for %s", name);
    if (model->meta && !meta_parse(cli->pool, bytes_of_text(model->meta), &ref->meta, err))
        return false;
    for (size_t i = 0; i < MIN(model->input_count, NET_MAX_PORTS); i++)
        add_input(ref, model->inputs[i]->name, served_model_tensor(model->inputs[i]));
    return range_mode_named(model->range, &ref->range, err);
}

static bool list_outputs(struct pool *pool, const struct model_ref *ref, struct text_list *names,
                         struct error *err)
{
    struct frame_output items[NET_MAX_PORTS];
    size_t count = ref->served
                       ? ref->served->output_count
                       : (size_t)model_outputs_describe(ref->package.net, &ref->meta, items).count;
    for (size_t i = 0; i < count; i++) {
        const char *name = ref->served ? ref->served->outputs[i]->name : items[i].name;
        if (name && !text_list_add(pool, names, name, err))
            return false;
    }
    return true;
}

static bool ends_at(const struct source *source, struct text_list names)
{
    const struct graph *graph = &source->graph;
    bool has_tail = tail_exists(&source->tail);
    bool same = names.count == (has_tail ? source->tail.output_count : graph->output_count);
    for (int i = 0; same && i < names.count; i++)
        same = strcmp(names.items[i], has_tail ? source->tail.outputs[i].name
                                               : graph->tensors[graph->outputs[i]].name) == 0;
    return same;
}

/* Opens the source again to end where the package does. One with other names stays whole. */
static bool cut_like(struct pool *pool, const struct model_ref *imported,
                     struct source_options options, struct source *source, struct error *err)
{
    if (options.outputs.count || !imported->meta.has_source)
        return true;
    if (!list_outputs(pool, imported, &options.outputs, err))
        return false;
    if (ends_at(source, options.outputs))
        return true;
    struct source cut;
    bool opened = source_open(&cut, &options, &(struct error){0});
    source_close(opened ? source : &cut);
    if (opened)
        *source = cut;
    return true;
}

static bool add_source_input(struct cli *cli, const struct model_ref_flags *flags,
                             const struct model_ref *imported, struct model_ref *ref,
                             struct error *err)
{
    int index = ref->input_count++, tensor = input_tensor(&ref->source.graph, index);
    const struct graph_tensor *own = &ref->source.graph.tensors[tensor];
    struct input_choice choice;
    if (!input_choose(&ref->source, tensor, &(struct input_flags){0}, &choice, err))
        return false;
    if (imported && index < imported->input_count) {
        choice = (struct input_choice){
            imported->inputs[index].preprocess, imported->inputs[index].seen, true, {DTYPE_U8}};
        choice.preprocess.ti_type = -1;
        choice.preprocess.to_element = NORMALISATION_NONE;
    }
    if (!input_flags_apply(&flags->input, own->name, own->shape, &choice, err))
        return fail_usage_as_is(cli);
    ref->inputs[index] = (struct model_input){own->name,
                                              {.dtype = choice.format.dtype, .shape = own->shape},
                                              choice.preprocess,
                                              choice.seen,
                                              choice.is_stated};
    ref->frame_bytes += shape_count(own->shape);
    return true;
}

static bool open_source(struct cli *cli, const struct model_ref_flags *flags,
                        const struct model_ref *imported, struct model_ref *ref, struct error *err)
{
    struct source_options options = {ref->operand, flags->weights, .outputs = flags->outputs};
    /* --size is for all inputs, so a package whose inputs differ was imported without it. */
    struct shape size = imported ? imported->inputs->tensor.shape : (struct shape){0};
    bool one_size = imported && shape_area(size) > 1;
    for (int i = 1; one_size && i < imported->input_count; i++)
        one_size = imported->inputs[i].tensor.shape.w == size.w &&
                   imported->inputs[i].tensor.shape.h == size.h;
    if (one_size) {
        options.width = size.w;
        options.height = size.h;
    }
    if (imported && imported->meta.random_weights && !flags->weights) {
        options.weights = WEIGHTS_RANDOM;
        options.seed = (uint64_t)imported->meta.random_seed;
        options.mean = (float)imported->meta.source_input.mean[0];
        options.scale = (float)imported->meta.source_input.scale[0];
    }
    struct graph *graph = &ref->source.graph;
    if ((flags->size && !source_read_size(cli, flags->size, &options, err)) ||
        !source_open(&ref->source, &options, err))
        return false;
    if (imported && !cut_like(cli->pool, imported, options, &ref->source, err))
        return false;
    if (!graph_check_supported(graph, err))
        return source_fail_with_all_layers(cli, graph, "the source cannot be run", err);
    if (imported && !source_follow_layers(&ref->source, &imported->meta, err))
        return false;
    if (!input_flags_check_names(&flags->input, graph, err))
        return fail_usage_as_is(cli);
    ref->meta.labels = imported ? imported->meta.labels : ref->source.description.labels;
    ref->meta.decode = imported ? imported->meta.decode : ref->source.description.decode;
    ref->meta.tail = ref->source.tail;
    while (ref->input_count < graph->input_count)
        if (!add_source_input(cli, flags, imported, ref, err))
            return false;
    return true;
}

bool model_ref_open(struct cli *cli, const char *operand, const struct model_ref_flags *flags,
                    const struct model_ref *imported, struct model_ref *ref, struct error *err)
{
    *ref = (struct model_ref){model_ref_kind_of(operand), operand,
                              flags->range == RANGE_FRAME ? RANGE_FRAME : RANGE_STORED};
    if (ref->kind == MODEL_REF_PACKAGE)
        return open_package(cli, flags, ref, err);
    if (ref->kind == MODEL_REF_SERVED)
        return open_served(cli, ref, err);
    if (ref->kind == MODEL_REF_DUMPS)
        return trace_read_folder(cli->pool, operand, &ref->dumps, err);
    return open_source(cli, flags, imported, ref, err);
}

void model_ref_close(struct model_ref *ref)
{
    tidld_free(ref->served);
    tidld_close(ref->client);
    source_close(&ref->source);
}

const struct tidld_result *model_ref_infer(const struct model_ref *ref, struct tidld *client,
                                           const uint8_t *frame, bool trace, struct error *err)
{
    struct tidld_error error;
    struct tidld_frame request = {ref->served->name,
                                  .data = frame,
                                  .size = ref->frame_bytes,
                                  .format = "raw",
                                  .version = ref->served->version,
                                  .trace = trace,
                                  .no_labels = true};
    const struct tidld_result *result = tidld_infer(client, &request, &error);
    if (!result)
        errors_import(&error, err);
    return result;
}
