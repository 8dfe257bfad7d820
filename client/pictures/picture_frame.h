/* A picture as libtidld's callers describe it. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/image/picture.h"

/* The data and its layout are left to the caller, as a frame has two ways to give them. */
static inline void picture_describe_frame(const struct picture *picture, struct tidld_frame *frame)
{
    frame->format = picture_format_name(picture->format);
    frame->width = (int)picture->width;
    frame->height = (int)picture->height;
    frame->bt709 = picture->colour.matrix == YUV_BT709;
    frame->full_range = picture->colour.full_range;
}
