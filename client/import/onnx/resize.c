/* Resize and Upsample. */
#include "client/import/onnx/onnx.h"

#include <math.h>

enum { SYMMETRIC = RESIZE_TF_HALF_PIXEL + 1, CROP_AND_RESIZE };
enum mode { NEAREST, LINEAR, OLD_LINEAR, CUBIC };

struct resizing {
    struct dims dims;
    double scales[DIMS_MAX_RANK];
    int mode, coordinates, rounding;
    bool antialias;
};

static bool read_modes(struct onnx_node *node, struct resizing *r)
{
    /* In the order of the enums, which have the defaults first. */
    static const char *const modes[] = {"nearest", "linear", "bilinear", "cubic", NULL};
    static const char *const coordinates[] = {
        "half_pixel",           "pytorch_half_pixel",   "align_corners",      "asymmetric",
        "tf_half_pixel_for_nn", "half_pixel_symmetric", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const enum resize_rounding rounding_of[] = {RESIZE_ROUND_DOWN, RESIZE_ROUND_UP,
                                                       RESIZE_FLOOR, RESIZE_CEIL};
    if ((r->mode = onnx_choice(node, "mode", modes)) < 0)
        return false;
    r->coordinates = RESIZE_ASYMMETRIC;
    r->rounding = RESIZE_FLOOR;
    if (node->opset < 11)
        return true;
    int rounding = onnx_choice(node, "nearest_mode", roundings);
    r->coordinates = onnx_choice(node, "coordinate_transformation_mode", coordinates);
    r->antialias = onnx_int(node, "antialias", 0);
    if (r->mode == NEAREST && rounding >= 0)
        r->rounding = (int)rounding_of[rounding];
    return rounding >= 0 && r->coordinates >= 0;
}

/* Sizes may be a box to fit into or to cover, with one scale for all their axes. */
static bool keep_aspect_ratio(struct onnx_node *node, unsigned axes, struct resizing *r)
{
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    int policy = onnx_choice(node, "keep_aspect_ratio_policy", policies);
    double scale = policy == 1 ? INFINITY : 0;
    for (int i = 0; i < r->dims.rank; i++)
        if (axes >> i & 1)
            scale = policy == 1 ? MIN(scale, r->scales[i]) : MAX(scale, r->scales[i]);
    for (int i = 0; policy > 0 && i < r->dims.rank; i++) {
        if (!(axes >> i & 1))
            continue;
        r->scales[i] = scale;
        r->dims.at[i] = llround(scale * (double)node->x->dims.at[i]);
    }
    return policy >= 0;
}

/* The result's shape and each axis's scale, from wherever the opset has them. */
static bool read_sizes(struct onnx_node *node, struct resizing *r)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, "scales", ATTRIBUTE_FLOATS);
    const struct value *input = onnx_input(node, node->opset < 11 ? 1 : 2);
    const float *factors = attribute ? attribute->floats : input ? input->numbers : NULL;
    int64_t factor_count = attribute ? (int64_t)attribute->n_floats
                           : input   ? dims_count(input->dims)
                                     : 0;
    struct ints sizes, axes;
    if (!onnx_ints(node, "sizes", 3, &sizes) || !onnx_ints(node, "axes", NO_INPUT, &axes))
        return false;
    r->dims = node->x->dims;
    int count = axes.count ? axes.count : r->dims.rank;
    if (dims_count(r->dims) == 0 ||
        (sizes.count ? sizes.count != count : !factors || factor_count != count))
        return fail(node->b->err, ERR_INVALID_MODEL,
                    "it needs a scale or a size for each of %d axes", count);
    unsigned sized = 0;
    for (int i = 0; i < count; i++) {
        int axis;
        if (!dims_axis(r->dims.rank, axes.count ? axes.at[i] : i, &axis, node->b->err))
            return false;
        double size = (double)node->x->dims.at[axis];
        if (axis == 0 && sizes.count && sizes.at[i] == node->batch && size == 1)
            continue; /* the batch that the model was traced with */
        double wanted = sizes.count ? (double)sizes.at[i] : (float)size * factors[i];
        if (!(wanted >= 1 && wanted <= DIMS_MAX_ELEMENTS))
            return fail(node->b->err, ERR_INVALID_MODEL, "axis %d cannot get %g elements", axis,
                        wanted);
        r->dims.at[axis] = (int64_t)wanted;
        r->scales[axis] = sizes.count ? wanted / size : factors[i];
        sized |= (sizes.count > 0 ? 1U : 0) << axis;
    }
    return keep_aspect_ratio(node, sized, r) && dims_check(r->dims, node->b->err);
}

static bool is_ratio_of_sizes(const struct onnx_node *node, const struct resizing *r, int axis)
{
    return (float)r->scales[axis] ==
           (float)((double)r->dims.at[axis] / (double)node->x->dims.at[axis]);
}

static struct axis_map map_axis(const struct onnx_node *node, const struct resizing *r, int axis)
{
    enum { FINEST = 1 << 12 };
    int32_t size = (int32_t)node->x->dims.at[axis], new_size = (int32_t)r->dims.at[axis];
    int32_t in = size, out = new_size;
    double scale = r->scales[axis];
    enum resize_rounding rounding = node->opset < 11 && r->mode == NEAREST && scale < 1
                                        ? RESIZE_CEIL
                                        : (enum resize_rounding)r->rounding;
    if (r->coordinates == RESIZE_PYTORCH_HALF_PIXEL && new_size == 1)
        return resize_axis(RESIZE_PYTORCH_HALF_PIXEL, rounding, in, 1);
    /* The simplest fraction that gives the scale. */
    for (int32_t parts = 1; !is_ratio_of_sizes(node, r, axis) && parts <= FINEST; parts++) {
        in = parts;
        out = (int32_t)CLAMP(round(scale * parts), 1, DIMS_MAX_ELEMENTS);
        if ((float)((double)out / in) == (float)scale)
            break;
    }
    bool halves = r->coordinates == SYMMETRIC || r->coordinates == RESIZE_PYTORCH_HALF_PIXEL;
    struct axis_map map = resize_axis(
        halves ? RESIZE_HALF_PIXEL : (enum resize_coordinates)r->coordinates, rounding, in, out);
    if (r->coordinates == SYMMETRIC)
        map.start += (int32_t)((int64_t)size * out - (int64_t)new_size * in);
    return map;
}

static const char *find_obstacle(const struct onnx_node *node, const struct resizing *r, int rows)
{
    if (r->mode == CUBIC || r->coordinates == CROP_AND_RESIZE)
        return "only nearest and linear resizing of whole planes are read";
    for (int axis = 0; axis < r->dims.rank; axis++) {
        if (r->scales[axis] == 1)
            continue;
        if (r->dims.rank != 4 || axis < rows || axis > rows + 1)
            return "only the rows and columns of four axes can be resized";
        if (r->antialias && r->mode != NEAREST && r->scales[axis] < 1)
            return "shrinking with antialias is not read";
        if (r->coordinates == RESIZE_ALIGN_CORNERS && !is_ratio_of_sizes(node, r, axis))
            return "runtimes disagree on align_corners with a scale that gives no whole size; "
                   "export it with sizes";
    }
    return NULL;
}

const struct value *onnx_resize(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct resizing r = {.scales = {1, 1, 1, 1, 1, 1, 1, 1}};
    if (!read_modes(node, &r) || !read_sizes(node, &r))
        return NULL;
    int rows = r.scales[1] != 1 ? 1 : 2;
    const char *obstacle = find_obstacle(node, &r, rows);
    if (obstacle)
        return emit_refused(b, node->inputs, r.dims, reason_of(obstacle));
    if (r.dims.rank != 4)
        return emit_identity(b, node->x);
    struct resize_spec spec = {r.dims.at[rows], r.dims.at[rows + 1], map_axis(node, &r, rows),
                               map_axis(node, &r, rows + 1), r.mode != NEAREST};
    if (rows == 2)
        return emit_resize(b, node->x, &spec);
    return emit_transpose(b, emit_resize(b, emit_transpose(b, node->x, TO_PLANES), &spec),
                          TO_CHANNELS_LAST);
}
