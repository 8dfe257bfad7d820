/* A sample of the windows that a layer's weights meet in its 8-bit input. */
#pragma once

#include "client/import/quantise/batch.h"

/* Where a window's first tap lies. */
struct window_corner {
    const uint8_t *frame;
    int32_t y, x;
};

struct windows {
    struct shape in;
    struct node_window window;
    enum dtype dtype;
    size_t count; /* as many of each frame, in the order of the frames */
    struct window_corner *corners;
};

/* How many of each frame there are in a sample of at most `most`. */
static inline size_t windows_of_frame(size_t area, size_t frames, size_t most)
{
    return MIN(area, most / frames);
}

/* The place in an output's plane of a sample's window, with `each` of them in a frame. */
size_t windows_position(size_t area, size_t each, size_t index);

/* For a convolution or an inner product whose input is the network's `tensor` in the batch. */
bool windows_choose(struct pool *pool, const struct graph *graph, const struct node *node,
                    const struct batch *batch, int tensor, size_t most, struct windows *windows,
                    struct error *err);

/* What one weight meets in each. `tap` counts input channels, then the kernel's rows and columns.
 */
void windows_gather(const struct windows *windows, size_t tap, int16_t *seen);

/* Of at most 32,768 gathered values. */
int32_t windows_sum(const int16_t *seen, size_t count);
int32_t windows_dot(const int16_t *a, const int16_t *b, size_t count);

/* Replaces the lower triangle of a covariance C by the L for which C = LL' (Cholesky). */
void windows_factorise(double *matrix, size_t size);
