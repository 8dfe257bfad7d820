/* Parsing JSON so that a failed allocation is an error like any other. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* A new reference. Fails with ERR_INVALID_MODEL, naming the place, or for want of memory. */
json_t *json_text_parse(const char *text, struct error *err);
