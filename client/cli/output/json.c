#include "client/cli/output/json.h"

#include <stdlib.h>
#include <unistd.h>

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
    char *text = value ? json_dumps(value, flags) : NULL;
    json_decref(value);
    if (!text)
        return fail(err, ERR_INTERNAL, "out of memory for the JSON output");
    puts(text);
    free(text);
    return true;
}
