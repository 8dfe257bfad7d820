/*
 * Between JSON text and jansson's values, so that a failed allocation is an error like any other.
 * Use these in place of json_load* and json_dumps. A library of its own, tidld_json.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/*
 * Takes what json_loadb takes, with the flags JSON_REJECT_DUPLICATES and JSON_ALLOW_NUL. `problem`
 * may be NULL. If memory runs out, its text is empty.
 */
json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem);

/* A NULL value, which is what a failed allocation leaves, fails the buffer. */
void json_text_append(struct buffer *out, const json_t *value, size_t flags);
