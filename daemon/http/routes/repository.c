/* KServe's model repository. A version is ready while it is prepared. */
#include <string.h>
#include <strings.h>

#include "daemon/http/json_body.h"
#include "daemon/http/routes/routes.h"
#include "daemon/methods/models.h"

#define FILE_PREFIX "file:"

enum { INDEX_BYTES_PER_VERSION = 1024 };

bool repository_read_index(struct http_request *request, struct error *err)
{
    static const struct field fields[] = {{"ready", 0, field_as_bool}, FIELDS_IGNORE_OTHERS};
    const struct json_body *body =
        json_body_read(request, request->body, (const char *[]){NULL}, err);
    return body && REQUEST_STATE(request, bool) &&
           fields_read(fields, NULL, body->root, &request->call.pool, request->state, err);
}

static json_t *index_entry(const struct model_summary *model, const struct version_summary *version)
{
    bool active = version->number == model->active;
    const char *reason = version->is_prepared ? active                             ? ""
                                                : version->number == model->shadow ? "shadow"
                                                                                   : "standby"
                         : active             ? "it cannot run here"
                                              : "unloaded";
    return json_pack("{ss so ss ss}", "name", model->name, "version",
                     json_sprintf("%d", version->number), "state",
                     version->is_prepared ? "READY" : "UNAVAILABLE", "reason", reason);
}

bool repository_write_index(struct http_request *request, struct error *err)
{
    const struct model_list_result *result = request->call.result;
    const bool *only_ready = request->state;
    json_t *index = json_array();
    for (const struct model_summary *model = result->models; model < result->models + result->count;
         model++) {
        if (!request_reserve(request, (uint64_t)model->version_count * INDEX_BYTES_PER_VERSION,
                             "the index", err)) {
            json_decref(index);
            return false;
        }
        for (int i = 0; i < model->version_count; i++)
            if (model->versions[i].is_prepared || !*only_ready)
                json_append(&index, index_entry(model, &model->versions[i]));
    }
    request_reply_json(request, index);
    return true;
}

enum { FILE_NET, FILE_PARAM, FILE_META, FILE_COUNT };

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

static bool read_files(struct json_body *body, struct wire_value parameters,
                       struct model_arguments *arguments, struct error *err)
{
    struct bytes files[FILE_COUNT] = {0};
    bool any = false;
    for (struct members at = {parameters}; value_next_member(&at);) {
        const char *key = at.key.shallow.via.str.ptr;
        if (strncmp(key, FILE_PREFIX, strlen(FILE_PREFIX)) != 0)
            continue;
        any = true;
        int file = file_of(key);
        if (file == FILE_COUNT)
            continue;
        if (files[file].data)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "\"%.100s\" is the second file of its name; load one version at a time",
                        key);
        if (!body->blobs.read(&body->blobs, at.value.json, &files[file], err))
            return fail_within(err, "\"%.100s\"", key);
    }
    arguments->upload.files = (struct net_files){files[FILE_NET], files[FILE_PARAM]};
    if (files[FILE_META].data)
        arguments->meta.shallow =
            (msgpack_object){MSGPACK_OBJECT_BIN, .via.bin = {(uint32_t)files[FILE_META].size,
                                                             (const char *)files[FILE_META].data}};
    return !any || (files[FILE_NET].data && files[FILE_PARAM].data) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "the files must include \"" FILE_PREFIX "1/" PACKAGE_NET_FILE
                "\" and \"" FILE_PREFIX "1/" PACKAGE_PARAM_FILE
                "\"; tidlctl import makes them from a Caffe, ONNX or TFLite model");
}

/* Without files, the config is all that the caller asks for, so none of it may be passed over. */
static bool check_config_applies(struct wire_value config, struct error *err)
{
    for (struct members at = {config}; value_next_member(&at);) {
        const char *key = at.key.shallow.via.str.ptr;
        bool known = strcmp(key, "name") == 0 || strcmp(key, "platform") == 0 ||
                     (strcmp(key, "max_batch_size") == 0 && json_integer_value(at.value.json) == 0);
        for (const struct field *field = load_arguments_options; field->name; field++)
            known |= strcmp(key, field->name) == 0;
        if (!known)
            return fail(err, ERR_UNSUPPORTED,
                        "\"%.60s\" cannot be changed here; a config may set range, groups, "
                        "activate, shadow and force",
                        key);
    }
    return true;
}

static bool read_config(struct http_request *request, const json_t *text, struct error *err)
{
    struct model_arguments *arguments = request->call.arguments;
    if (!text || json_is_null(text) || (json_is_string(text) && json_string_length(text) == 0))
        return true;
    if (!json_is_string(text))
        return fail(err, ERR_INVALID_ARGUMENT, "it must be a string that holds JSON");
    request->config_tree = json_body_embedded(
        request, (struct bytes){(const uint8_t *)json_string_value(text), json_string_length(text)},
        err);
    struct wire_value config = value_of_json(request->config_tree, NULL);
    return request->config_tree && value_check_depth(request->config_tree, err) &&
           unpack_map(&config.shallow, NULL, err) &&
           (arguments->upload.files.net.data || check_config_applies(config, err)) &&
           fields_read(load_arguments_options, NULL, config, &request->call.pool, arguments, err);
}

/* An option of model.load may be a key of the `config`, or a parameter, which wins. */
bool repository_read_load(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"parameters/" FILE_PREFIX "*", NULL};
    struct model_arguments *arguments = request->call.arguments;
    arguments->name = request->name;
    struct json_body *body = json_body_read(request, request->body, bulky, err);
    if (!body)
        return false;
    struct wire_value parameters =
        value_of_json(json_object_get(request->tree, "parameters"), NULL);
    if (!value_is(parameters, MSGPACK_OBJECT_NIL) && !value_is(parameters, MSGPACK_OBJECT_MAP))
        return fail(err, ERR_INVALID_ARGUMENT, "\"parameters\" must be a map, not %s",
                    unpack_type_name(&parameters.shallow));
    return read_files(body, parameters, arguments, err) &&
           (read_config(request, json_object_get(parameters.json, "config"), err) ||
            fail_within(err, "\"config\"")) &&
           fields_read(load_arguments_options, NULL, parameters, &request->call.pool, arguments,
                       err);
}
