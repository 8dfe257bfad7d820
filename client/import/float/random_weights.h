/* Seeded weights for a network that has none, to try its shapes, placement and speed. */
#pragma once

#include "client/import/graph/graph.h"

/* Replaces the values of every learned node. The same seed gives a node the same values. */
void random_weights_fill(struct graph *graph, uint64_t seed);

/*
 * Runs a made-up picture, as (pixel - mean) * scale, and rescales each learned node so that its
 * output is of size one, however deep the network is. The graph must have no unsupported node.
 */
bool random_weights_balance(struct graph *graph, uint64_t seed, float mean, float scale,
                            struct error *err);
