#include "proto/unpack.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

enum { ZONE_CHUNK = 960 };

bool document_read_within(struct document *document, struct bytes input, struct scan_limits limits,
                          struct error *err)
{
    *document = (struct document){0};
    struct scan scan = {0};
    enum scan_state state = scan_value(&scan, input, limits, err);
    if (state == SCAN_MORE || state == SCAN_TOO_LONG)
        return fail(err, ERR_INVALID_ARGUMENT, "the message ends inside a value, after %zu bytes",
                    input.size);
    if (state != SCAN_DONE)
        return false;
    if (scan.end != input.size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the message has %" PRIu64 " bytes after its msgpack value",
                    input.size - scan.end);

    document->bytes = ZONE_CHUNK + (size_t)scan.values * sizeof(msgpack_object);
    document->zone = msgpack_zone_new(ZONE_CHUNK);
    if (!document->zone || msgpack_unpack((const char *)input.data, input.size, NULL,
                                          document->zone, &document->root) <= 0) {
        error_no_memory(err, document->bytes);
        return false;
    }
    return true;
}

bool document_read(struct document *document, struct bytes input, uint32_t max_values,
                   struct error *err)
{
    return document_read_within(document, input, (struct scan_limits){SIZE_MAX, max_values}, err);
}

void document_free(struct document *document)
{
    msgpack_zone_free(document->zone);
    *document = (struct document){0};
}

/* The bytes of a str or a bin. Some clients send every string as bin, others every bin as str. */
static bool string_of(const msgpack_object *value, struct bytes *bytes)
{
    if (value->type == MSGPACK_OBJECT_STR)
        *bytes = (struct bytes){(const uint8_t *)value->via.str.ptr, value->via.str.size};
    else if (value->type == MSGPACK_OBJECT_BIN)
        *bytes = (struct bytes){(const uint8_t *)value->via.bin.ptr, value->via.bin.size};
    else
        return false;
    return true;
}

static bool string_equals(const msgpack_object *value, const char *text, size_t length)
{
    struct bytes bytes;
    return string_of(value, &bytes) && bytes.size == length &&
           (length == 0 || memcmp(bytes.data, text, length) == 0);
}

bool unpack_is_text(const msgpack_object *value, const char *text)
{
    return value && string_equals(value, text, strlen(text));
}

const msgpack_object *unpack_find(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    size_t length = strlen(key);
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        if (string_equals(&pair->key, key, length))
            return pair->val.type == MSGPACK_OBJECT_NIL ? NULL : &pair->val;
    }
    return NULL;
}

const char *unpack_type_name(const msgpack_object *value)
{
    switch (value->type) {
    case MSGPACK_OBJECT_NIL:
        return "nil";
    case MSGPACK_OBJECT_BOOLEAN:
        return "a boolean";
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return "an integer";
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return "a float";
    case MSGPACK_OBJECT_STR:
        return "a string";
    case MSGPACK_OBJECT_BIN:
        return "bin";
    case MSGPACK_OBJECT_ARRAY:
        return "an array";
    case MSGPACK_OBJECT_MAP:
        return "a map";
    default:
        return "an extension type";
    }
}

/* Fails with what a field, or an item without a key, must be and what it is. */
static bool fail_field(const char *key, const char *wanted, const char *found, struct error *err)
{
    if (!key)
        return fail(err, ERR_INVALID_ARGUMENT, "an item must be %s, not %s", wanted, found);
    return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" must be %s, not %s", key, wanted, found);
}

#define TYPE(name) (1U << MSGPACK_OBJECT_##name)
#define NUMBER_TYPES \
    (TYPE(POSITIVE_INTEGER) | TYPE(NEGATIVE_INTEGER) | TYPE(FLOAT32) | TYPE(FLOAT64))

static const msgpack_object *field(const msgpack_object *map, const char *key, unsigned types,
                                   const char *wanted, struct error *err)
{
    const msgpack_object *value = key ? unpack_find(map, key) : map;
    if (!value)
        error_set(err, ERR_INVALID_ARGUMENT, "\"%s\" is missing; it must be %s",
                  key ? key : "an item", wanted);
    else if ((types >> value->type & 1) || fail_field(key, wanted, unpack_type_name(value), err))
        return value;
    return NULL;
}

bool unpack_bool(const msgpack_object *map, const char *key, bool *value, struct error *err)
{
    const msgpack_object *found = field(map, key, TYPE(BOOLEAN), "true or false", err);
    if (found)
        *value = found->via.boolean;
    return found;
}

static double real_of(const msgpack_object *number)
{
    if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return (double)number->via.u64;
    return number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ? (double)number->via.i64
                                                           : number->via.f64;
}

/* Whole floats count, since some languages have no other numbers. */
static bool integer_of(const msgpack_object *number, int64_t *value)
{
    if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
        number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER) {
        *value = number->via.i64;
        return number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER || *value >= 0;
    }
    if (!(number->via.f64 >= -0x1p53 && number->via.f64 <= 0x1p53))
        return false;
    *value = (int64_t)number->via.f64;
    return (double)*value == number->via.f64;
}

bool unpack_int(const msgpack_object *map, const char *key, int64_t min, int64_t max,
                int64_t *value, struct error *err)
{
    const msgpack_object *found = field(map, key, NUMBER_TYPES, "an integer", err);
    if (!found)
        return false;
    int64_t number;
    if (!integer_of(found, &number) || number < min || number > max) {
        char wanted[80], shown[32];
        snprintf(wanted, sizeof wanted, "an integer from %" PRId64 " to %" PRId64, min, max);
        snprintf(shown, sizeof shown, "%.15g", real_of(found));
        return fail_field(key, wanted, shown, err);
    }
    *value = number;
    return true;
}

bool unpack_int32(const msgpack_object *map, const char *key, int32_t min, int32_t max,
                  int32_t *value, struct error *err)
{
    int64_t wide;
    if (!unpack_int(map, key, min, max, &wide, err))
        return false;
    *value = (int32_t)wide;
    return true;
}

bool unpack_real(const msgpack_object *map, const char *key, double *value, struct error *err)
{
    const msgpack_object *found = field(map, key, NUMBER_TYPES, "a number", err);
    if (!found)
        return false;
    if (!isfinite(real_of(found)))
        return fail_field(key, "a finite number", "infinite or NaN", err);
    *value = real_of(found);
    return true;
}

bool unpack_bytes(const msgpack_object *map, const char *key, struct bytes *value,
                  struct error *err)
{
    const msgpack_object *found = field(map, key, TYPE(BIN) | TYPE(STR), "bin", err);
    return found && string_of(found, value);
}

const char *unpack_text(struct pool *pool, const msgpack_object *map, const char *key,
                        struct error *err)
{
    const msgpack_object *found = field(map, key, TYPE(BIN) | TYPE(STR), "a string", err);
    struct bytes text;
    if (!found || !string_of(found, &text))
        return NULL;
    if (!text_is_utf8(text)) {
        fail_field(key, "UTF-8 text without a NUL", "other bytes", err);
        return NULL;
    }
    return pool_copy(pool, text.data, text.size, err);
}

const msgpack_object *unpack_map(const msgpack_object *map, const char *key, struct error *err)
{
    return field(map, key, TYPE(MAP), "a map", err);
}

const msgpack_object_array *unpack_array(const msgpack_object *map, const char *key,
                                         struct error *err)
{
    const msgpack_object *found = field(map, key, TYPE(ARRAY), "an array", err);
    return found ? &found->via.array : NULL;
}
