/*
 * How the C66x firmware lays a layer's input out, so that each tap of a window is a fixed distance
 * from its output:
 *
 *  1. A stride is taken apart. Every phase of every channel becomes a *plane*, with its padding.
 *  2. A plane's rows lie end to end, `pitch` apart, so a run of pixels goes on from one row to the
 *     next. The outputs that it computes in the padding are dropped afterwards.
 *
 * A deconvolution runs as a convolution with an output for each phase of its stride.
 */
#pragma once

#include "engine/kernels/conv_axis.h"

enum { DSP_MAX_PHASES = 16, DSP_LEAST_FAST_WIDTH = 5 /* narrower rows are moved by plain C */ };

struct dsp_planes {
    struct conv_axis y, x;
    int32_t groups;
    int32_t channels, count; /* of a group */
    int32_t pitch;
};

/* For a Convolution, a Deconv2D or a Pooling over windows. False for a geometry that would be
 * nearly all padding, or has too many phases or taps. */
bool dsp_planes_of(const struct net *net, const struct layer *layer, struct dsp_planes *planes);

/* A plane for so many rows of outputs, with room for a run of pixels to overshoot. */
int32_t dsp_plane_bytes(const struct dsp_planes *planes, int32_t rows, int32_t overshoot);

/* The most rows of outputs whose plane fits; 0 or less if none does. */
int32_t dsp_rows_within(const struct dsp_planes *planes, int32_t bytes, int32_t overshoot);

/* From the first output of so many rows to the last. */
static inline int32_t dsp_run_pixels(const struct dsp_planes *planes, int32_t rows)
{
    return (rows - 1) * planes->pitch + planes->x.out;
}

/* Whether a plane's rows are the input's as they are. */
static inline bool dsp_rows_are_whole(const struct dsp_planes *planes)
{
    const struct conv_axis *x = &planes->x;
    return planes->y.stride == 1 && x->stride == 1 && x->origin == 0 && planes->pitch == x->in;
}

/* The rows that taps are in lie a multiple of this apart. */
static inline int32_t dsp_row_step(const struct conv_axis *y)
{
    return y->stride == 1 ? y->dilation : 1;
}

/* The pairs of neighbours that cover a channel's taps. */
int32_t dsp_window_pairs(const struct dsp_planes *planes);
