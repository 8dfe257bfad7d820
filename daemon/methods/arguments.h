/* Arguments that several methods take. Each function fails into call->error. */
#pragma once

#include "daemon/service/call.h"

/* Leaves `value` as it is if the argument is absent. */
bool optional_bool(struct call *call, const char *key, bool *value);

/* Gives 0 if the argument is absent. */
bool optional_version(struct call *call, const char *key, int *number);

/* The model whose name is in the argument `key`. */
struct model *named_model(struct call *call, const char *key);

/* That model's `version`, or else its active one. */
struct version *named_version(struct call *call, const char *key);

/*
 * Sets call->instance, once the version is prepared, and goes on with `then`. If `version` is NULL
 * or cannot be prepared, it ends the call instead.
 */
void with_instance(struct call *call, struct version *version, void (*then)(struct call *call));
