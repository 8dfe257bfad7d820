/* Where to cut values off: a narrower range has finer steps, and loses what lies beyond it. */
#pragma once

#include "client/import/quantise/profile.h"

/* The real magnitude, gains included, that the top of `levels` steps of a node's output stands for.
 */
double choose_output_range(const struct profile *profile, const struct node *node, int levels);

/* It includes zero. */
struct interval {
    double low, high;
};

struct interval interval_of(const float *values, size_t count);

/* The same for `weights`, which are the node's with the gains applied. */
struct interval choose_weight_range(const struct profile *profile, const struct node *node,
                                    const float *weights, int levels);
