#include "engine/model/resize.h"

/* The divisor is even, so that half a position can be added exactly. */
static struct axis_map unrounded(enum resize_coordinates coordinates, int32_t in, int32_t out)
{
    const struct axis_map at_origin = {0, 0, 2};
    switch (coordinates) {
    case RESIZE_PYTORCH_HALF_PIXEL:
        return out == 1 ? at_origin : (struct axis_map){in - out, 2 * in, 2 * out};
    case RESIZE_HALF_PIXEL:
        return (struct axis_map){in - out, 2 * in, 2 * out};
    case RESIZE_ALIGN_CORNERS:
        return out == 1 ? at_origin : (struct axis_map){0, 2 * (in - 1), 2 * (out - 1)};
    case RESIZE_TF_HALF_PIXEL:
        return (struct axis_map){in, 2 * in, 2 * out};
    case RESIZE_ASYMMETRIC:
        break;
    }
    return (struct axis_map){0, 2 * in, 2 * out};
}

struct axis_map resize_axis(enum resize_coordinates coordinates, enum resize_rounding rounding,
                            int32_t in, int32_t out)
{
    struct axis_map map = unrounded(coordinates, in, out);
    const int32_t nudges[] = {[RESIZE_FLOOR] = 0,
                              [RESIZE_CEIL] = map.divisor - 1,
                              [RESIZE_ROUND_DOWN] = map.divisor / 2 - 1,
                              [RESIZE_ROUND_UP] = map.divisor / 2};
    map.start += nudges[rounding];
    return map;
}
