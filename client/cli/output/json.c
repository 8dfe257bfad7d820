#include "client/cli/output/json.h"

#include <unistd.h>

#include "base/json.h"

json_t *json_of_error(const struct error *err)
{
    return json_pack("{ss so}", "code", error_name(err->code), "message",
                     json_of_text(err->message));
}

bool json_print(json_t *value, struct error *err)
{
    /* With more digits, 0.1 would not print as such. Escaping keeps C1 controls from a terminal. */
    size_t flags = JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                   (isatty(STDOUT_FILENO) ? JSON_INDENT(2) : 0);
    struct buffer text = {0};
    json_write(&text, value, flags);
    json_decref(value);
    bool ok = buffer_check(&text, err);
    if (ok)
        puts(buffer_text(&text));
    buffer_free(&text);
    return ok;
}
