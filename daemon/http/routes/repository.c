/* KServe's model repository. A version is ready while it is prepared. */
#include <string.h>
#include <strings.h>

#include "daemon/http/json_body.h"
#include "daemon/http/routes/routes.h"
#include "daemon/http/routes/survey.h"
#include "daemon/methods/arguments.h"
#include "daemon/methods/methods.h"
#include "engine/meta/meta.h"

#define FILE_PREFIX "file:"

enum { INDEX_BYTES_PER_VERSION = 1024 };

void repository_start_ready(struct call *call)
{
    const struct version *version = named_version(call, "name");
    if (version && !version->instance)
        error_set(&call->error, ERR_UNAVAILABLE,
                  "version %d of \"%s\" is not prepared; activate it, or send it a frame",
                  version->number, version->name);
    call_finish(call, version && version->instance);
}

bool repository_read_index(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {NULL};
    struct json_body body;
    bool *only_ready = REQUEST_STATE(request, bool);
    return only_ready && json_body_read(request, request->body, bulky, &body, err) &&
           (!map_find(body.root, "ready") || read_bool(body.root, "ready", only_ready, err));
}

bool repository_write_index(struct http_request *request, struct error *err)
{
    const struct survey *survey = request->call.state;
    const bool *only_ready = request->state;
    if (!request_reserve(request, (uint64_t)survey->version_count * INDEX_BYTES_PER_VERSION,
                         "the index", err))
        return false;
    json_t *index = json_array();
    for (int i = 0; i < survey->version_count; i++) {
        const struct surveyed_version *version = &survey->versions[i];
        const char *reason = version->instance ? version->active ? "" : "standby"
                             : version->active ? "it cannot run here"
                                               : "unloaded";
        if (version->instance || !*only_ready)
            json_append(&index,
                        json_pack("{ss so ss ss}", "name", version->name, "version",
                                  json_sprintf("%d", version->number), "state",
                                  version->instance ? "READY" : "UNAVAILABLE", "reason", reason));
    }
    reply_json(request, index);
    return true;
}

enum { FILE_NET, FILE_PARAM, FILE_META, FILE_COUNT };

struct upload {
    struct bytes files[FILE_COUNT];
    int file_count; /* of any name */
};

/* Of a key such as "file:1/net.bin", whose folder means nothing here; FILE_COUNT for others. */
static int file_of(const char *key)
{
    static const char *const names[] = {PACKAGE_NET_FILE, PACKAGE_PARAM_FILE, PACKAGE_META_FILE};
    const char *name = key + strlen(key);
    while (!strchr(":/\\", name[-1]))
        name--;
    int file = 0;
    while (file < FILE_COUNT && strcasecmp(name, names[file]) != 0)
        file++;
    return file;
}

static bool read_files(struct pool *pool, struct json_body *body, const msgpack_object *parameters,
                       struct upload *upload, struct error *err)
{
    for (uint32_t i = 0; i < parameters->via.map.size; i++) {
        const msgpack_object_kv *entry = &parameters->via.map.ptr[i];
        const char *key = read_text(pool, &entry->key, NULL, err);
        if (!key)
            return false;
        if (strncmp(key, FILE_PREFIX, strlen(FILE_PREFIX)) != 0)
            continue;
        upload->file_count++;
        int file = file_of(key);
        if (file == FILE_COUNT)
            continue;
        if (upload->files[file].data)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "\"%.100s\" is the second file of its name; load one version at a time",
                        key);
        if (!json_body_base64(body, &entry->val, &upload->files[file], err))
            return fail_within(err, "\"%.100s\"", key);
    }
    return true;
}

/* An option of model.load may be a parameter of the request, or a key of its `config`. */
static void pass_options(struct http_request *request, const msgpack_object *parameters,
                         const msgpack_object *config)
{
    static const char *const keys[] = {"range", "groups", "activate"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const msgpack_object *value = map_find(parameters, keys[i]);
        value = value ? value : map_find(config, keys[i]);
        if (value)
            fields_put(&request->arguments, keys[i], *value);
    }
}

static bool pass_package(struct http_request *request, const msgpack_object *parameters,
                         const struct upload *upload, struct error *err)
{
    const struct bytes *files = upload->files;
    if (!files[FILE_NET].data || !files[FILE_PARAM].data)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the files must include \"" FILE_PREFIX "1/" PACKAGE_NET_FILE
                    "\" and \"" FILE_PREFIX "1/" PACKAGE_PARAM_FILE
                    "\"; tidlctl import makes them from a Caffe or ONNX model");
    fields_put(&request->arguments, "net", value_of_bytes(files[FILE_NET]));
    fields_put(&request->arguments, "param", value_of_bytes(files[FILE_PARAM]));

    struct document *meta = &request->meta_document;
    if (files[FILE_META].data) {
        if (!json_body_embedded(request, files[FILE_META], meta, err))
            return fail_within(err, PACKAGE_META_FILE);
        fields_put(&request->arguments, "meta", meta->root);
    }
    struct document *config = &request->config_document;
    struct bytes text = {0};
    if ((map_find(parameters, "config") && !read_bytes(parameters, "config", &text, err)) ||
        (text.size > 0 && !json_body_embedded(request, text, config, err)))
        return fail_within(err, "\"config\"");
    pass_options(request, parameters, &config->root);
    return true;
}

bool repository_read_load(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"parameters/" FILE_PREFIX "*", NULL};
    struct json_body body;
    request_name_model(request, "name");
    if (!json_body_read(request, request->body, bulky, &body, err))
        return false;
    if (!map_find(body.root, "parameters"))
        return true;
    const msgpack_object *parameters = read_map(body.root, "parameters", err);
    struct upload upload = {0};
    return parameters && read_files(&request->call.pool, &body, parameters, &upload, err) &&
           (upload.file_count == 0 || pass_package(request, parameters, &upload, err));
}

/* Without files, a load brings back the version that was last active, or else the newest. */
void repository_start_load(struct call *call)
{
    if (map_find(call->arguments, "net")) {
        method_model_load(call);
        return;
    }
    const struct model *model = named_model(call, "name");
    if (!model) {
        call_finish(call, false);
        return;
    }
    int number = version_number(model->active ? model->active : model->previous);
    struct http_request *request = request_of(call);
    fields_put(&request->arguments, "version",
               value_of_int((uint64_t)(number ? number : model_newest_number(model))));
    method_model_activate(call);
}
