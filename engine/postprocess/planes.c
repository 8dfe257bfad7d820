#include "engine/postprocess/planes.h"

#include <stdlib.h>

bool planes_cover(struct planes planes, struct shape input)
{
    int64_t skew = (int64_t)planes.width * input.h - (int64_t)planes.height * input.w;
    return planes.width > 1 && planes.height > 1 && llabs(skew) <= MAX(input.w, input.h);
}

bool planes_of(const struct frame_output *output, const struct decode *decode, struct shape input,
               struct planes *planes)
{
    int32_t dims[3];
    if (!output_dims(output, 3, dims))
        return false;
    struct planes first = {dims[0], dims[1], dims[2], (size_t)dims[1] * (size_t)dims[2], 1};
    struct planes last = {dims[2], dims[0], dims[1], 1, (size_t)dims[2]};
    /* A layer's channels always come first. */
    bool is_last =
        output->layer < 0 &&
        (decode->channels_last || (planes_cover(last, input) && !planes_cover(first, input)));
    *planes = is_last ? last : first;
    return true;
}
