/* What the reader and the writer of model.json share. */
#pragma once

#include "engine/meta/meta.h"

/* Each is indexed by its enum and ends in NULL. */
extern const char *const meta_order_names[];
extern const char *const meta_fit_names[];
