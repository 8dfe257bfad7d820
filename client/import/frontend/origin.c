/* What a value is of the tensor that it rearranges. */
#include "client/import/frontend/operators.h"

static int64_t origin_index(const struct value *x, int64_t i)
{
    return x->order ? x->order[i] : i;
}

bool value_is_channels_last(const struct builder *b, const struct value *x)
{
    if (x->numbers || x->dims.rank == DIMS_UNKNOWN)
        return false;
    struct shape shape = value_origin_shape(b, x);
    int64_t area = (int64_t)shape_area(shape);
    if (dims_count(x->dims) != shape.c * area)
        return false;
    for (int64_t pixel = 0; pixel < area; pixel++)
        for (int64_t c = 0; c < shape.c; c++)
            if (origin_index(x, pixel * shape.c + c) != c * area + pixel)
                return false;
    return true;
}

bool value_picks_channels(const struct builder *b, const struct value *x)
{
    struct shape from = value_origin_shape(b, x);
    struct shape to = dims_shape(x->dims);
    if (!x->order || from.h != to.h || from.w != to.w)
        return false;
    size_t area = shape_area(to);
    for (size_t first = 0; first < shape_count(to); first += area)
        for (size_t i = 0; i < area; i++)
            if ((size_t)x->order[first + i] != x->order[first] / area * area + i)
                return false;
    return true;
}

const struct value *value_origin(struct builder *b, const struct value *x)
{
    struct shape shape = value_origin_shape(b, x);
    return value_copy(b, &(struct value){{4, {1, shape.c, shape.h, shape.w}},
                                         .tensor = x->origin,
                                         .origin = x->origin,
                                         .nonnegative = x->nonnegative});
}
