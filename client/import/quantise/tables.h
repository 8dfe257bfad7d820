/* Table layers. Their mappings undo the input's gains and centres, and apply the output's. */
#pragma once

#include "client/import/quantise/profile.h"

/* The least and the greatest value of a table's function over an interval. */
struct interval table_image(const struct node *node, int channel, struct interval input);

/* The part of `wide` beyond which the function is flat, compared with how it varies in `seen`. */
struct interval table_useful_input(const struct node *node, int channel, struct interval seen,
                                   struct interval wide);

/* The greatest magnitude of the function's slope over an interval. */
double table_steepest(const struct node *node, int channel, struct interval input);

/* Sets the layer's knots and mappings. `range` is what the top of its output stands for. */
bool table_quantise(struct pool *pool, const struct profile *profile, const struct node *node,
                    double range, struct layer *layer, struct error *err);
