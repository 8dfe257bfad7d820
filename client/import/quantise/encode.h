/*
 * Real numbers as a layer's integers. TIDL truncates or rounds at every step from a Q to a factor.
 * Each function here chooses values at which that loses nothing, or allows for what it loses.
 */
#pragma once

#include "client/import/passes/lower.h"
#include "client/import/quantise/clipping.h"

/* A layer's parameters while they are being written. */
struct encoding {
    struct net *net;
    struct layer *layer;
    int bits;
    uint8_t *weights, *biases, *slopes;
    double weight_scale; /* stored steps per unit; weightsQ is only its rounded image */
};

/* Points the layer at new, zeroed parameters of the right width, and stores its slopes. */
bool encode_start(struct pool *pool, struct lowered *lowered, int layer, int bits,
                  struct encoding *encoding, struct error *err);

/*
 * Chooses the scale of the weights, their zero and the accumulators' range, such that the output's
 * top stands for about `range` and its Q is exact. The input's Q must be known.
 */
void encode_scales(struct encoding *encoding, const float *weights, struct interval kept,
                   double range);

/* Stores one weight, and returns the real value that it then has. */
float encode_weight(const struct encoding *encoding, size_t index, double weight);

/* Follows the weights. `biases` is used up. */
void encode_biases(const struct encoding *encoding, double *biases);

/* About the step that encode_range will give. */
double encode_step(enum dtype dtype, double range);

/* The stored range of a layer without weights, whose top stands for at least `range`. */
void encode_range(struct net *net, const struct layer *layer, double range);

/* The stored range of a layer that does not measure one. */
void encode_fixed_range(struct net *net, const struct layer *layer);

/* For a network without parameters: sets only how wide its weights are. */
void encode_width(struct net *net, int bits);

/* Rounds all weights without calibration: enough to count the zeros, not to run. */
bool encode_plainly(struct pool *pool, struct lowered *lowered, int bits, struct error *err);
