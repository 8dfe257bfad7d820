#include "client/cli/output/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    if (text_is_utf8((struct bytes){(const uint8_t *)text, strlen(text)}))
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

json_t *json_of_error(const struct error *err)
{
    return json_pack("{ss so}", "code", error_name(err->code), "message",
                     json_of_text(err->message));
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

bool json_print(json_t *value, struct error *err)
{
    /* With more digits, 0.1 would not print as such. Escaping keeps C1 controls from a terminal. */
    size_t flags = JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                   (isatty(STDOUT_FILENO) ? JSON_INDENT(2) : 0);
    char *text = value ? json_dumps(value, flags) : NULL;
    json_decref(value);
    if (!text)
        return fail(err, ERR_INTERNAL, "out of memory for the JSON output");
    puts(text);
    free(text);
    return true;
}
