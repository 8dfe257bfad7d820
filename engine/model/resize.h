/* Each framework's way of resizing, as the axis maps of a Resize layer. */
#pragma once

#include "engine/model/net.h"

/* Where output o of n lies among m inputs, under ONNX's names. */
enum resize_coordinates {
    RESIZE_HALF_PIXEL,         /* (o + 0.5) * m / n - 0.5: PyTorch, OpenCV, TensorFlow 2 */
    RESIZE_PYTORCH_HALF_PIXEL, /* the same, but 0 where n is 1 */
    RESIZE_ALIGN_CORNERS,      /* o * (m - 1) / (n - 1) */
    RESIZE_ASYMMETRIC,         /* o * m / n: TensorFlow 1, and PyTorch's nearest */
    RESIZE_TF_HALF_PIXEL,      /* (o + 0.5) * m / n: TensorFlow 2's nearest */
};

/* How the nearest input is picked. A bilinear Resize takes RESIZE_FLOOR, which changes nothing. */
enum resize_rounding { RESIZE_FLOOR, RESIZE_CEIL, RESIZE_ROUND_DOWN, RESIZE_ROUND_UP };

/*
 * `in` and `out` are the sizes. Where a model gives a scale that is not out / in, pass a fraction
 * equal to that scale instead, except with RESIZE_ALIGN_CORNERS. Both are at most 2^28.
 */
struct axis_map resize_axis(enum resize_coordinates coordinates, enum resize_rounding rounding,
                            int32_t in, int32_t out);
