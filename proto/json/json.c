#include "proto/json/json.h"

#include <math.h>
#include <modp_b64.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

static json_t *base64_string(struct bytes bytes)
{
    char *digits = malloc(modp_b64_encode_len(bytes.size));
    json_t *json =
        digits ? json_stringn_nocheck(digits,
                                      modp_b64_encode(digits, (const char *)bytes.data, bytes.size))
               : NULL;
    free(digits);
    return json;
}

static json_t *text_string(const msgpack_object *value, struct error *err)
{
    struct bytes text;
    if (unpack_bytes(value, NULL, &text, err) && text_is_utf8(text))
        return json_stringn_nocheck(text.size ? (const char *)text.data : "", text.size);
    error_set(err, ERR_INVALID_ARGUMENT, "%s stands where JSON needs UTF-8 text without a NUL",
              unpack_type_name(value));
    return NULL;
}

/* NULL without an error stands for want of memory. */
static json_t *convert(const msgpack_object *value, enum json_bins bins, struct error *err)
{
    json_t *json;
    switch (value->type) {
    case MSGPACK_OBJECT_NIL:
        return json_null();
    case MSGPACK_OBJECT_BOOLEAN:
        return json_boolean(value->via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return value->via.u64 > INT64_MAX ? json_real((double)value->via.u64)
                                          : json_integer(value->via.i64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(value->via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return isfinite(value->via.f64) ? json_real(value->via.f64) : json_null();
    case MSGPACK_OBJECT_ARRAY:
        json = json_array();
        for (uint32_t i = 0; json && i < value->via.array.size; i++)
            json_append(&json, convert(&value->via.array.ptr[i], bins, err));
        return json;
    case MSGPACK_OBJECT_MAP:
        json = json_object();
        for (uint32_t i = 0; json && i < value->via.map.size; i++) {
            const msgpack_object_kv *pair = &value->via.map.ptr[i];
            json_t *key = text_string(&pair->key, err);
            json_put(&json, json_string_value(key), key ? convert(&pair->val, bins, err) : NULL);
            json_decref(key);
        }
        return json;
    case MSGPACK_OBJECT_BIN:
        if (bins == JSON_BINS_SIZE)
            return json_integer(value->via.bin.size);
        if (bins == JSON_BINS_BASE64)
            return base64_string(
                (struct bytes){(const uint8_t *)value->via.bin.ptr, value->via.bin.size});
        return text_string(value, err);
    default:
        return text_string(value, err);
    }
}

json_t *json_from_msgpack(const msgpack_object *value, enum json_bins bins, struct error *err)
{
    struct error cause = {ERR_NONE};
    json_t *json = convert(value, bins, &cause);
    if (!json && cause.code)
        *err = cause;
    else if (!json)
        error_no_memory(err, sizeof *json);
    return json;
}

void json_to_msgpack(struct writer *writer, const char *key, const json_t *json)
{
    if (json_is_object(json)) {
        writer_map(writer, key);
        json_t *object = (json_t *)json; /* jansson's iterators lack const */
        for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
            json_to_msgpack(writer, json_object_iter_key(at), json_object_iter_value(at));
        writer_end(writer);
    } else if (json_is_array(json)) {
        writer_array(writer, key);
        for (size_t i = 0; i < json_array_size(json); i++)
            json_to_msgpack(writer, NULL, json_array_get(json, i));
        writer_end(writer);
    } else if (json_is_string(json)) {
        const uint8_t *text = (const uint8_t *)json_string_value(json);
        writer_string(writer, key, (struct bytes){text, json_string_length(json)});
    } else if (json_is_integer(json)) {
        writer_int(writer, key, json_integer_value(json));
    } else if (json_is_real(json)) {
        writer_real(writer, key, json_real_value(json));
    } else if (json_is_boolean(json)) {
        writer_bool(writer, key, json_is_true(json));
    } else {
        writer_nil(writer, key);
    }
}
