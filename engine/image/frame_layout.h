/* Where the planes of a bare frame lie. */
#pragma once

#include "engine/image/picture.h"

/* Fills in the strides and offsets that were left out, and checks them against the data's size. */
bool frame_layout_resolve(const struct picture *frame, struct frame_layout *layout,
                          struct error *err);
