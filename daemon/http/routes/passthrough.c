/* /rpc/METHOD: any method, with its arguments and result as JSON, and bytes as base64. */
#include "daemon/http/json_body.h"
#include "daemon/http/routes/routes.h"
#include "proto/json/json.h"

enum { JSON_BYTES_PER_VALUE_BYTE = 4, COPIES_AS_BASE64 = 4 };

/* Puts the bytes in the tree, where the lifted value's number stood. */
static bool restore(struct json_body *body, const msgpack_object *map, const char *key,
                    struct error *err)
{
    msgpack_object *value = (msgpack_object *)map_find(map, key);
    struct bytes bytes;
    if (!value)
        return true;
    if (!json_body_base64(body, value, &bytes, err))
        return fail_within(err, "\"%s\"", key);
    *value = value_of_bytes(bytes);
    return true;
}

bool passthrough_read(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"net", "param", "input/data", NULL};
    struct json_body body;
    if (!json_body_read(request, request->body, bulky, &body, err))
        return false;
    request->whole_arguments = body.root;
    return restore(&body, body.root, "net", err) && restore(&body, body.root, "param", err) &&
           restore(&body, map_find(body.root, "input"), "data", err);
}

bool passthrough_write(struct http_request *request, struct error *err)
{
    uint64_t bytes = (uint64_t)request->result_document.bytes * JSON_BYTES_PER_VALUE_BYTE +
                     (uint64_t)request->call.result.out.size * COPIES_AS_BASE64;
    json_t *json = request_reserve(request, bytes, "the answer as JSON", err)
                       ? json_from_msgpack(request->result, JSON_BINS_BASE64, err)
                       : NULL;
    if (!json)
        return false;
    reply_json(request, json);
    return true;
}
