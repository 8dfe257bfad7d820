/* A call's pictures and raw frames, and how they become a network's input. */
#pragma once

#include "daemon/codec/fields.h"
#include "daemon/service/shared_memory.h"

struct frame_input {
    const char *name; /* of the network's input; may be NULL if it is the only one */
    bool is_raw;
    bool may_be_raw;        /* its first bytes are a file's, but a raw frame could begin so too */
    struct picture picture; /* only `data`, if it is raw */

    /* What the caller says that a raw tensor is. */
    struct field_list shape; /* of int32_t */
    const char *dtype;

    struct memory_span {
        const char *id;
        int32_t offset, size;
    } memory;
    struct memory_block *block; /* a reference, once `data` points into it */

    atomic_bool decoded; /* `raster` is ready, under the set's lock */
    struct raster raster;
};

struct input_set {
    struct service *service;
    struct frame_input *items;
    int count;
    atomic_size_t held_bytes; /* by its call, which with the decoding must fit beside the models */

    /* A picture that is used more than once is decoded once, and kept here. */
    bool keeps_decoded;
    pthread_mutex_t lock;
    struct pool pool;
    size_t reserved; /* of the budget */
};

/* The set's inputs in the order of a network's. With one raw input, that is the whole frame. */
struct input_order {
    struct frame_input *items[NET_MAX_PORTS];
    bool is_raw[NET_MAX_PORTS];
    const uint8_t *whole_frame; /* if not NULL, nothing needs converting */
};

/* Takes references to shared memory. Call input_set_close even after a failure. */
bool input_set_open(struct input_set *set, struct error *err);
void input_set_close(struct input_set *set);

/* A set with its own copy of the bytes, in `pool`. */
bool input_set_copy(struct pool *pool, const struct input_set *set, struct input_set *copy,
                    struct error *err);

/* Checks names, sizes and types against the network. */
bool input_set_order(const struct input_set *set, const struct instance *instance,
                     struct input_order *order, struct error *err);

/* On any thread. `part` may be NULL. The region is that of the first input, if it is a picture. */
bool input_set_convert(struct input_set *set, const struct input_order *order,
                       const struct instance *instance, const struct picture_rect *part,
                       uint8_t *frame, struct picture_region *region, struct error *err);
