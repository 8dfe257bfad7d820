/*
 * One frame, or one region of it, through one model: converted when it is next in line, run on the
 * cores, and finished with the float tail and the post-processor. Only `done` is on the loop.
 */
#pragma once

#include "daemon/infer/inputs.h"
#include "daemon/infer/result.h"

/* The caller zeroes it and fills the first part, with the frame's own settings such as its
 * deadline. */
struct inference {
    struct instance *instance;
    struct input_set *inputs;
    const struct input_order *order;
    const struct picture_rect *part; /* NULL for the whole picture */
    struct layer_set trace;          /* unlike the frame's, it may have Data layers */
    bool labelled;
    struct postprocess_options options;
    bool copies_outputs; /* so that the result may outlive the run */
    bool previews;
    void (*done)(struct inference *run);
    struct frame frame;

    struct result *result; /* a reference; complete if frame.status is FRAME_DONE */

    /* Its own. */
    struct job job;
    uint8_t *converted;
    void *tail_memory;
    bool watches_logits;
};

/* If it fails, `done` does not come. Call inference_release either way. */
bool inference_submit(struct inference *run, struct error *err);

/* Frees the tensors that a result borrows, and the reference to that. */
void inference_release(struct inference *run);

/* About what a run holds, traces apart; and what its result keeps with `copies_outputs`. */
uint64_t inference_bytes(const struct instance *instance, const struct input_order *order,
                         bool labelled);
uint64_t inference_result_bytes(const struct instance *instance);
