#include "client/cli/input/model_ref.h"

#include <string.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/cli/infer/served_model.h"
#include "client/cli/input/pictures.h"
#include "client/import/quantise/frames.h"
#include "client/pictures/picture_file.h"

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
    ref->input = package->net->tensors[package->net->inputs[0]];
    ref->frame_bytes = net_frame_bytes(package->net);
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
    ref->input = served_model_tensor(model->inputs[0]);
    for (size_t i = 0; i < model->input_count; i++)
        ref->frame_bytes += model->inputs[i]->count;
    return range_mode_named(model->range, &ref->range, err) &&
           (!model->meta || meta_parse(cli->pool, bytes_of_text(model->meta), &ref->meta, err));
}

/* A package that was cut short of the source's unsupported layers says where. */
static bool cut_like(struct pool *pool, struct graph *graph, const struct meta *meta,
                     struct error *err)
{
    struct text_list names = {0};
    for (int i = 0; i < meta->layer_count; i++)
        for (int o = 0; o < meta->layers[i].output_count; o++) {
            const char *name = meta->layers[i].outputs[o].source;
            int tensor = name ? graph_find_tensor(graph, name) : -1;
            if (tensor >= 0 && !text_list_add(pool, &names, name, err))
                return false;
        }
    /* Only the last tensors need naming: one that a named tensor depends on stays anyway. */
    bool *needed = POOL_NEW(pool, bool, graph->tensor_count, err);
    struct text_list ends = {0};
    for (int i = names.count - 1; needed && i >= 0; i--) {
        int tensor = graph_find_tensor(graph, names.items[i]);
        if (needed[tensor])
            continue;
        if (!text_list_add(pool, &ends, names.items[i], err))
            return false;
        needed[tensor] = true;
        for (int n = graph->node_count - 1; n >= 0; n--)
            for (int o = 0; o < graph->nodes[n].output_count; o++)
                for (int in = 0; in < graph->nodes[n].input_count; in++)
                    needed[graph->nodes[n].inputs[in]] |= needed[graph->nodes[n].outputs[o]];
    }
    return needed && (!ends.count || graph_cut(graph, ends.items, ends.count, err));
}

static bool choose_source_input(struct cli *cli, const struct model_ref_flags *flags,
                                const struct model_ref *imported, struct model_ref *ref,
                                struct error *err)
{
    struct meta *meta = &ref->meta;
    const struct graph *graph = &ref->source.graph;
    int tensor = input_tensor(graph, 0);
    struct input_choice choice;
    if (!input_choose(&ref->source, tensor, &(struct input_flags){0}, &choice, err))
        return false;
    meta->labels = imported ? imported->meta.labels : ref->source.description.labels;
    meta->decode = imported ? imported->meta.decode : ref->source.description.decode;
    meta->tail = ref->source.tail;
    if (!imported) {
        ref->input.dtype = choice.format.dtype;
    } else {
        choice.preprocess = meta_preprocess(&imported->meta, &imported->input);
        /* Without a word on its source, a network is taken to start from its input's real value. */
        choice.seen =
            imported->meta.has_source ? imported->meta.source_input : choice.preprocess.to_element;
        for (int p = 0;
             !imported->meta.has_source && imported->input.q > 256 && p < PREPROCESS_PLANES; p++)
            choice.seen.scale[p] *= q_scale(imported->input.q);
        choice.preprocess.ti_type = -1;
        choice.preprocess.to_element = NORMALISATION_NONE;
        choice.is_stated = true;
    }
    if (!input_flags_check_names(&flags->input, graph, err) ||
        !input_flags_apply(&flags->input, graph->tensors[tensor].name, ref->input.shape, &choice,
                           err))
        return fail_usage_as_is(cli);
    meta->has_preprocess = meta->has_source = true;
    meta->preprocess = choice.preprocess;
    meta->source_input = choice.seen;
    ref->is_stated = choice.is_stated;
    return true;
}

static bool open_source(struct cli *cli, const struct model_ref_flags *flags,
                        const struct model_ref *imported, struct model_ref *ref, struct error *err)
{
    struct source_options options = {ref->operand, flags->weights, .outputs = flags->outputs};
    if (imported) {
        options.width = imported->input.shape.w;
        options.height = imported->input.shape.h;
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
    if (imported && graph_count_unsupported(graph) &&
        !cut_like(cli->pool, graph, &imported->meta, err))
        return false;
    if (!graph_check_supported(graph, err))
        return source_fail_with_all_layers(cli, graph, "the source cannot be run", err);
    ref->input =
        (struct tensor){.dtype = DTYPE_U8, .shape = graph->tensors[graph->inputs[0]].shape};
    for (int i = 0; i < graph->input_count; i++)
        ref->frame_bytes += shape_count(graph->tensors[graph->inputs[i]].shape);
    return choose_source_input(cli, flags, imported, ref, err);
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

/* A .y file may leave out planes that the network ignores. */
static size_t stored_frame_bytes(const struct model_ref *ref)
{
    size_t planes = shape_area(ref->input.shape) * (size_t)ref->meta.raw_planes;
    return planes ? MIN(planes, ref->frame_bytes) : ref->frame_bytes;
}

static size_t frames_in(const struct model_ref *ref, const char *path)
{
    struct stat status;
    bool raw = file_has_extension(path, ".y") && ref->frame_bytes && stat(path, &status) == 0;
    return raw ? MAX((size_t)((uint64_t)status.st_size / stored_frame_bytes(ref)), 1) : 1;
}

bool model_ref_list_frames(struct pool *pool, const struct model_ref *ref,
                           struct text_list operands, struct frame_files *files, struct error *err)
{
    struct text_list paths = {0};
    if (!pictures_expand(pool, operands, &paths, err))
        return false;
    size_t *counts = POOL_NEW(pool, size_t, (uint64_t)paths.count, err);
    uint64_t total = 0;
    for (int i = 0; counts && i < paths.count; i++)
        total += counts[i] = frames_in(ref, paths.items[i]);
    *files = (struct frame_files){counts ? POOL_NEW(pool, struct frame_file, total, err) : NULL};
    for (int i = 0; files->items && i < paths.count; i++)
        for (size_t index = 0; index < counts[i]; index++)
            files->items[files->count++] = (struct frame_file){paths.items[i], index};
    return files->items;
}

static bool refuse_size(const struct model_ref *ref, uint64_t size, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "it has %llu bytes, and %s takes raw frames of %zu",
                (unsigned long long)size, ref->operand, stored_frame_bytes(ref));
}

static bool fill_from_picture(struct pool *pool, const struct model_ref *ref, struct bytes content,
                              struct preprocess_target *target, struct error *err)
{
    struct picture picture;
    bool is_picture = picture_file_identify(pool, content, &picture, err);
    if (!is_picture && content.size == ref->frame_bytes)
        return memcpy(target->elements, content.data, content.size);
    if (ref->frame_bytes != shape_count(ref->input.shape))
        return refuse_size(ref, content.size, err);
    struct preprocess preprocess = meta_preprocess(&ref->meta, &ref->input);
    return is_picture &&
           preprocess_picture(pool, &preprocess, &picture, (struct picture_limits){0}, target, err);
}

uint8_t *model_ref_read_frame(struct pool *pool, const struct model_ref *ref,
                              struct frame_file file, struct picture_region *region,
                              struct error *err)
{
    struct shape shape = ref->input.shape;
    struct preprocess_target target = {shape,
                                       ref->input.dtype,
                                       pool_alloc(pool, ref->frame_bytes, 1, err),
                                       {shape.w, shape.h, 0, 0, shape.w, shape.h}};
    struct stat status;
    struct bytes content;
    size_t stored = stored_frame_bytes(ref);
    bool ok = target.elements;
    if (ok && file_has_extension(file.path, ".y") && stat(file.path, &status) == 0) {
        uint64_t size = (uint64_t)status.st_size;
        ok = ((size > 0 && size % stored == 0) || refuse_size(ref, size, err) ||
              fail_within(err, "%s", file.path)) &&
             frames_read_raw(file.path, file.index, target.elements, stored, err);
    } else if (ok) {
        ok = file_read(pool, file.path, &content, err) &&
             (fill_from_picture(pool, ref, content, &target, err) ||
              fail_within(err, "%s", file.path));
    }
    if (region)
        *region = target.region;
    return ok ? target.elements : NULL;
}

float *model_ref_float_input(struct pool *pool, const struct model_ref *source,
                             const struct model_ref *owner, const uint8_t *frame, struct error *err)
{
    const struct graph *graph = &source->source.graph;
    const struct normalisation *normalisation = &source->meta.source_input;
    struct preprocess made = meta_preprocess(&owner->meta, &owner->input);
    if (source->frame_bytes > owner->frame_bytes) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "%s takes " SHAPE_FORMAT " and %s takes " SHAPE_FORMAT
                  "; compare the same network",
                  source->operand, SHAPE_ARGS(source->input.shape), owner->operand,
                  SHAPE_ARGS(owner->input.shape));
        return NULL;
    }
    float *input = POOL_NEW(pool, float, source->frame_bytes, err), *out = input;
    for (int i = 0; input && i < graph->input_count; i++) {
        struct shape shape = graph->tensors[graph->inputs[i]].shape;
        bool reversed = shape.c == PREPROCESS_PLANES && made.order != source->meta.preprocess.order;
        for (int c = 0; c < shape.c; c++) {
            int from = reversed ? shape.c - 1 - c : c, p = input_plane(c);
            const uint8_t *plane = frame + (size_t)from * shape_area(shape);
            for (size_t at = 0; at < shape_area(shape); at++) {
                double pixel =
                    preprocess_pixel(&made, reversed ? from : p, owner->input.dtype, plane[at]);
                *out++ = (float)((pixel - normalisation->mean[p]) * normalisation->scale[p]);
            }
        }
        frame += shape_count(shape);
    }
    return input;
}
