/* JSON on standard output. jansson passes a failed allocation up as NULL, which json_print reports.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* A string from any text, such as a path: what is not UTF-8 is spelled out. NULL gives null. */
json_t *json_of_text(const char *text);

/* A whole number as an integer, and NAN or infinity as null. */
json_t *json_of_number(double value);

json_t *json_of_error(const struct error *err); /* {code, message} */

/* Each takes over `item`. If either is NULL or memory runs out, the container becomes NULL. */
void json_append(json_t **array, json_t *item);
void json_put(json_t **object, const char *key, json_t *item);

/* Prints a value on one line, or indented on a terminal, and releases it. */
bool json_print(json_t *value, struct error *err);
