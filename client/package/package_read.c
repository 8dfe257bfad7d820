#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "client/package/package.h"
#include "client/package/ti_config.h"
#include "engine/verify/verify.h"

enum { MAX_CONFIG_BYTES = 1 << 16 };

struct opening {
    struct pool *pool;
    enum package_need need;
    struct package *package;
};

/* Takes the result of pool_printf. */
static bool warn(const struct opening *opening, const char *text, struct error *err)
{
    return text && text_list_add(opening->pool, &opening->package->warnings, text, err);
}

static bool read_pair(const struct opening *opening, const char *net_path, const char *param_path,
                      struct error *err)
{
    struct package *package = opening->package;
    struct pool *pool = opening->pool;
    if (!file_read(pool, net_path, &package->files.net, err) ||
        (param_path && !file_read(pool, param_path, &package->files.param, err)))
        return false;
    package->paths.count = 0;
    if (!text_list_add(pool, &package->paths, net_path, err) ||
        (param_path && !text_list_add(pool, &package->paths, param_path, err)))
        return false;
    package->net = param_path ? net_read(pool, package->files, err)
                              : net_read_graph(pool, package->files.net, err);
    if (!package->net)
        return fail_within(err, "%s", net_path);
    if (!param_path && opening->need != PACKAGE_TO_INSPECT)
        return fail(err, ERR_NOT_FOUND, "%s has no weights beside it; name its param.bin after it",
                    net_path);
    return true;
}

static bool reads_only_first_plane(const struct net *net, const struct layer *layer)
{
    if (layer->type != LAYER_CONVOLUTION || layer->channel_groups != 1)
        return false;
    size_t taps = (size_t)layer->window.kw * (size_t)layer->window.kh;
    size_t planes = (size_t)layer_input(net, layer, 0)->shape.c;
    for (size_t i = 0; i < layer->weights.count; i++)
        if (i / taps % planes != 0 && params_weight(&layer->weights, i) != 0)
            return false;
    return true;
}

/* TI's cores need two planes, so its grey networks have a second that their frames leave out. */
static bool has_idle_second_plane(const struct net *net)
{
    if (!net->has_params || net->input_count != 1 || net->tensors[net->inputs[0]].shape.c != 2)
        return false;
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        for (int i = 0; i < layer->input_count; i++)
            if (layer->inputs[i] == net->inputs[0] && !reads_only_first_plane(net, layer))
                return false;
    return true;
}

static bool read_meta(const struct opening *opening, const char *path, struct error *err)
{
    struct package *package = opening->package;
    struct bytes text;
    if (!file_read(opening->pool, path, &text, err) ||
        !text_list_add(opening->pool, &package->paths, path, err))
        return false;
    return (meta_parse(opening->pool, text, &package->meta, err) &&
            meta_check(&package->meta, package->net, err)) ||
           fail_within(err, "%s", path);
}

/* A package's net.bin is that package's, however it was named. */
static bool read_meta_beside(const struct opening *opening, const char *net_path, struct error *err)
{
    if (strcmp(file_name(net_path), PACKAGE_NET_FILE) != 0)
        return true;
    const char *path = pool_printf(opening->pool, err, "%.*s" PACKAGE_META_FILE,
                                   (int)(file_name(net_path) - net_path), net_path);
    return path && (!file_exists(path) || read_meta(opening, path, err));
}

static bool open_folder(const struct opening *opening, const char *folder, struct error *err)
{
    const char *net = pool_printf(opening->pool, err, "%s/" PACKAGE_NET_FILE, folder);
    const char *param = pool_printf(opening->pool, err, "%s/" PACKAGE_PARAM_FILE, folder);
    if (!net || !param)
        return false;
    if (!file_exists(net))
        return fail(err, ERR_NOT_FOUND,
                    "%s is not a package, as it has no " PACKAGE_NET_FILE
                    "; for files with other names, give the net.bin and then the param.bin",
                    folder);
    bool graph_only = opening->need == PACKAGE_TO_INSPECT && !file_exists(param);
    return read_pair(opening, net, graph_only ? NULL : param, err) &&
           read_meta_beside(opening, net, err);
}

/* net.bin goes with param.bin, tidl_net_x.bin with tidl_param_x.bin and NET.BIN with PRM.BIN. */
static bool find_param(struct pool *pool, const char *net_path, const char **found,
                       struct error *err)
{
    static const char *const words[][2] = {
        {"net", "param"}, {"net", "params"}, {"NET", "PRM"}, {"NET", "PARAM"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (const char *at = file_name(net_path); (at = strstr(at, words[i][0])); at++) {
            *found = pool_printf(pool, err, "%.*s%s%s", (int)(at - net_path), net_path, words[i][1],
                                 at + strlen(words[i][0]));
            if (!*found || file_exists(*found))
                return *found != NULL;
        }
    }
    *found = NULL;
    return true;
}

static bool open_net_file(const struct opening *opening, const char *path, struct error *err)
{
    const char *param;
    if (!find_param(opening->pool, path, &param, err))
        return false;
    if (read_pair(opening, path, param, err))
        return true;
    if (!param || opening->need != PACKAGE_TO_INSPECT || err->code != ERR_INVALID_MODEL)
        return false;
    const char *why = pool_printf(opening->pool, err, "left out %s: %s", param, err->message);
    opening->package->files.param = (struct bytes){0};
    return warn(opening, why, err) && read_pair(opening, path, NULL, err);
}

/* Type 0 is also what a config says when nobody chose, as in TI's for CIFAR, JSegNet and MNIST. */
static bool choose_preprocess(const struct opening *opening, int type, struct error *err)
{
    struct package *package = opening->package;
    const struct tensor *input = &package->net->tensors[package->net->inputs[0]];
    if (!type && package->meta.has_preprocess)
        return true;
    package->meta.has_preprocess = true;
    package->meta.preprocess = type ? preprocess_ti(type) : preprocess_default(input);
    if (package->meta.preprocess.ti_type == type)
        return true;
    struct buffer steps = {0};
    preprocess_describe(&package->meta.preprocess, input->shape, &steps);
    const char *text = pool_printf(
        opening->pool, err,
        "preProcType 0 does not suit this " SHAPE_FORMAT " %s input, so pictures get: %s",
        SHAPE_ARGS(input->shape), dtype_name(input->dtype), buffer_text(&steps));
    bool ok = buffer_check(&steps, err) && warn(opening, text, err);
    buffer_free(&steps);
    return ok;
}

static bool check_size(const struct opening *opening, const struct ti_config *config,
                       struct error *err)
{
    const struct net *net = opening->package->net;
    struct shape real = net->tensors[net->inputs[0]].shape;
    struct shape said = {config->channels ? config->channels : real.c,
                         config->height ? config->height : real.h,
                         config->width ? config->width : real.w};
    return shape_equal(said, real) ||
           warn(opening,
                pool_printf(opening->pool, err,
                            "the config gives frames of " SHAPE_FORMAT
                            " and the network takes " SHAPE_FORMAT "; the network's size holds",
                            SHAPE_ARGS(said), SHAPE_ARGS(real)),
                err);
}

static bool regroup(struct package *package, const int *groups, struct error *err)
{
    struct net *net = package->net;
    for (int i = 0; i < NET_MAX_LAYERS; i++) {
        if (groups[i] && i >= net->layer_count)
            return fail(err, ERR_INVALID_MODEL,
                        "layerIndex2LayerGroupId names layer %d and the last is %d", i,
                        net->layer_count - 1);
        if (groups[i] && net->layers[i].type != LAYER_DATA && net->layers[i].group != groups[i]) {
            net->layers[i].group = groups[i];
            package->regrouped = true;
        }
    }
    return true;
}

static bool open_config(const struct opening *opening, const char *path, struct error *err)
{
    struct pool *pool = opening->pool;
    struct package *package = opening->package;
    struct bytes content;
    struct ti_config config;
    if (!file_read(pool, path, &content, err) || !ti_config_parse(pool, content, &config, err))
        return false;
    package->warnings = config.warnings;
    const char *net = ti_config_find_file(pool, path, config.net_file, err);
    if (!net)
        return fail_within(err, "netBinFile");
    const char *param = ti_config_find_file(pool, path, config.param_file, err);
    if (!param && (opening->need != PACKAGE_TO_INSPECT || err->code != ERR_NOT_FOUND))
        return fail_within(err, "paramsBinFile");
    if (config.input_file) {
        package->sample_input = ti_config_find_file(pool, path, config.input_file, err);
        if (!package->sample_input && err->code != ERR_NOT_FOUND)
            return false;
    }
    return read_pair(opening, net, param, err) && read_meta_beside(opening, net, err) &&
           regroup(package, config.groups, err) && check_size(opening, &config, err) &&
           choose_preprocess(opening, config.preprocess_type, err);
}

static int64_t regular_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

/* An import config names its files with outputNetFile and the like. */
static bool is_inference_config(const char *path)
{
    int64_t size = regular_size(path);
    if (size < 0 || size > MAX_CONFIG_BYTES)
        return false;
    struct pool scratch = {0};
    struct error ignored;
    struct bytes content;
    bool is = file_read(&scratch, path, &content, &ignored);
    const char *text = (const char *)content.data;
    /* A text file in another encoding is taken too, so that reading it tells the user what to do.
     */
    is = is && (strcasestr(text, "netBinFile") || strcasestr(text, "paramsBinFile") ||
                (file_has_extension(path, ".txt") && !text_is_utf8(content)));
    pool_free(&scratch);
    return is;
}

static bool is_meta_file(const char *path)
{
    return strcmp(file_name(path), PACKAGE_META_FILE) == 0;
}

static bool open_any(const struct opening *opening, const char *path, const char *param_path,
                     struct error *err)
{
    bool folder = file_is_folder(path), config = is_inference_config(path);
    if (param_path && (folder || config))
        return fail(err, ERR_INVALID_ARGUMENT, "%s brings its own weights; leave out %s", path,
                    param_path);
    if (param_path)
        return read_pair(opening, path, param_path, err) && read_meta_beside(opening, path, err);
    if (config)
        return open_config(opening, path, err) || fail_within(err, "%s", path);
    if (folder || is_meta_file(path)) {
        const char *parent = folder ? path : file_parent(opening->pool, path, err);
        return parent && open_folder(opening, parent, err);
    }
    static const char *const sources[] = {".prototxt", ".caffemodel", ".onnx", ".tflite"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (file_has_extension(path, sources[i]) && file_exists(path))
            return fail(err, ERR_INVALID_MODEL,
                        "%s is a float model; make a package of it with tidlctl import", path);
    return open_net_file(opening, path, err) && read_meta_beside(opening, path, err);
}

bool package_open(struct pool *pool, const char *path, const char *param_path,
                  enum package_need need, struct package *package, struct error *err)
{
    *package = (struct package){0};
    if (!open_any(&(struct opening){pool, need, package}, path, param_path, err))
        return false;
    if (!package->meta.has_source && has_idle_second_plane(package->net))
        package->meta.raw_planes = 1;
    return (need == PACKAGE_TO_SERVE
                ? verify_pair(package->files, package->net, &package->meta, err)
                : verify_model(pool, package->files, package->net, &package->meta, err)) ||
           fail_within(err, "%s", path);
}

bool package_recognises(const char *path)
{
    if (file_is_folder(path)) {
        struct buffer net = {0};
        buffer_printf(&net, "%s/" PACKAGE_NET_FILE, path);
        bool has_net = file_exists(buffer_text(&net));
        buffer_free(&net);
        return has_net;
    }
    int64_t size = regular_size(path);
    return size == NET_FILE_SIZE_NEW || size == NET_FILE_SIZE_OLD ||
           (size >= 0 && (is_meta_file(path) || file_has_extension(path, ".bin"))) ||
           is_inference_config(path);
}
