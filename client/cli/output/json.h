/* JSON on standard output. jansson passes a failed allocation up as NULL, which json_print reports.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

json_t *json_of_error(const struct error *err); /* {code, message} */

/* Prints a value on one line, or indented on a terminal, and releases it. */
bool json_print(json_t *value, struct error *err);
