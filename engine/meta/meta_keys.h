/* What the readers and the writer of model.json and of labels share. */
#pragma once

#include "engine/meta/meta.h"

/* Each is indexed by its enum and ends in NULL. */
extern const char *const meta_order_names[];
extern const char *const meta_fit_names[];

enum { LABELS_MAX = 100000 };

/* A list of classes without names. */
bool labels_create(struct pool *pool, size_t count, struct labels *labels, struct error *err);

/* Each cuts the names out of the text in place. */
bool labels_from_lines(struct pool *pool, char *text, struct labels *labels, struct error *err);
bool labels_from_label_map(struct pool *pool, char *text, struct labels *labels, struct error *err);

/* Reads a list of names or of {label, id, color_bgr}, or a map from index to name. */
bool labels_from_json(struct pool *pool, const json_t *json, struct labels *labels,
                      struct error *err);
