/* Building JSON with jansson. A failed allocation passes up as NULL, to be checked once. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* A string from any text, such as a path: what is not UTF-8 is spelled out. NULL gives null. */
json_t *json_of_text(const char *text);

/* A whole number as an integer, and NAN or infinity as null. */
json_t *json_of_number(double value);

/* Each takes over `item`. If either is NULL or memory runs out, the container becomes NULL. */
void json_append(json_t **array, json_t *item);
void json_put(json_t **object, const char *key, json_t *item);

/* Appends the value's text. A NULL value fails the buffer. */
void json_write(struct buffer *out, const json_t *value, size_t flags);

/* Parses a file that a person may have saved. The error gives the line. */
json_t *json_parse_file(struct bytes content, struct error *err);
