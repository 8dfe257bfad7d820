#include "daemon/codec/value.h"

#include <string.h>

#include "proto/json/json.h"

static msgpack_object string_object(const char *text, size_t size)
{
    return (msgpack_object){MSGPACK_OBJECT_STR, .via.str = {(uint32_t)size, text}};
}

static msgpack_object shallow_of(const json_t *json)
{
    switch (json ? json_typeof(json) : JSON_NULL) {
    case JSON_OBJECT:
        return (msgpack_object){MSGPACK_OBJECT_MAP,
                                .via.map.size = (uint32_t)json_object_size(json)};
    case JSON_ARRAY:
        return (msgpack_object){MSGPACK_OBJECT_ARRAY,
                                .via.array.size = (uint32_t)json_array_size(json)};
    case JSON_STRING:
        return string_object(json_string_value(json), json_string_length(json));
    case JSON_INTEGER:
        return (msgpack_object){json_integer_value(json) < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                                             : MSGPACK_OBJECT_POSITIVE_INTEGER,
                                .via.i64 = json_integer_value(json)};
    case JSON_REAL:
        return (msgpack_object){MSGPACK_OBJECT_FLOAT64, .via.f64 = json_real_value(json)};
    case JSON_NULL:
        return (msgpack_object){MSGPACK_OBJECT_NIL};
    default:
        return (msgpack_object){MSGPACK_OBJECT_BOOLEAN, .via.boolean = json_is_true(json)};
    }
}

struct wire_value value_of_json(const json_t *json, struct blob_source *blobs)
{
    return (struct wire_value){shallow_of(json), json, blobs};
}

struct wire_value value_item(struct wire_value array, uint32_t index)
{
    return array.json ? value_of_json(json_array_get(array.json, index), array.blobs)
                      : value_of_msgpack(&array.shallow.via.array.ptr[index]);
}

bool value_next_member(struct members *at)
{
    if (!value_is(at->map, MSGPACK_OBJECT_MAP) || at->index == at->map.shallow.via.map.size)
        return false;
    json_t *object = (json_t *)at->map.json; /* jansson's iterators lack const */
    if (object) {
        at->iterator =
            at->index ? json_object_iter_next(object, at->iterator) : json_object_iter(object);
        const char *key = json_object_iter_key(at->iterator);
        at->key = (struct wire_value){string_object(key, strlen(key))};
        at->value = value_of_json(json_object_iter_value(at->iterator), at->map.blobs);
    } else {
        at->key = value_of_msgpack(&at->map.shallow.via.map.ptr[at->index].key);
        at->value = value_of_msgpack(&at->map.shallow.via.map.ptr[at->index].val);
    }
    at->index++;
    return true;
}

json_t *value_to_tree(struct wire_value value, struct error *err)
{
    return value.json ? json_incref((json_t *)value.json)
                      : json_from_msgpack(&value.shallow, JSON_BINS_REFUSED, err);
}

bool value_count_json(struct bytes text, int max_values, uint64_t *values, struct error *err)
{
    *values = 0;
    for (size_t i = 0; i < text.size; i++)
        *values += json_byte_precedes_value(text.data[i]);
    return *values <= (uint64_t)max_values ||
           fail(err, ERR_TOO_LARGE, "the JSON has more than %d values; raise --max-values",
                max_values);
}

static bool nests_within(json_t *json, int depth)
{
    bool within = depth > 0 || !(json_is_object(json) || json_is_array(json));
    for (size_t i = 0; within && i < json_array_size(json); i++)
        within = nests_within(json_array_get(json, i), depth - 1);
    for (void *at = json_object_iter(json); within && at; at = json_object_iter_next(json, at))
        within = nests_within(json_object_iter_value(at), depth - 1);
    return within;
}

bool value_check_depth(const json_t *tree, struct error *err)
{
    enum { DEPTH = SCAN_MAX_DEPTH - 2 }; /* within the answer and its result */
    return nests_within((json_t *)tree, DEPTH) ||
           fail(err, ERR_TOO_LARGE, "the JSON nests more than %d deep", DEPTH);
}
