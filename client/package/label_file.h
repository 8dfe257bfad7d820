/* Files of labels, as people have them. */
#pragma once

#include "engine/meta/labels.h"

/*
 * Reads a name on each line, which may follow a synset or an index; TI's JSON with colours; a JSON
 * list, or map from index to name; or the label map of Caffe-SSD or TensorFlow.
 */
bool labels_parse(struct pool *pool, struct bytes content, struct labels *labels,
                  struct error *err);
bool labels_read(struct pool *pool, const char *path, struct labels *labels, struct error *err);
