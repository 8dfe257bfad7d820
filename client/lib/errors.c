#include "client/lib/errors.h"

#include <stdio.h>

/* The public numbers are fixed for good, whatever becomes of the order in base/error.h. */
static const enum error_code own_codes[] = {
    [TIDLD_OK] = ERR_NONE,
    [TIDLD_INVALID_ARGUMENT] = ERR_INVALID_ARGUMENT,
    [TIDLD_NOT_FOUND] = ERR_NOT_FOUND,
    [TIDLD_INVALID_MODEL] = ERR_INVALID_MODEL,
    [TIDLD_UNSUPPORTED] = ERR_UNSUPPORTED,
    [TIDLD_TOO_LARGE] = ERR_TOO_LARGE,
    [TIDLD_BUSY] = ERR_BUSY,
    [TIDLD_DEADLINE_EXCEEDED] = ERR_DEADLINE_EXCEEDED,
    [TIDLD_UNAUTHORIZED] = ERR_UNAUTHORIZED,
    [TIDLD_UNAVAILABLE] = ERR_UNAVAILABLE,
    [TIDLD_INTERNAL] = ERR_INTERNAL,
};
_Static_assert(COUNT_OF(own_codes) == ERROR_CODE_COUNT, "every code has a public one");

static enum error_code own_code(enum tidld_code code)
{
    return (size_t)code < COUNT_OF(own_codes) ? own_codes[code] : ERR_INTERNAL;
}

const char *tidld_code_name(enum tidld_code code)
{
    return code == TIDLD_OK ? "ok" : error_name(own_code(code));
}

void *errors_export(const struct error *err, struct tidld_error *error)
{
    if (!error)
        return NULL;
    error->code = TIDLD_INTERNAL;
    for (size_t code = 0; code < COUNT_OF(own_codes); code++)
        if (own_codes[code] == err->code)
            error->code = (enum tidld_code)code;
    error->from_daemon = false;
    snprintf(error->message, sizeof error->message, "%s", err->message);
    return NULL;
}

void *errors_export_failure(const struct failure *failure, struct tidld_error *error)
{
    errors_export(&failure->error, error);
    if (error)
        error->from_daemon = failure->from_daemon;
    return NULL;
}

bool errors_import(const struct tidld_error *error, struct error *err)
{
    return fail(err, own_code(error->code), "%s", error->message);
}
