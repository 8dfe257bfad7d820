/*
 * A classifier's scores can rise and fall together by far more than they differ, and 8 bits are
 * then spent on what cannot change the answer. Their mean becomes an output of its own,
 * NAME/mean_score, which the tail adds to the rest, NAME/centred.
 */
#pragma once

#include "client/import/graph/graph.h"
#include "engine/tail/tail.h"

/*
 * Follows tail_split. Does nothing unless the graph's one output is a vector that a layer's weights
 * give, with no activation.
 */
bool mean_score_split(struct graph *graph, struct tail *tail, struct error *err);

/* Whether a graph has no tensor of this name, but would have after that. */
bool mean_score_would_add(const struct graph *graph, const char *name);
