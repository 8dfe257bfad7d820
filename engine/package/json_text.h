/* Parsing and writing JSON so that a failed allocation is an error like any other. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Use it in place of json_loadb. If memory runs out, the problem's text is empty. */
json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem);

/* A NULL value, which is what a failed allocation leaves, fails the buffer. */
void json_text_append(struct buffer *out, const json_t *value, size_t flags);
