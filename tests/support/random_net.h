/* Seeded random networks, valid and calibrated. */
#pragma once

#include "base/rng.h"
#include "engine/model/net.h"

struct random_net_options {
    int layers;            /* about this many that compute */
    bool extreme;          /* odd geometry, extreme weights and ranges that clip */
    bool within_ti_limits; /* every layer can run on an EVE and on a DSP */
    bool extended;         /* with the layer types that TI's library lacks */
};

/* A branching network of every layer type. Fails the calling test if it cannot be built. */
struct net *random_net(struct pool *pool, uint64_t seed, struct random_net_options options);

/* A raw frame of noise for the network. */
uint8_t *random_frame(struct pool *pool, const struct net *net, uint64_t seed);
