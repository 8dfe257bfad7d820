/* Small networks with seeded random weights, for the self-test and for trying a daemon out. */
#pragma once

#include "engine/model/net.h"

enum sample_kind {
    SAMPLE_CLASSIFIER,  /* convolutions, a global pooling, 10 classes and SoftMax */
    SAMPLE_SEGMENTER,   /* a skip connection, a deconvolution and ArgMax over 4 classes */
    SAMPLE_DETECTOR,    /* four SSD heads and DetectionOutput, in interleaved groups */
    SAMPLE_EVERY_LAYER, /* every layer type that can run */
    SAMPLE_KIND_COUNT
};

const char *sample_kind_name(enum sample_kind kind);

/* A valid, calibrated network within TI's limits, for 3 planes of `side` x `side`, at least 16. */
struct net *sample_net(struct pool *pool, enum sample_kind kind, int side, uint64_t seed,
                       struct error *err);
