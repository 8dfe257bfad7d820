/* Checking a caller's ranges against the network. Private to this folder. */
#pragma once

#include "engine/place/layout.h"
#include "engine/place/place.h"

/* Fails with ERR_INVALID_ARGUMENT unless every layer that computes is in exactly one range. */
bool wish_from_ranges(const struct survey *survey, const struct place_options *options,
                      struct wish *wish, struct error *err);
