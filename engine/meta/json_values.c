#include "engine/meta/json_values.h"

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
