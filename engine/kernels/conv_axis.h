/*
 * The geometry that fast convolutions share. A stride is taken apart into *phases*, each a plane of
 * its own, and a deconvolution becomes a convolution for each phase of its output.
 */
#pragma once

#include "engine/kernels/arithmetic.h"

enum { NO_WEIGHT = -1 };

/* One axis of the convolution as it is run. */
struct conv_axis {
    int32_t in, out; /* sizes; `out` before pooling or upsampling */
    int32_t kernel, stride, dilation, origin;
    int32_t upsampling; /* a deconvolution's stride; 1 otherwise */
    int32_t phases;     /* tap i is in phase i % phases ... */
    int32_t halo;       /* ... at distance i * dilation / stride, which is at most this */
    bool unfolded;      /* then every distance is 0 */
};

/* The input position of the first element of a phase's plane. */
static inline int32_t phase_origin(const struct conv_axis *axis, int32_t phase)
{
    int32_t offset = phase * axis->dilation;
    return axis->origin + (axis->unfolded || !phase ? offset : offset % axis->stride);
}

/* Counts the distances that taps are at. With a stride, it counts those between them too. */
static inline int32_t distance_rank(const struct conv_axis *axis, int32_t tap)
{
    if (axis->unfolded)
        return 0;
    return axis->stride == 1 ? tap : tap * axis->dilation / axis->stride;
}

/* From a window's first tap to its last, in staged pixels. */
static inline int64_t window_reach(const struct conv_axis *y, const struct conv_axis *x,
                                   int32_t pitch)
{
    return (int64_t)y->halo * pitch + x->halo;
}

/* The positions of a phase's plane that are inside the input, and where the first comes from. */
struct inside {
    int32_t first, end, source;
};

/* For the `count` positions from output position `from` on. */
struct inside conv_axis_inside(const struct conv_axis *axis, int32_t phase, int32_t from,
                               int32_t count);

/* A layer's axes, as a convolution's.  */
void conv_axes(const struct net *net, const struct layer *layer, struct conv_axis *y,
               struct conv_axis *x);

static inline struct conv_axis conv_unfolded(struct conv_axis axis)
{
    axis.phases = axis.kernel;
    axis.halo = 0;
    axis.unfolded = true;
    return axis;
}

/* Whether its one phase is the input as it is. An unfolded axis has more, though it has no halo. */
static inline bool conv_axis_is_unpadded(const struct conv_axis *axis)
{
    return axis->stride == 1 && axis->phases == 1 && axis->origin == 0 &&
           axis->out + axis->halo == axis->in;
}

/* The narrowest rows that hold a phase's plane, if one row's padding can be the next one's too. */
int32_t conv_least_pitch(const struct conv_axis *x);

/* The stored tap that is tap `tap` of the convolution as run, for an output phase; or NO_WEIGHT. */
int32_t conv_stored_tap(const struct layer *layer, const struct conv_axis *axis, int32_t kernel,
                        int32_t pad, int32_t phase, int32_t tap);

/* Whether a Convolution has one window, and so is an InnerProduct with weights in the same order.
 */
bool conv_is_inner_product(const struct net *net, const struct layer *layer);
