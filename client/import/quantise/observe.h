/* Runs the lowered float graph on pictures, on every core, and adds what it sees to a profile. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"
#include "client/import/quantise/profile.h"

/* Every picture has the same views. */
bool profile_observe(struct profile *profile, const struct lowered *lowered,
                     struct frame_choices frames, struct import_progress progress,
                     struct error *err);
