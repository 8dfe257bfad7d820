/*
 * A tensor uses all its levels only if each channel's centre is taken off. A table, a product or a
 * layer with weights can do that if every layer that it reaches can undo it. Sums, pooling and the
 * moving layers pass a centre on.
 *
 * Tables and products are lifted: their centre is their least value, and their type u8. Their
 * values mostly lie near that end, and averages and sums of them then do too.
 */
#pragma once

#include "client/import/quantise/profile.h"

/* Sets `is_shifted` and `is_unsigned`, and makes the network's lifted tensors u8. */
void centres_choose_tensors(struct profile *profile, struct lowered *lowered);

/* Whether the node is free to choose its output's centres. */
bool centres_are_chosen(const struct profile *profile, const struct node *node);

/* Gives the outputs of any other node the centres that follow from its inputs'. */
void centres_pass_on(const struct profile *profile, const struct node *node);

/*
 * Moves a lifted output's centres to whole steps, so that zero is exact. In a mask of one channel
 * zero goes between two levels instead, so that rounding changes no pixel's sign.
 */
void centres_align(const struct profile *profile, const struct node *node, double step);

/* Stores the offsets of a ChannelProduct or a StridedSlice, if it needs any. */
bool centres_encode(struct pool *pool, const struct profile *profile, const struct node *node,
                    struct layer *layer, struct error *err);
