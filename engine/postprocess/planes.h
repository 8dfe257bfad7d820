/* An output seen as planes of cells, whether its channels come first or last. */
#pragma once

#include "engine/meta/decode.h"
#include "engine/postprocess/output.h"

struct planes {
    int count, height, width;
    size_t plane_stride, cell_stride; /* in elements */
};

/* False if the output has more than three dimensions that matter. */
bool planes_of(const struct frame_output *output, const struct decode *decode, struct shape input,
               struct planes *planes);

/* Whether the cells are a grid over the input, with the same stride in both directions. */
bool planes_cover(struct planes planes, struct shape input);
