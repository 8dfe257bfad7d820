/* What is wrong with a set of pictures, as far as it shows without a network. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"

/* Sets the summary's shortcomings, from a sample of the frames. */
bool inspect_pictures(const struct frames *frames, struct import_pictures *summary,
                      struct error *err);
