#include "client/import/source.h"

#include <string.h>

#include "base/file.h"
#include "client/import/float/random_weights.h"
#include "client/import/frontend/frontend.h"
#include "client/import/graph/fuse.h"
#include "client/import/tail/mean_score.h"
#include "client/import/tail/split.h"

enum { SIGMOID_LIMIT = 16, SNIFF_BYTES = 16384 };

static const struct frontend *const frontends[] = {&tflite_frontend, &onnx_frontend,
                                                   &caffe_frontend, NULL};

static struct bytes start_of(struct bytes content)
{
    return (struct bytes){content.data, MIN(content.size, SNIFF_BYTES)};
}

/* The content decides, since files get renamed. The name gives a damaged file a fitting error. */
static const struct frontend *find_frontend(const char *path, struct bytes content)
{
    for (size_t i = 0; frontends[i]; i++)
        if (frontends[i]->recognise(start_of(content)))
            return frontends[i];
    for (size_t i = 0; frontends[i]; i++)
        if (file_has_extension(path, frontends[i]->extension))
            return frontends[i];
    return NULL;
}

/* The front end whose weights have such a name. */
static const struct frontend *find_owner_of_weights(const char *path)
{
    for (size_t i = 0; frontends[i]; i++) {
        const char *extension = frontends[i]->weights_extension;
        if (extension && file_has_extension(path, extension))
            return frontends[i];
    }
    return NULL;
}

static bool refuse_format(const char *path, struct bytes content, struct error *err)
{
    static const struct {
        const char *extension, *advice;
    } others[] = {
        {".pb", "convert it with tf2onnx"},
        {".h5", "convert it with tf2onnx"},
        {".pt", "export it with torch.onnx.export"},
        {".pth", "export it with torch.onnx.export"},
    };
    const char *advice = content.size ? "give one of those" : "it is empty";
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (file_has_extension(path, others[i].extension))
            advice = others[i].advice;
    return fail(
        err, ERR_UNSUPPORTED,
        "%s is not a Caffe prototxt, an ONNX or TFLite model, or a config of TI's import tool; %s",
        path, advice);
}

static bool invent_weights(struct source *source, const struct source_options *options,
                           struct error *err)
{
    if (source->random_weights || source->placeholder_weights)
        random_weights_fill(&source->graph, options->seed);
    if (!source->random_weights || graph_count_unsupported(&source->graph))
        return true;
    if (random_weights_balance(&source->graph, options->seed, options->mean,
                               options->scale != 0 ? options->scale : 1, err))
        return true;
    struct error cause = *err;
    return cause.code == ERR_TOO_LARGE &&
           fail(err, cause.code, "one frame of this size %s; give a smaller --size", cause.message);
}

/* Whether a step's values go nowhere but into sigmoids. `known` says so of the later steps. */
static bool only_feeds_sigmoids(const struct tail *tail, int step, const bool *known)
{
    bool all = true;
    for (int i = 0; i < tail->output_count; i++)
        all &= tail->outputs[i].step != step;
    for (int i = step + 1; i < tail->step_count; i++) {
        enum tail_op op = tail->steps[i].operation.op;
        bool moves = op == TAIL_RESHAPE || op == TAIL_VIEW || op == TAIL_CONCAT;
        for (int j = 0; j < tail->steps[i].operand_count; j++)
            all &= tail->steps[i].operands[j] != step || op == TAIL_SIGMOID || (moves && known[i]);
    }
    return all;
}

/* Logits can run to a thousand, where 8 bits would leave a sigmoid nothing but 0 and 1. */
static bool split_tail(struct source *source, bool always, struct error *err)
{
    struct graph *graph = &source->graph;
    const struct tail *tail = &source->tail;
    if (!tail_split(graph, always, &source->tail, err))
        return false;
    bool saturates[TAIL_MAX_STEPS], needs_all[NET_MAX_PORTS] = {0};
    for (int i = tail->step_count - 1; i >= 0; i--) {
        saturates[i] = only_feeds_sigmoids(tail, i, saturates);
        if (tail->steps[i].operation.op == TAIL_INPUT)
            needs_all[(int)tail->steps[i].operation.arguments[0]] |= !saturates[i];
    }
    for (int i = 0; tail_exists(tail) && i < graph->output_count; i++)
        if (!needs_all[i] && graph_next_reader(graph, graph->outputs[i], -1) < 0)
            graph->tensors[graph->outputs[i]].limit = SIGMOID_LIMIT;
    return true;
}

static bool build_graph(struct source *source, const struct source_options *options,
                        const struct frontend *frontend, struct frontend_input input,
                        struct error *err)
{
    struct builder b = {&source->graph,
                        {.limit = source->graph.pool.limit},
                        .warnings = &source->warnings,
                        .description = &source->description,
                        .err = err,
                        .width = options->width,
                        .height = options->height,
                        .is_cut = options->outputs.count > 0,
                        .layer = "",
                        .type = "",
                        .output = ""};
    if ((options->width || options->height) && (options->width < 1 || options->height < 1))
        return fail(err, ERR_INVALID_ARGUMENT, "the size %dx%d is not positive",
                    (int)options->width, (int)options->height);
    source->format = frontend->format;
    source->random_weights = options->weights == WEIGHTS_RANDOM;
    source->placeholder_weights =
        options->weights == WEIGHTS_OPTIONAL && frontend->weights_extension && !input.weights.data;
    input.may_lack_weights = options->weights != WEIGHTS_REQUIRED;
    bool ok = frontend->read(&b, &input) &&
              (builder_close(&b, options->outputs) || fail_within(err, "%s", input.path));
    pool_free(&b.scratch);
    struct graph *graph = &source->graph;
    return ok && graph_fuse_tables(graph, false, err) && tail_accept_nodes(graph, err) &&
           invent_weights(source, options, err) &&
           (graph_count_unsupported(graph) || split_tail(source, false, err));
}

bool source_require_tail(struct source *source, struct error *err)
{
    return tail_exists(&source->tail) ||
           (graph_check_supported(&source->graph, err) && split_tail(source, true, err));
}

bool source_split_mean_score(struct source *source, struct error *err)
{
    return source_require_tail(source, err) && mean_score_split(&source->graph, &source->tail, err);
}

bool source_follow_layers(struct source *source, const struct meta *meta, struct error *err)
{
    for (const struct meta_layer *layer = meta->layers; layer < meta->layers + meta->layer_count;
         layer++)
        if (layer->output_count && layer->outputs->source &&
            mean_score_would_add(&source->graph, layer->outputs->source))
            return source_split_mean_score(source, err);
    return true;
}

static bool start_source(struct source *source, const struct source_options *options,
                         struct error *err)
{
    *source = (struct source){.graph.pool.limit = options->memory_limit ? options->memory_limit
                                                                        : IMPORT_MEMORY_LIMIT};
    return (source->path = pool_printf(&source->graph.pool, err, "%s", options->path)) != NULL;
}

bool source_parse(struct source *source, const struct source_options *options, struct bytes network,
                  struct bytes weights, struct error *err)
{
    if (!start_source(source, options, err))
        return false;
    const struct frontend *frontend = find_frontend(options->path, network);
    if (!frontend)
        return refuse_format(options->path, network, err);
    struct frontend_input input = {
        options->path, options->weights_path ? options->weights_path : "the weights", network};
    if (options->weights != WEIGHTS_RANDOM)
        input.weights = weights;
    return build_graph(source, options, frontend, input, err);
}

/* Sets `*sibling` to the file of the same name with another extension, or NULL if there is none. */
static bool find_sibling(struct pool *pool, const char *path, const char *extension,
                         const char **sibling, struct error *err)
{
    const char *dot = strrchr(file_name(path), '.');
    int length = (int)(dot ? (size_t)(dot - path) : strlen(path));
    if (!(*sibling = pool_printf(pool, err, "%.*s%s", length, path, extension)))
        return false;
    if (!file_exists(*sibling))
        *sibling = NULL;
    return true;
}

/* The weights may be given first, or alone. */
static bool put_network_first(struct source *source, struct source_options *options,
                              struct error *err)
{
    const struct frontend *owner = find_owner_of_weights(options->path);
    if (!owner || !file_exists(options->path))
        return true;
    const char *network = options->weights_path;
    options->weights_path = options->path;
    if (!network &&
        !find_sibling(&source->graph.pool, options->path, owner->extension, &network, err))
        return false;
    if (!network)
        return fail(err, ERR_INVALID_ARGUMENT, "%s holds weights; give the network's %s before it",
                    options->path, owner->extension);
    options->path = network;
    return true;
}

/* Fills in what the options leave open from a config, and points them at its network. */
static bool follow_config(struct source *source, struct source_options *options,
                          struct bytes content, struct error *err)
{
    struct pool *pool = &source->graph.pool;
    struct import_config *config = POOL_NEW(pool, struct import_config, 1, err);
    if (!config ||
        !import_config_parse(pool, source->path, content, config, &source->warnings, err))
        return false;
    source->config = config;
    if (!options->width && config->width && config->height) {
        options->width = config->width;
        options->height = config->height;
    }
    if (config->random_weights && !options->weights_path)
        options->weights = WEIGHTS_RANDOM;
    bool needs_weights = !options->weights_path && options->weights == WEIGHTS_REQUIRED;
    if (!import_config_find_files(pool, config, needs_weights, err))
        return false;
    options->path = config->network_path;
    if (!options->weights_path)
        options->weights_path = config->weights_path;
    return true;
}

static bool read_weights(struct source *source, const struct source_options *options,
                         const struct frontend *frontend, struct pool *files,
                         struct frontend_input *input, struct error *err)
{
    struct pool *pool = &source->graph.pool;
    const char *path = options->weights_path;
    if (path && !frontend->weights_extension && !source->config)
        return fail(err, ERR_INVALID_ARGUMENT, "%s holds its own weights; leave out %s",
                    options->path, path);
    if (!frontend->weights_extension || options->weights == WEIGHTS_RANDOM)
        return true;
    if (!path && !find_sibling(pool, options->path, frontend->weights_extension, &path, err))
        return false;
    if (!path)
        return true;
    input->weights_path = source->weights_path = pool_printf(pool, err, "%s", path);
    return source->weights_path && file_read(files, path, &input->weights, err);
}

static bool open_files(struct source *source, struct source_options options, struct pool *files,
                       struct error *err)
{
    struct frontend_input input = {.may_read_files = true};
    if (!put_network_first(source, &options, err) ||
        !file_read(files, options.path, &input.network, err))
        return false;
    if (import_config_recognise(start_of(input.network)) &&
        !(follow_config(source, &options, input.network, err) &&
          file_read(files, options.path, &input.network, err)))
        return false;
    const struct frontend *frontend = find_frontend(options.path, input.network);
    if (!frontend)
        return refuse_format(options.path, input.network, err);
    input.path = source->path = pool_printf(&source->graph.pool, err, "%s", options.path);
    return source->path && read_weights(source, &options, frontend, files, &input, err) &&
           build_graph(source, &options, frontend, input, err);
}

bool source_open(struct source *source, const struct source_options *options, struct error *err)
{
    if (!start_source(source, options, err))
        return false;
    struct pool files = {.limit = source->graph.pool.limit};
    bool ok = open_files(source, *options, &files, err);
    pool_free(&files);
    return ok;
}

void source_close(struct source *source)
{
    graph_free(&source->graph);
    *source = (struct source){0};
}
