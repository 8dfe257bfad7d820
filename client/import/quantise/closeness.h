/* The finished network against the source's own float graph, so that the passes are on trial too.
 */
#pragma once

#include "client/import/import.h"

/* Fills import->closeness from `count` raw frames, end to end. */
bool measure_closeness(struct import *import, const uint8_t *frames, size_t count,
                       struct import_progress progress, struct error *err);

double least_cosine(const struct import *import);
