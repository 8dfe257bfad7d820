#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ERROR_ROW(constant, name, status) [constant] = {name, status},
static const struct {
    const char *name;
    int http_status;
} codes[] = {[ERR_NONE] = {"ok", 200}, ERROR_CODES(ERROR_ROW)};

/* Formats into a copy first, as the arguments and `tail` may point into the error itself. */
static void compose(struct error *err, enum error_code code, const char *tail, const char *format,
                    va_list args)
{
    struct error composed = {.code = code};
    vsnprintf(composed.message, sizeof composed.message, format, args);
    size_t used = strlen(composed.message);
    if (tail)
        snprintf(composed.message + used, sizeof composed.message - used, ": %s", tail);
    *err = composed;
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, code, NULL, format, args);
    va_end(args);
}

static enum error_code code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return ERR_NOT_FOUND;
    case EISDIR:
    case ENAMETOOLONG:
        return ERR_INVALID_ARGUMENT;
    default:
        return ERR_UNAVAILABLE;
    }
}

void error_set_errno(struct error *err, int number, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, code_of_errno(number), strerror(number), format, args);
    va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->code, err->message, format, args);
    va_end(args);
}

void error_no_memory(struct error *err, uint64_t bytes)
{
    error_set(err, ERR_UNAVAILABLE, "out of memory for %llu more bytes; free some and try again",
              (unsigned long long)bytes);
}

const char *error_name(enum error_code code)
{
    return codes[code].name;
}

int error_http_status(enum error_code code)
{
    return codes[code].http_status;
}

enum error_code error_code_named(const char *name, size_t length)
{
    for (int code = ERR_NONE + 1; code < ERROR_CODE_COUNT; code++)
        if (strlen(codes[code].name) == length && memcmp(codes[code].name, name, length) == 0)
            return (enum error_code)code;
    return ERR_INTERNAL;
}
