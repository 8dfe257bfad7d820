/*
 * JSON bodies. A tree of a million numbers would take fifty times their text, so the bulky values
 * (tensors, base64 files) are lifted out before the rest is parsed, and decoded where they lie.
 */
#pragma once

#include "daemon/http/request.h"

struct json_body {
    const msgpack_object *root; /* a map, in which a lifted value stands as a number */
    struct span lifted[NET_MAX_PORTS];
    size_t lifted_count;
};

/*
 * An empty text is an empty map. `bulky` ends in NULL, and gives the keys that lead to each value
 * to lift, as "net" or "inputs/data"; arrays are passed through, and a last '*' matches any ending.
 * The tree goes into the call's document.
 */
bool json_body_read(struct http_request *request, struct span text, const char *const *bulky,
                    struct json_body *body, struct error *err);

/* JSON text within a body, such as a model.json, as a value that lives in the call's pool. */
bool json_body_embedded(struct http_request *request, struct bytes text, struct document *document,
                        struct error *err);

/* Each decodes a lifted value in place, and so may be called once for it. */

/* A base64 string, alone or as the one item of an array. */
bool json_body_base64(struct json_body *body, const msgpack_object *value, struct bytes *bytes,
                      struct error *err);

/* An array, flat or nested, of whole numbers that fit an 8-bit type. */
bool json_body_elements(struct json_body *body, const msgpack_object *value, enum dtype dtype,
                        struct bytes *bytes, struct error *err);

/* Whether the text starts as a JSON object does. */
bool json_body_is_object(struct span text);

/* The same from its first byte alone, which cannot always tell. */
bool json_body_may_be_object(struct span text);
