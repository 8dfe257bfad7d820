#include "daemon/codec/encoder.h"

#include <inttypes.h>
#include <math.h>
#include <modp_b64.h>
#include <string.h>

#include "base/json.h"
#include "proto/json/json.h"

/* With more digits, 0.1 would not print as such. Escaping keeps C1 controls from a terminal. */
enum { TREE_FLAGS = JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) };

struct buffer *encode_verbatim(struct encoder *out, const char *key)
{
    buffer_append(out->json, ",", out->after_value);
    out->after_value = true;
    if (key) {
        buffer_append(out->json, "\"", 1);
        buffer_append(out->json, key, strlen(key));
        buffer_append(out->json, "\":", 2);
    }
    return out->json;
}

void encode_nil(struct encoder *out, const char *key)
{
    if (out->msgpack)
        writer_nil(out->msgpack, key);
    else
        buffer_printf(encode_verbatim(out, key), "null");
}

void encode_bool(struct encoder *out, const char *key, bool value)
{
    if (out->msgpack)
        writer_bool(out->msgpack, key, value);
    else
        buffer_printf(encode_verbatim(out, key), value ? "true" : "false");
}

void encode_int(struct encoder *out, const char *key, int64_t value)
{
    if (out->msgpack)
        writer_int(out->msgpack, key, value);
    else
        buffer_printf(encode_verbatim(out, key), "%" PRId64, value);
}

void encode_int_or_nil(struct encoder *out, const char *key, int64_t value)
{
    if (value)
        encode_int(out, key, value);
    else
        encode_nil(out, key);
}

void encode_real(struct encoder *out, const char *key, double value)
{
    if (!isfinite(value))
        encode_nil(out, key);
    else if (out->msgpack)
        writer_real(out->msgpack, key, value);
    else
        buffer_printf(encode_verbatim(out, key), "%.15g", value);
}

void encode_tree(struct encoder *out, const char *key, const json_t *tree)
{
    if (out->msgpack)
        json_to_msgpack(out->msgpack, key, tree);
    else
        json_write(encode_verbatim(out, key), tree, TREE_FLAGS);
}

void encode_text(struct encoder *out, const char *key, const char *text)
{
    if (out->msgpack) {
        writer_text(out->msgpack, key, text);
        return;
    }
    json_t *string = json_of_text(text);
    encode_tree(out, key, string);
    json_decref(string);
}

void encode_bytes(struct encoder *out, const char *key, struct bytes bytes)
{
    if (out->msgpack) {
        writer_bin_lent(out->msgpack, key, bytes);
        return;
    }
    buffer_append(encode_verbatim(out, key), "\"", 1);
    char *digits = (char *)buffer_reserve(out->json, modp_b64_encode_len(bytes.size));
    if (digits)
        out->json->size += modp_b64_encode(digits, (const char *)bytes.data, bytes.size);
    buffer_append(out->json, "\"", 1);
}

void encode_ints(struct encoder *out, const char *key, const int32_t *values, int count)
{
    encode_array(out, key);
    for (int i = 0; i < count; i++)
        encode_int(out, NULL, values[i]);
    encode_end(out);
}

static void open_container(struct encoder *out, const char *key, bool is_map)
{
    if (out->msgpack) {
        (is_map ? writer_map : writer_array)(out->msgpack, key);
        return;
    }
    buffer_append(encode_verbatim(out, key), is_map ? "{" : "[", 1);
    out->open_maps = out->open_maps << 1 | is_map;
    out->after_value = false;
}

void encode_map(struct encoder *out, const char *key)
{
    open_container(out, key, true);
}

void encode_array(struct encoder *out, const char *key)
{
    open_container(out, key, false);
}

void encode_end(struct encoder *out)
{
    if (out->msgpack) {
        writer_end(out->msgpack);
        return;
    }
    buffer_append(out->json, out->open_maps & 1 ? "}" : "]", 1);
    out->open_maps >>= 1;
    out->after_value = true;
}
