/* Estimated times on a board. docs/placement.md says how the model was fitted, and its error. */
#pragma once

#include "engine/place/target.h"

/*
 * Nanoseconds for one frame through one layer. Without TI's library, a DSP runs tidld's firmware, a
 * cpu is a Cortex-A15, and an EVE has the speed that it announces. Without parameters, no weight is
 * taken to be zero.
 */
uint64_t cost_of_layer(const struct place_target *target, enum core_kind kind,
                       const struct net *net, int layer);

/* The same if only this share of the layer's weights, from 0 to 1, were not zero. */
uint64_t cost_of_layer_at_density(const struct place_target *target, enum core_kind kind,
                                  const struct net *net, int layer, double nonzero_share);

/* How far a network's time may be from its estimate, going by networks left out of the fit. For
 * tidld's firmware that time is the simulator's. */
struct cost_range {
    uint64_t low_ns, high_ns;
};
struct cost_range cost_range_of(const struct place_target *target, enum core_kind kind,
                                uint64_t ns);

/* Handing a tensor from one group to another. */
uint64_t cost_of_handover(const struct tensor *tensor);

/* Under TI's library a layer's time is a sum: so much of each term, at a price for each kind. */
enum cost_term {
    COST_POINT_MAC,     /* non-zero, in a 1x1 convolution or an inner product */
    COST_WINDOW_MAC,    /* non-zero, in a larger kernel */
    COST_DEPTHWISE_MAC, /* non-zero, where an output channel reads one input channel */
    COST_WEIGHT,        /* non-zero, of a convolution */
    COST_POOLED,        /* input element of a Pooling layer */
    COST_CLASS,         /* of a SoftMax */
    COST_SCORE,         /* input element of a DetectionOutput */
    COST_ELEMENT,       /* read by any other layer */
    COST_LAYER,
    COST_TERM_COUNT
};

struct cost_terms {
    double of[COST_TERM_COUNT];
};

struct cost_terms cost_terms_of_layer(const struct net *net, int index);

/* Nanoseconds for one of each term, on an EVE or a DSP. */
struct cost_terms cost_prices(enum core_kind kind);
