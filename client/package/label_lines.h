/* Labels as text: a name on each line, with or without numbers, or a label map. */
#pragma once

#include "engine/meta/labels.h"

/* Each cuts the names out of the text in place. */
bool labels_from_lines(struct pool *pool, char *text, struct labels *labels, struct error *err);
bool labels_from_label_map(struct pool *pool, char *text, struct labels *labels, struct error *err);
