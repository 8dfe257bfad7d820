/* Building JSON. A failed allocation passes up as NULL, so the caller checks once, at the end. */
#pragma once

#include <jansson.h>

/* A string from any text, such as a path: what is not UTF-8 is spelled out. NULL gives null. */
json_t *json_of_text(const char *text);

/* A whole number as an integer, and NAN or infinity as null. */
json_t *json_of_number(double value);

/* Each takes over `item`. If either is NULL or memory runs out, the container becomes NULL. */
void json_append(json_t **array, json_t *item);
void json_put(json_t **object, const char *key, json_t *item);
