/*
 * Bytes that grow. A zeroed buffer is empty and ready. A failed allocation is remembered and later
 * appends do nothing, so a writer checks once, at the end. Appending keeps a NUL after the bytes.
 */
#pragma once

#include <stdarg.h>

#include "base/error.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and a NUL. Returns where they go, or NULL; `size` stays. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t extra);

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* False, with the error set, if anything was lost. */
bool buffer_check(const struct buffer *buffer, struct error *err);

void buffer_free(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->size ? (const char *)buffer->data : "";
}
