#include "daemon/http/routes/routes.h"

#include <string.h>

#include "base/text.h"

static bool read_name(struct http_request *request, struct error *err)
{
    (void)err;
    request_name_model(request, "name");
    return true;
}

static bool read_model(struct http_request *request, struct error *err)
{
    (void)err;
    request_name_model(request, "model");
    return true;
}

const struct route routes[] = {
    {"POST", "/v2/models/@/infer", "infer", infer_read, infer_start, infer_write},
    {"GET", "/v2/health/live", "ping"},
    {"GET", "/v2/health/ready", "ping"},
    {"GET", "/v2", "info", .write = metadata_write_server},
    {"GET", "/v2/models/stats", "stats", NULL, survey_start, metadata_write_stats},
    {"GET", "/v2/models/@", "model.get", read_name, .write = metadata_write_model},
    {"GET", "/v2/models/@/config", "model.get", read_name, .write = metadata_write_config},
    {"GET", "/v2/models/@/ready", "model.get", read_name, repository_start_ready},
    {"GET", "/v2/models/@/stats", "stats", read_model, survey_start, metadata_write_stats},
    {"POST", "/v2/repository/index", "model.list", repository_read_index, survey_start,
     repository_write_index},
    {"POST", "/v2/repository/models/*/load", "model.load", repository_read_load,
     repository_start_load, passthrough_write},
    {"POST", "/v2/repository/models/*/unload", "model.unload", read_name,
     .write = passthrough_write},
    {"POST", "/rpc/*", NULL, passthrough_read, .write = passthrough_write},
    {"GET", "/metrics", "stats", NULL, survey_start, metrics_write},
    {"GET", "/", "ping", .write = dashboard_write},
    {"GET", "/dashboard/*", "ping", .write = dashboard_write},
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

static bool keep_captures(struct http_request *request, const struct captures *captures,
                          struct error *err)
{
    struct pool *pool = &request->call.pool;
    if (captures->name.size == 0)
        return true;
    request->name = pool_copy(pool, captures->name.data, captures->name.size, err);
    if (!request->name || captures->version.size == 0)
        return request->name;
    const char *text = pool_copy(pool, captures->version.data, captures->version.size, err);
    int64_t version;
    if (!text || !text_to_int(text, 1, INT32_MAX, &version, err))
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

bool route_read(const struct route *route, struct http_request *request, struct error *err)
{
    return !route->read ||
           ((!request->compressed || request_inflate(request, err)) && route->read(request, err));
}

bool route_write(const struct route *route, struct http_request *request, struct error *err)
{
    return request_decode_result(request, err) && route->write(request, err) &&
           buffer_check(&request->reply, err);
}
