/*
 * Other views of a picture. Where pictures are few or dull they stand in for those that the user
 * did not give, both to calibrate on and to find out what such pictures would do to the package.
 */
#pragma once

#include "engine/model/net.h"

enum view {
    VIEW_PLAIN,
    VIEW_VIVID,      /* with the brightness and contrast of an ordinary photograph */
    VIEW_CLOSE,      /* vivid, a part of it enlarged and mirrored */
    VIEW_RECOLOURED, /* vivid, another part enlarged, and the planes exchanged */
    VIEW_SYNTHETIC,  /* a made-up picture in place of this one */
    VIEW_COUNT
};

/* Its views are made of its own elements, in other places. */
static inline bool view_is_of_vector(const struct tensor *input)
{
    return shape_area(input->shape) == 1 || (input->shape.c == 1 && input->shape.h == 1);
}

/* In steps. The deviation is that within a plane. */
struct exposure {
    double mean, deviation;
};

struct exposure view_exposure(const struct tensor *input, const uint8_t *element);

/* Changes a raw frame in place. The same seed gives the same view. */
bool view_apply(const struct net *net, enum view view, uint64_t seed, uint8_t *frame,
                struct error *err);
