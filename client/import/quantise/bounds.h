/* What a layer's weights alone say of its outputs before the activation, without any picture. */
#pragma once

#include "client/import/quantise/profile.h"

/* Sets every channel's `possible`: in an input what its type can hold, and elsewhere anything. */
void bounds_note_inputs(const struct profile *profile, const struct lowered *lowered);

/* The deviation that unrelated inputs would give; 0 for a node without weights. */
double bounds_deviation(const struct profile *profile, const struct node *node, size_t output);

/*
 * What the weights can make of the values that their input can have. Near the network's input that
 * is less than few pictures would suggest, and it is there that noise does most harm.
 */
struct interval bounds_possible(const struct profile *profile, const struct node *node,
                                size_t output);
