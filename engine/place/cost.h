/* Estimated times on a board. docs/placement.md says how the model was fitted, and its error. */
#pragma once

#include "engine/place/target.h"

/*
 * One frame through one layer. A class without TI's library is estimated from its `ns_per_mac`, or
 * as a Cortex-A15 if that is 0. Without parameters, no weight is taken to be zero.
 */
uint64_t cost_of_layer(const struct place_target *target, enum core_kind kind,
                       const struct net *net, int layer);

/* Handing a tensor from one group to another. */
uint64_t cost_of_handover(const struct tensor *tensor);
