/*
 * Which channels may be rescaled without changing the network's function. A table or a layer with
 * weights can undo any gain on its inputs and put any on its outputs. ReLU, PReLU, pooling, sums
 * and the moving layers pass a gain on, so the channels that they connect form a family and share
 * one.
 */
#pragma once

#include "client/import/quantise/profile.h"

/* A norm of this order stands in for the largest of many, and is smooth. */
enum { GAINS_NORM = 16 };

static inline double gains_norm_power(double x)
{
    x *= x;
    x *= x;
    x *= x;
    return x * x;
}

/* One for each of profile.channels. Only `head` and `ratio` matter in all but a family's head. */
struct gain_link {
    size_t head;
    double ratio;     /* this channel's gain over the head's */
    double low, high; /* the limits of the head's gain */
};

struct gain_link *gains_find_families(struct pool *pool, const struct profile *profile,
                                      struct error *err);

/* Gives the outputs of a node without weights its inputs' gains, but for a Concat's own factors. */
void gains_pass_on(const struct profile *profile, const struct node *node);

/*
 * Scales whole tensors, where nothing fixes their scale, so that their Qs are neither so low that
 * rounding them matters nor beyond the format. An output keeps its scale if any Q can hold it.
 */
bool gains_level_tensors(struct pool *pool, struct profile *profile, struct error *err);

/* Sets every channel's gain so that the rounding noise expected at the outputs is least. */
bool gains_equalise(struct profile *profile, int weight_bits, struct error *err);
