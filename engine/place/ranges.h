/* Checking a caller's ranges against the network. Private to this folder. */
#pragma once

#include "engine/place/layout.h"
#include "engine/place/place.h"

/* Fails with ERR_INVALID_ARGUMENT unless every layer that computes is in exactly one range. */
bool ranges_assign(const struct layer_costs *costs, const struct place_options *options,
                   struct assignment *assignment, struct error *err);
