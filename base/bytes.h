/* C strings as `struct bytes`. */
#pragma once

#include <string.h>

#include "base/util.h"

/* Borrows the text, without its NUL. */
static inline struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_start_with(struct bytes bytes, const char *text)
{
    size_t length = strlen(text);
    return bytes.size >= length && memcmp(bytes.data, text, length) == 0;
}
