/*
 * JSON bodies. A tree of a million numbers would take fifty times their text, so the bulky values
 * (tensors, base64 files) are lifted out before the rest is parsed, and decoded where they lie.
 */
#pragma once

#include "daemon/http/request.h"

struct json_body {
    struct wire_value root;   /* a map, in which a lifted value stands as a number */
    struct blob_source blobs; /* which reads such a value as base64, once */
    struct body_span lifted[NET_MAX_PORTS];
    size_t lifted_count;
};

/*
 * An empty text is an empty map. `bulky` ends in NULL, and gives the keys that lead to each value
 * to lift, as "net" or "inputs/data"; arrays are passed through, and a last '*' matches any ending.
 * The body lives in the call's pool, and its tree in the request.
 */
struct json_body *json_body_read(struct http_request *request, struct body_span text,
                                 const char *const *bulky, struct error *err);

/* JSON text within a body, such as Triton's `config`. The caller owns the reference. */
json_t *json_body_embedded(struct http_request *request, struct bytes text, struct error *err);

/* Decodes in place a lifted array, flat or nested, of whole numbers that fit an 8-bit type. */
bool json_body_elements(struct json_body *body, const json_t *number, enum dtype dtype,
                        struct bytes *bytes, struct error *err);

/* Whether the text starts as a JSON object does. */
bool json_body_is_object(struct body_span text);

/* The same from its first byte alone, which cannot always tell. */
bool json_body_may_be_object(struct body_span text);
