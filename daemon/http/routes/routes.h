/* Each URL is a method of the RPC socket, with a translation on either side. */
#pragma once

#include "daemon/http/request.h"

struct route {
    const char *verb;
    /* A '*' takes one segment as the request's name. A '@' does too, and then "/versions/N". */
    const char *path;
    const char *method; /* whose role and arguments apply; NULL for the one that the path names */

    /* Either may be NULL, and may run on any thread. */
    bool (*read)(struct http_request *request,
                 struct error *err); /* fills the method's arguments */
    bool (*write)(struct http_request *request,
                  struct error *err); /* makes the reply of its result */
};

/*
 * Fills in the request's name and version. HEAD counts as GET. If the path takes another verb, the
 * result is NULL and `other_verb` is set.
 */
const struct route *route_find(struct http_request *request, const char *verb, const char *path,
                               const char **other_verb, struct error *err);

/* How much route_read has to go through; SIZE_MAX if that is not known. */
size_t route_parsed_bytes(const struct route *route, const struct http_request *request);

/* Inflates the body if need be, and runs the route's `read`. */
bool route_read(const struct route *route, struct http_request *request, struct error *err);

/* Runs the route's `write`. */
bool route_write(const struct route *route, struct http_request *request, struct error *err);

/* The rows' steps, by file. */

bool dashboard_write(struct http_request *request, struct error *err);

size_t kserve_json_bytes(const struct http_request *request);
bool kserve_read(struct http_request *request, struct error *err);
bool kserve_write(struct http_request *request, struct error *err);

bool metadata_write_live(struct http_request *request, struct error *err);
bool metadata_write_ready(struct http_request *request, struct error *err);
bool metadata_write_model_ready(struct http_request *request, struct error *err);
bool metadata_write_server(struct http_request *request, struct error *err);
bool metadata_write_model(struct http_request *request, struct error *err);
bool metadata_write_config(struct http_request *request, struct error *err);
bool metadata_write_stats(struct http_request *request, struct error *err);

bool metrics_write(struct http_request *request, struct error *err);

bool passthrough_read(struct http_request *request, struct error *err);
bool passthrough_write(struct http_request *request, struct error *err);

bool repository_read_index(struct http_request *request, struct error *err);
bool repository_write_index(struct http_request *request, struct error *err);
bool repository_read_load(struct http_request *request, struct error *err);
