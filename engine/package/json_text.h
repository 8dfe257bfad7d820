/* Parsing JSON so that a failed allocation is an error like any other. */
#pragma once

#include <jansson.h>

/* Use it in place of json_loadb. If memory runs out, the problem's text is empty. */
json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem);
