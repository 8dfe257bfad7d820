/* The range of values that each channel is to hold. */
#pragma once

#include "client/import/quantise/profile.h"

/* Follows sensitivity_measure. */
bool ranges_estimate(struct profile *profile, const struct lowered *lowered, struct error *err);
