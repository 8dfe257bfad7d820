#include "engine/meta/decode.h"

#include <string.h>

#include "base/json.h"
#include "engine/meta/fields.h"

#define DECODER_NAME(constant, name) name,
static const char *const names[] = {DECODERS(DECODER_NAME) NULL};

const char *decoder_name(enum decoder decoder)
{
    return names[decoder];
}

static bool read_anchors(const json_t *list, struct decode *decode, struct error *err)
{
    size_t count = json_array_size(list);
    bool ok = !list || (count && count % 2 == 0 && count / 2 <= DECODE_MAX_ANCHORS);
    for (size_t i = 0; ok && i < count; i++) {
        double side = json_number_value(json_array_get(list, i));
        ok = side > 0 && side < 1e6;
        decode->anchors[i / 2][i % 2] = ok ? (float)side : 0;
    }
    decode->anchor_count = (int)count / 2;
    return ok || fail(err, ERR_INVALID_MODEL,
                      "anchors must list a width and a height in pixels for each of up to %d",
                      DECODE_MAX_ANCHORS);
}

bool decode_from_json(const json_t *json, struct decode *decode, struct error *err)
{
    static const char *const keys[] = {"name",    "overlap", "channels_last", "in_pixels",
                                       "columns", "classes", "anchors",       NULL};
    *decode = (struct decode){0};
    int decoder = DECODE_AUTO;
    const json_t *name = json_is_object(json) ? field_get(json, "name") : json;
    const json_t *overlap = field_get(json, "overlap");
    if (!field_check_keys(json, keys, err) ||
        !field_to_choice(name ? name : json_null(), "the decoder", names, &decoder, err) ||
        !field_bool(json, "channels_last", &decode->channels_last, err) ||
        !field_bool(json, "in_pixels", &decode->in_pixels, err) ||
        !field_int(json, "columns", 2, 16, &decode->columns, err) ||
        !field_int(json, "classes", 1, INT16_MAX, &decode->classes, err) ||
        !read_anchors(field_get(json, "anchors"), decode, err))
        return false;
    decode->decoder = (enum decoder)decoder;
    decode->overlap = json_number_value(overlap);
    return !overlap || (decode->overlap > 0 && decode->overlap <= 1) ||
           fail(err, ERR_INVALID_MODEL, "overlap must be above 0 and at most 1");
}

/* A key alone is true, and values with commas are a list. */
static json_t *option_value(const char *text)
{
    if (!text)
        return json_true();
    json_t *source = json_sprintf(strchr(text, ',') ? "[%s]" : "%s", text);
    json_t *value = source ? json_loads(json_string_value(source), JSON_DECODE_ANY, NULL) : NULL;
    json_decref(source);
    return value ? value : json_of_text(text);
}

bool decode_parse(const char *text, struct decode *decode, struct error *err)
{
    struct pool scratch = {0};
    char *rest = pool_copy(&scratch, text, strlen(text), err);
    if (!rest)
        return false;
    json_t *json = json_pack("{so}", "name", json_of_text(strsep(&rest, ":")));
    while (rest) {
        char *value = strsep(&rest, ":");
        const char *key = strsep(&value, "=");
        json_put(&json, key, option_value(value));
    }
    bool ok = decode_from_json(json, decode, err);
    if (!ok)
        err->code = ERR_INVALID_ARGUMENT;
    json_decref(json);
    pool_free(&scratch);
    return ok;
}

json_t *decode_to_json(const struct decode *decode)
{
    json_t *json = json_pack("{ss}", "name", names[decode->decoder]);
    if (decode->overlap > 0)
        json_put(&json, "overlap", json_real(decode->overlap));
    if (decode->channels_last)
        json_put(&json, "channels_last", json_true());
    if (decode->in_pixels)
        json_put(&json, "in_pixels", json_true());
    if (decode->columns)
        json_put(&json, "columns", json_integer(decode->columns));
    if (decode->classes)
        json_put(&json, "classes", json_integer(decode->classes));
    if (decode->anchor_count) {
        json_t *sides = json_array();
        for (int i = 0; i < 2 * decode->anchor_count; i++)
            json_append(&sides, json_of_number(decode->anchors[i / 2][i % 2]));
        json_put(&json, "anchors", sides);
    }
    return json;
}
