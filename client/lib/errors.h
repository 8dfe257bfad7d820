/* Between the project's errors and the public ones. */
#pragma once

#include "client/lib/include/tidld.h"
#include "client/lib/transport/reply.h"

/* Returns NULL, for `return errors_export(...)`. `error` may be NULL. */
void *errors_export(const struct error *err, struct tidld_error *error);

/* The same for a call that failed. */
void *errors_export_failure(const struct failure *failure, struct tidld_error *error);

/* Returns false, for a caller of the library within this project. */
bool errors_import(const struct tidld_error *error, struct error *err);
