/* Runs the lowered float graph on pictures, on every core, and adds what it sees to a profile. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"
#include "client/import/quantise/profile.h"

/* Every picture has the same views. The sweep will run the first `sampled` frames. Fails if the
 * float model overflows. */
bool observe_pictures(struct pool *kept, struct profile *profile, const struct lowered *lowered,
                      struct frame_choices frames, size_t sampled, struct import_progress progress,
                      struct error *err);
