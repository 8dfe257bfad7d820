/* Why an import came out far from float, and what would help. */
#pragma once

#include "client/import/import.h"

/* One line for an import whose verdict is a failure. It is in `pool`. */
const char *import_advise(struct pool *pool, const struct import *import, struct error *err);
