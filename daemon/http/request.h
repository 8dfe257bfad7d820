/*
 * One HTTP request on its way to a method, and the reply on its way back. Nothing here or in
 * routes/ uses a socket. The request belongs to one thread at a time.
 */
#pragma once

#include "base/json.h"
#include "daemon/service/call.h"

/* Bytes of the body, which may be decoded in place. */
struct body_span {
    uint8_t *data;
    size_t size;
};

static inline struct bytes span_bytes(struct body_span span)
{
    return (struct bytes){span.data, span.size};
}

struct request_option {
    const char *name, *value;
};

enum { REQUEST_MAX_OPTIONS = 16 };

struct http_request {
    struct call call; /* its pool and error serve the request too */

    /* From the path, the query and the headers. */
    const char *name; /* of a model or a method; may be NULL */
    char name_text[MODEL_NAME_MAX + 1];
    int version; /* 0 for the active one */
    struct request_option options[REQUEST_MAX_OPTIONS];
    int option_count;
    bool compressed;
    bool has_json_size;
    size_t json_size; /* Inference-Header-Content-Length */

    struct body_span body; /* in call.request */
    size_t reserved;       /* of the budget */

    /* The route's. The arguments may borrow from the trees. */
    void *state;
    json_t *tree, *config_tree;

    /* The reply. Without a content type it is JSON. */
    const char *content_type;
    struct buffer reply;
    struct bytes constant_reply; /* in place of `reply`, and shared by all who ask for it */
    size_t reply_json_size;      /* if binary tensors follow; else 0 */
};

/* Zeroed memory as `state`. */
#define REQUEST_STATE(request, type) \
    ((type *)((request)->state = POOL_NEW(&(request)->call.pool, type, 1, &(request)->call.error)))

/* Keeps a query option, which is borrowed. A later one replaces an earlier one of its name. */
bool request_add_option(struct http_request *request, const char *name, const char *value);

/* NULL if it is not given. */
const char *request_option(const struct http_request *request, const char *name);

/* Takes memory from the budget until request_clear. Any thread may call it. */
bool request_reserve(struct http_request *request, uint64_t bytes, const char *what,
                     struct error *err);

/* Frees what routes have added, but for the reply. Releasing the call frees the rest. */
void request_clear(struct http_request *request);

/* Replaces a gzip or deflate body with what it holds, within --max-request. */
bool request_inflate(struct http_request *request, struct error *err);

/* An encoder of JSON into the reply. */
static inline struct encoder reply_encoder(struct http_request *request)
{
    return (struct encoder){.json = &request->reply};
}

/* Appends a value to the reply and releases it.  */
void request_reply_json(struct http_request *request, json_t *value);

/* Appends {error, code, reason} as JSON. */
void request_append_error(struct buffer *json, const struct error *error, enum error_reason reason);

/* Replaces the reply with the call's error. */
void request_reply_error(struct http_request *request);
