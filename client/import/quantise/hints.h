/* The ranges that a quantised source stores, held against what the pictures give. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/profile.h"

/*
 * Whether a tensor's stored range is to be used. `seen` holds all its values, and `repeated` those
 * that more than one picture gave. Tensors are to come in the graph's order.
 */
bool hints_consider(struct profile *profile, const struct graph_tensor *tensor,
                    struct interval seen, struct interval repeated);

/* Refuses a source that seems to have lost a Clip, and warns if most ranges were of no use. */
bool hints_check(struct import *import, const struct profile *profile, bool forced,
                 struct error *err);
