/* Between the project's errors and the public ones. */
#pragma once

#include "client/lib/include/tidld.h"
#include "client/lib/transport/reply.h"

/* Returns NULL, for `return export_error(...)`. `error` may be NULL. */
void *export_error(const struct error *err, struct tidld_error *error);

/* The same for a call that failed. */
void *export_failure(const struct failure *failure, struct tidld_error *error);

/* Returns false, for a caller of the library within this project. */
bool import_error(const struct tidld_error *error, struct error *err);
