/* Between msgpack and jansson's JSON. A library of its own, tidld_proto_json. */
#pragma once

#include <jansson.h>

#include "proto/unpack.h"
#include "proto/writer.h"

enum json_bins {
    JSON_BINS_REFUSED, /* a bin must be UTF-8, and becomes a string */
    JSON_BINS_BASE64,
    JSON_BINS_SIZE, /* only the number of bytes */
};

/* A new reference. NaN and the infinities become null. Keys must be strings. */
json_t *json_from_msgpack(const msgpack_object *value, enum json_bins bins, struct error *err);

void json_to_msgpack(struct writer *writer, const char *key, const json_t *json);
