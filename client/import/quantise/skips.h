/* Layers that give a skip connection new gains, where a sum's channels change much in size. */
#pragma once

#include "client/import/quantise/profile.h"

/*
 * Puts an identity before each input of a sum that is worth one. If that adds nodes, the profile
 * and lowered->net are out of date.
 */
bool skips_add_rescaling(const struct profile *profile, struct lowered *lowered, struct error *err);
