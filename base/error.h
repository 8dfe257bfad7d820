/*
 * The one way to report a failure. A function that can fail takes a `struct error *` last and
 * returns false or NULL once it has filled it in. A message names the cause (file, line, layer,
 * value, limit) and then, after a semicolon, the way out.
 */
#pragma once

#include "base/util.h"

/* X(constant, name on the wire, HTTP status) */
#define ERROR_CODES(X)                                 \
    X(ERR_INVALID_ARGUMENT, "invalid_argument", 400)   \
    X(ERR_NOT_FOUND, "not_found", 404)                 \
    X(ERR_INVALID_MODEL, "invalid_model", 400)         \
    X(ERR_UNSUPPORTED, "unsupported", 400)             \
    X(ERR_TOO_LARGE, "too_large", 413)                 \
    X(ERR_BUSY, "busy", 503)                           \
    X(ERR_DEADLINE_EXCEEDED, "deadline_exceeded", 504) \
    X(ERR_UNAUTHORIZED, "unauthorized", 401)           \
    X(ERR_UNAVAILABLE, "unavailable", 503)             \
    X(ERR_INTERNAL, "internal", 500)

#define ERROR_CONSTANT(constant, name, status) constant,
enum error_code { ERR_NONE, ERROR_CODES(ERROR_CONSTANT) ERROR_CODE_COUNT };
#undef ERROR_CONSTANT

struct error {
    enum error_code code;
    char message[1024];
};

void error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);

/* As error_set, followed by the text for `number`, an errno, which also picks the code. */
void error_set_errno(struct error *err, int number, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message of an error that is on its way up. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

void error_no_memory(struct error *err, uint64_t bytes);

/* The same as expressions that are false, for `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)

const char *error_name(enum error_code code);
int error_http_status(enum error_code code);

/* The code with this name on the wire; ERR_INTERNAL for a name that this release does not know. */
enum error_code error_code_named(const char *name, size_t length);
