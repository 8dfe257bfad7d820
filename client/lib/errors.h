/* Between the project's errors and the public ones. */
#pragma once

#include "base/error.h"
#include "client/lib/include/tidld.h"

/* Returns NULL, for `return export_error(...)`. `error` may be NULL. */
void *export_error(const struct error *err, struct tidld_error *error);

/* Returns false, for a caller of the library within this project. */
bool import_error(const struct tidld_error *error, struct error *err);
