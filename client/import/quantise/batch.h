/* The 8-bit network as far as it is quantised, run layer by layer on a sample of the frames. */
#pragma once

#include "client/import/quantise/frames.h"

/* A tensor in every frame, end to end. It is dropped after its last reader. */
struct batch_tensor {
    struct pool pool;
    uint8_t *elements;
    int last_reader;
};

struct batch {
    const struct net *net;
    size_t frames;
    struct batch_tensor tensors[NET_MAX_TENSORS];
};

/* The most bytes that a batch holds at once for each of its frames. */
uint64_t batch_frame_bytes(const struct net *net);

/* `batch` is zeroed, and is to be freed whatever the result. */
bool batch_start(struct batch *batch, const struct net *net, struct frame_choices frames,
                 struct error *err);

/* Layers are run in order, once they are final. Inputs that no later one reads are freed. */
bool batch_run_layer(struct batch *batch, int index, struct error *err);

uint8_t *batch_elements(const struct batch *batch, int tensor, size_t frame);

/* The real value of each element of a tensor, averaged over the frames. */
float *batch_mean(const struct batch *batch, struct pool *pool, int tensor, struct error *err);

void batch_free(struct batch *batch);
