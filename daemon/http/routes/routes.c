#include "daemon/http/routes/routes.h"

#include <string.h>

#include "base/text.h"
#include "daemon/methods/models.h"
#include "daemon/methods/stats.h"

static bool read_name(struct http_request *request, struct error *err)
{
    (void)err;
    *(struct model_arguments *)request->call.arguments =
        (struct model_arguments){request->name, {request->version}};
    return true;
}

static bool read_name_if_ready(struct http_request *request, struct error *err)
{
    bool ok = read_name(request, err);
    ((struct model_arguments *)request->call.arguments)->only_if_prepared = true;
    return ok;
}

static bool read_overview(struct http_request *request, struct error *err)
{
    (void)err;
    *(struct stats_arguments *)request->call.arguments =
        (struct stats_arguments){request->name, {request->version}, .overview = true};
    return true;
}

static const struct route routes[] = {
    {"POST", "/v2/models/@/infer", "infer", kserve_read, kserve_write},
    {"GET", "/v2/health/live", "ping", NULL, metadata_write_live},
    {"GET", "/v2/health/ready", "ping", NULL, metadata_write_ready},
    {"GET", "/v2", "info", NULL, metadata_write_server},
    {"GET", "/v2/models/stats", "stats", read_overview, metadata_write_stats},
    {"GET", "/v2/models/@", "model.get", read_name, metadata_write_model},
    {"GET", "/v2/models/@/config", "model.get", read_name, metadata_write_config},
    {"GET", "/v2/models/@/ready", "model.get", read_name_if_ready, metadata_write_model_ready},
    {"GET", "/v2/models/@/stats", "stats", read_overview, metadata_write_stats},
    {"POST", "/v2/repository/index", "model.list", repository_read_index, repository_write_index},
    {"POST", "/v2/repository/models/*/load", "model.load", repository_read_load, passthrough_write},
    {"POST", "/v2/repository/models/*/unload", "model.unload", read_name, passthrough_write},
    {"POST", "/rpc/*", NULL, passthrough_read, passthrough_write},
    {"GET", "/metrics", "stats", read_overview, metrics_write},
    {"GET", "/", "ping", NULL, dashboard_write},
    {"GET", "/dashboard/*", "ping", NULL, dashboard_write},
    {0},
};

struct captures {
    struct bytes name, version;
};

static bool take_segment(const char **path, struct bytes *segment)
{
    *segment = (struct bytes){(const uint8_t *)*path, strcspn(*path, "/")};
    *path += segment->size;
    return segment->size > 0;
}

static bool matches(const char *pattern, const char *path, struct captures *captures)
{
    static const char versions[] = "/versions/";
    *captures = (struct captures){0};
    for (; *pattern; pattern++) {
        bool is_name = *pattern == '*' || *pattern == '@';
        if (is_name ? !take_segment(&path, &captures->name) : *path++ != *pattern)
            return false;
        if (*pattern == '@' && strncmp(path, versions, strlen(versions)) == 0) {
            path += strlen(versions);
            if (!take_segment(&path, &captures->version))
                return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

static bool copy_segment(char text[MODEL_NAME_MAX + 1], struct bytes segment, struct error *err)
{
    if (segment.size > MODEL_NAME_MAX)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a part of the path has %zu bytes, and no name has more than %d", segment.size,
                    MODEL_NAME_MAX);
    memcpy(text, segment.data, segment.size);
    text[segment.size] = '\0';
    return true;
}

/* It allocates nothing, as the token has not been looked at yet. */
static bool keep_captures(struct http_request *request, const struct captures *captures,
                          struct error *err)
{
    if (captures->name.size == 0)
        return true;
    if (!copy_segment(request->name_text, captures->name, err))
        return false;
    request->name = request->name_text;
    if (captures->version.size == 0)
        return true;
    char text[MODEL_NAME_MAX + 1];
    int64_t version;
    if (!copy_segment(text, captures->version, err) ||
        !text_to_int(text, 1, INT32_MAX, &version, err))
        return fail_within(err, "the version");
    request->version = (int)version;
    return true;
}

const struct route *route_find(struct http_request *request, const char *verb, const char *path,
                               const char **other_verb, struct error *err)
{
    *other_verb = NULL;
    for (const struct route *route = routes; route->path; route++) {
        struct captures captures;
        if (!matches(route->path, path, &captures))
            continue;
        if (strcmp(route->verb, strcmp(verb, "HEAD") == 0 ? "GET" : verb) == 0)
            return keep_captures(request, &captures, err) ? route : NULL;
        *other_verb = route->verb;
        error_set(err, ERR_UNSUPPORTED, "%.200s takes %s, not %.20s", path, route->verb, verb);
        return NULL;
    }
    error_set(err, ERR_NOT_FOUND,
              "there is nothing at %.200s; the dashboard is at /, and pictures go to "
              "/v2/models/NAME/infer",
              path);
    return NULL;
}

size_t route_parsed_bytes(const struct route *route, const struct http_request *request)
{
    if (!route->read)
        return 0;
    if (request->compressed)
        return SIZE_MAX;
    return route->read == kserve_read ? kserve_json_bytes(request) : request->body.size;
}

bool route_read(const struct route *route, struct http_request *request, struct error *err)
{
    return !route->read || ((!request->compressed || request_inflate(request, err)) &&
                            call_arguments(&request->call) && route->read(request, err));
}

bool route_write(const struct route *route, struct http_request *request, struct error *err)
{
    return route->write(request, err) && buffer_check(&request->reply, err);
}
