/*
 * Resize and Upsample. Repeating pixels is exactly a deconvolution. Interpolation is not: at the
 * edges it repeats the last pixel where a deconvolution would blend with zero.
 */
#include "client/import/onnx/onnx.h"

#include <math.h>
#include <string.h>

/* The input position that nearest-neighbour resizing takes for an output position. */
static double nearest_source(const struct onnx_node *node, double at, double scale, double size,
                             double new_size)
{
    if (node->opset < 11)
        return floor(at / scale);
    const char *mode = onnx_text(node, "coordinate_transformation_mode", "half_pixel");
    double place = strcmp(mode, "asymmetric") == 0      ? at / scale
                   : strcmp(mode, "align_corners") == 0 ? at * (size - 1) / MAX(new_size - 1, 1)
                   : strcmp(mode, "tf_half_pixel_for_nn") == 0 ? (at + 0.5) / scale
                   : strstr(mode, "half_pixel")                ? (at + 0.5) / scale - 0.5
                                                               : -size;
    const char *rounding = onnx_text(node, "nearest_mode", "round_prefer_floor");
    place = strcmp(rounding, "floor") == 0               ? floor(place)
            : strcmp(rounding, "ceil") == 0              ? ceil(place)
            : strcmp(rounding, "round_prefer_ceil") == 0 ? floor(place + 0.5)
                                                         : ceil(place - 0.5);
    return CLAMP(place, 0, size - 1);
}

/* Whether resizing an axis just repeats each of its elements equally often. */
static bool repeats(const struct onnx_node *node, int64_t size, int64_t new_size, double scale)
{
    if (new_size < size || new_size % size || new_size > WINDOW_MAX)
        return false;
    if (size == 1 || (size == new_size && scale == 1))
        return true;
    for (int64_t at = 0; at < new_size; at++) {
        int64_t source = at / (new_size / size);
        if (nearest_source(node, (double)at, scale, (double)size, (double)new_size) !=
            (double)source)
            return false;
    }
    return onnx_text_is(node, "mode", "nearest", "nearest");
}

/* The result's shape and each axis's scale, from wherever the opset has them. */
static bool read_resizing(struct onnx_node *node, struct dims *dims, double *scales)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, "scales");
    const struct value *input = onnx_input(node, node->opset < 11 ? 1 : 2);
    const float *factors = attribute ? attribute->floats : input ? input->numbers : NULL;
    int64_t factor_count = attribute ? (int64_t)attribute->n_floats
                           : input   ? dims_count(input->dims)
                                     : 0;
    struct ints sizes;
    struct ints axes;
    if (!onnx_ints(node, "sizes", 3, &sizes) || !onnx_ints(node, "axes", NO_INPUT, &axes))
        return false;
    *dims = node->x->dims;
    int count = axes.count ? axes.count : dims->rank;
    if (sizes.count ? sizes.count != count : !factors || factor_count != count)
        return fail(node->b->err, ERR_INVALID_MODEL,
                    "it needs a scale or a size for each of %d axes", count);
    for (int i = 0; i < count; i++) {
        int axis;
        if (!dims_axis(dims->rank, axes.count ? axes.at[i] : i, &axis, node->b->err))
            return false;
        float size = (float)node->x->dims.at[axis];
        dims->at[axis] = axis == 0     ? dims->at[0]
                         : sizes.count ? sizes.at[i]
                                       : onnx_whole(size * factors[i]);
        scales[axis] = sizes.count ? (double)dims->at[axis] / size : factors[i];
    }
    return true;
}

const struct value *onnx_resize(struct onnx_node *node)
{
    struct dims in = node->x->dims;
    struct dims dims;
    double scales[DIMS_MAX_RANK] = {1, 1, 1, 1};
    if (!read_resizing(node, &dims, scales))
        return NULL;
    if (!onnx_text_is(node, "keep_aspect_ratio_policy", "stretch", "stretch"))
        return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS,
                                "TIDL has no keep_aspect_ratio_policy");
    if (value_is_planes(node->x) && in.rank == 4 && dims.at[1] == in.at[1] &&
        !onnx_text_is(node, "coordinate_transformation_mode", "", "tf_crop_and_resize") &&
        repeats(node, in.at[2], dims.at[2], scales[2]) &&
        repeats(node, in.at[3], dims.at[3], scales[3]))
        return emit_repeat(node->b, node->x, (int32_t)(dims.at[2] / in.at[2]),
                           (int32_t)(dims.at[3] / in.at[3]));
    return emit_unsupported(
        node->b, node->inputs, dims,
        "TIDL resizes only by repeating each pixel a whole number of times; use "
        "nearest-neighbour upsampling, or a ConvTranspose");
}
