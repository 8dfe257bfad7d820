/* One value of a request, whether it came as msgpack or as JSON. It borrows from the request. */
#pragma once

#include <jansson.h>

#include "proto/unpack.h"

/* JSON's bytes are kept outside its tree, where a number stands for them. */
struct blob_source {
    bool (*read)(struct blob_source *source, const json_t *number, struct bytes *bytes,
                 struct error *err);
};

/* A zeroed value is nil. */
struct wire_value {
    msgpack_object shallow; /* the type, and a scalar's value or a container's size */
    const json_t *json;     /* NULL for msgpack */
    struct blob_source *blobs;
};

static inline struct wire_value value_of_msgpack(const msgpack_object *object)
{
    return object ? (struct wire_value){*object} : (struct wire_value){0};
}

/* `json` and `blobs` may be NULL. */
struct wire_value value_of_json(const json_t *json, struct blob_source *blobs);

static inline bool value_is(struct wire_value value, msgpack_object_type type)
{
    return value.shallow.type == type;
}

struct wire_value value_item(struct wire_value array, uint32_t index);

/* for (struct members at = {map}; value_next_member(&at);) */
struct members {
    struct wire_value map, key, value;
    uint32_t index;
    void *iterator;
};

bool value_next_member(struct members *at);

/* A new reference to it as JSON. */
json_t *value_to_tree(struct wire_value value, struct error *err);

/* Refuses JSON text that may hold more values than --max-values, before a tree is made of it. */
bool value_count_json(struct bytes text, int max_values, uint64_t *values, struct error *err);

static inline bool json_byte_precedes_value(uint8_t byte)
{
    return byte == ',' || byte == ':' || byte == '{' || byte == '[';
}

/* Refuses a tree that nests too deep to be a field of an answer. */
bool value_check_depth(const json_t *tree, struct error *err);
