#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra >= SIZE_MAX / 2 - buffer->size)
        buffer->failed = true;
    if (buffer->failed)
        return NULL;
    size_t needed = buffer->size + extra + 1;
    if (needed > buffer->capacity) {
        size_t capacity = MAX(needed, buffer->capacity + buffer->capacity / 2 + 128);
        uint8_t *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *end = buffer_reserve(buffer, size);
    if (!end)
        return;
    if (size)
        memcpy(end, data, size);
    end[size] = 0;
    buffer->size += size;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char brief[64]; /* holds a number, which is slow to format twice */
    int length = vsnprintf(brief, sizeof brief, format, args);
    uint8_t *end = buffer_reserve(buffer, length < 0 ? SIZE_MAX : (size_t)length);
    if (end && (size_t)length < sizeof brief)
        buffer_append(buffer, brief, (size_t)length);
    else if (end)
        buffer->size += (size_t)vsnprintf((char *)end, (size_t)length + 1, format, again);
    va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

bool buffer_check(const struct buffer *buffer, struct error *err)
{
    if (buffer->failed)
        error_no_memory(err, MAX(buffer->capacity, 1));
    return !buffer->failed;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
