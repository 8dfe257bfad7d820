/* The words of model.json that its reader and its writer share. */
#pragma once

#include "engine/meta/meta.h"

/* Each is indexed by its enum and ends in NULL. */
extern const char *const meta_order_names[];
extern const char *const meta_fit_names[];

/* Reads a list of names or of {label, id, color_bgr}, or a map from index to name. */
bool labels_from_json(struct pool *pool, const json_t *json, struct labels *labels,
                      struct error *err);
