#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    if (text_is_utf8(bytes_of_text(text)))
        return json_string(text);
    struct buffer spelled = {0};
    text_append_printable(&spelled, text);
    json_t *value = spelled.failed ? NULL : json_string(buffer_text(&spelled));
    buffer_free(&spelled);
    return value;
}

json_t *json_of_number(double value)
{
    if (!isfinite(value))
        return json_null();
    bool whole = value == trunc(value) && fabs(value) < 0x1p53;
    return whole ? json_integer((json_int_t)value) : json_real(value);
}

void json_append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

void json_put(json_t **object, const char *key, json_t *item)
{
    if (json_object_set_new(*object, key, item) != 0) {
        json_decref(*object);
        *object = NULL;
    }
}

static int append_piece(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

void json_write(struct buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append_piece, out, flags) != 0)
        out->failed = true;
}

json_t *json_parse_file(struct bytes content, struct error *err)
{
    struct pool scratch = {0};
    const char *text = text_decode(&scratch, content, err);
    json_error_t problem;
    json_t *json = text ? json_loads(text, JSON_REJECT_DUPLICATES, &problem) : NULL;
    if (text && !json)
        error_set(err, ERR_INVALID_ARGUMENT, "line %d, column %d is not valid JSON: %s",
                  problem.line, problem.column, problem.text);
    pool_free(&scratch);
    return json;
}
