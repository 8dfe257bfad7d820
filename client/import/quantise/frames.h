/* The calibration pictures as the network's raw frames, one at a time. */
#pragma once

#include "base/options.h"
#include "client/import/float/float_runner.h"
#include "client/import/passes/lower.h"
#include "engine/meta/meta.h"

struct frames {
    const struct net *net;
    const struct meta *meta;
    struct text_list paths; /* with none, the frames are seeded noise */
    bool all_raw;           /* whatever the files' names say */
    size_t count;           /* from frames_count */

    size_t given;
    int next_path;
    FILE *raw; /* the file of raw frames being read */
    size_t raw_left;
};

/* Fails on a file that is missing, or that does not hold whole frames. */
bool frames_count(struct frames *frames, struct error *err);

/* Fills net_frame_bytes(). */
bool frames_next(struct frames *frames, uint8_t *frame, struct error *err);

void frames_close(struct frames *frames);

/* Gives a frame the contrast of a vivid photograph. Returns false if it has that already. */
bool raise_contrast(const struct net *net, uint8_t *frame);

/* Gives a frame to a runner of the lowered graph, or normalised to one of the `source` graph. */
void feed_lowered(const struct lowered *lowered, struct float_runner *runner, const uint8_t *frame);
void feed_source(const struct lowered *lowered, const struct graph *source,
                 struct float_runner *runner, const uint8_t *frame);
