/* Pictures and files of raw frames, as the network's raw frames. */
#pragma once

#include "base/options.h"
#include "client/import/float/float_runner.h"
#include "client/import/input_files.h"
#include "client/import/passes/lower.h"
#include "client/import/quantise/views.h"
#include "engine/meta/meta.h"

struct frames {
    const struct net *net;
    const struct meta *meta;
    /* One list, or one for each input. With none, the frames are seeded noise. */
    int list_count;
    struct input_files lists[NET_MAX_PORTS];
    size_t count;       /* from frames_count */
    const size_t *kept; /* the `count` frames of the lists that are used; NULL for all */
};

/* One frame to run: a picture in one of its views. */
struct frame_choice {
    const struct frames *frames;
    size_t index; /* past the last frame it starts again, with other seeds for the views */
    enum view view;
};

struct frame_choices {
    struct frame_choice *items;
    size_t count;
};

/* Fails on a file that is missing, or that does not hold whole frames. */
bool frames_count(struct pool *pool, struct frames *frames, struct error *err);

/* What one list has for a frame, whether kept or not: a picture's file, or raw elements. */
bool frames_read_stored(struct pool *pool, const struct frames *frames, int list, size_t index,
                        struct bytes *stored, struct error *err);

/* Fills net_frame_bytes(). Any number of threads may read at once. */
bool frames_read(struct frame_choice choice, uint8_t *frame, struct error *err);

/* Reads frame `index` of a file of frames of `size` bytes. */
bool frames_read_raw(const char *path, size_t index, uint8_t *frame, size_t size,
                     struct error *err);

/* Gives a frame to a runner of the lowered graph, or normalised to one of the `source` graph. */
void frames_feed_lowered(const struct lowered *lowered, struct float_runner *runner,
                         const uint8_t *frame);
void frames_feed_source(const struct lowered *lowered, const struct graph *source,
                        struct float_runner *runner, const uint8_t *frame);
