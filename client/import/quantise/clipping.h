/* Where to cut weights off: a narrower range has finer steps, and loses what lies beyond it. */
#pragma once

#include "client/import/quantise/profile.h"

/* It includes zero. */
struct interval clipping_interval(const float *values, size_t count);

/* `weights` are the node's with the gains applied. */
struct interval clipping_choose_range(const struct profile *profile, const struct node *node,
                                      const float *weights, int levels);
