/* The state of one `infer` call, shared by the files that read, run and answer it. */
#pragma once

#include "daemon/service/call.h"

struct inference {
    struct call *call;
    struct frame frame;
    struct job job;         /* decodes the picture, and later brings the frame back to the loop */
    struct layer_set trace; /* unlike the frame's, it has Data layers too */

    bool is_picture;
    struct picture picture;
    struct picture_region region;
    uint64_t decode_ns;
    struct list_node decoding; /* in the service's list */
    atomic_bool unwanted;      /* cancelled or replaced, so the decoder need not begin */
    bool overtaken;            /* a newer frame from its camera has gone to the cores */
    bool decoded;
};

/* Runs an `infer` call on call->instance. */
void inference_start(struct call *call);

/* Reads the arguments, given call->instance, and charges for the memory that the frame needs. */
bool inference_read(struct inference *inference, struct error *err);

/* Writes the result of a frame that is done. Large tensors are lent. */
void inference_write(const struct inference *inference, struct writer *out);
