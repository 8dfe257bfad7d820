/* Runs the lowered float graph on pictures, on every core, and adds what it sees to a profile. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/pictures.h"
#include "client/import/quantise/profile.h"

/* Fails if the float model overflows. */
bool observe_pictures(struct pool *kept, struct profile *profile, const struct lowered *lowered,
                      const struct picture_plan *plan, struct import_progress progress,
                      struct error *err);
