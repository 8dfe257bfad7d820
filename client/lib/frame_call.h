/* From a caller's frame to calls of `infer`. */
#pragma once

#include "client/lib/client.h"

enum { FRAME_MAX_INPUTS = 16, FRAME_MAX_MODELS = 16 };

/* A frame of this release, whose bytes stay in place until its calls are done. */
struct held_frame {
    struct tidld_frame frame;
    struct tidld_frame *inputs; /* the frame itself, or its several; `data` is set in each */
    size_t input_count;
    struct payload *payload;
};

/*
 * `size` is that of the caller's structs. With `may_borrow` the caller's bytes outlast the calls.
 * Release the payload afterwards, even after a failure.
 */
bool frame_hold(struct tidld *client, const struct tidld_frame *given, size_t size, bool may_borrow,
                struct held_frame *held, struct error *err);

/* The frame's models are numbered from 0: `model`, and then those of `also`. */
const char *frame_model(const struct tidld_frame *frame, size_t index);

/* Starts one call for `count` of the models, from `first` on. */
bool frame_start_call(struct tidld *client, const struct held_frame *held, size_t first,
                      size_t count, struct client_call *call, struct error *err);
