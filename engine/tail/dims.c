#include "engine/tail/dims.h"

#include <stdio.h>

bool dims_check(struct dims dims, struct error *err)
{
    int64_t count = 1;
    for (int i = 0; i < dims.rank; i++) {
        if (dims.at[i] < 0)
            return fail(err, ERR_INVALID_MODEL, "the shape %s has a negative size",
                        dims_text(dims).text);
        if (dims.at[i] > DIMS_MAX_ELEMENTS || (count *= MAX(dims.at[i], 1)) > DIMS_MAX_ELEMENTS)
            return fail(err, ERR_TOO_LARGE, "the shape %s has more than %d elements",
                        dims_text(dims).text, DIMS_MAX_ELEMENTS);
    }
    return true;
}

int64_t dims_span(struct dims dims, int first, int end)
{
    int64_t count = 1;
    for (int i = first; i < end; i++)
        count *= dims.at[i];
    return count;
}

bool dims_equal(struct dims a, struct dims b)
{
    for (int i = 0; a.rank == b.rank && i < a.rank; i++)
        if (a.at[i] != b.at[i])
            return false;
    return a.rank == b.rank;
}

bool dims_axis(int rank, int64_t given, int *axis, struct error *err)
{
    if (given < -rank || given >= rank)
        return fail(err, ERR_INVALID_MODEL, "there is no axis %lld among %d", (long long)given,
                    rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return true;
}

bool dims_broadcast(struct dims a, struct dims b, struct dims *both, struct error *err)
{
    *both = a.rank > b.rank ? a : b;
    for (int back = 1; back <= MIN(a.rank, b.rank); back++) {
        int64_t left = a.at[a.rank - back];
        int64_t right = b.at[b.rank - back];
        if (left != right && left != 1 && right != 1)
            return fail(err, ERR_INVALID_MODEL, "the shapes %s and %s do not fit together",
                        dims_text(a).text, dims_text(b).text);
        both->at[both->rank - back] = left == 1 ? right : left;
    }
    return dims_check(*both, err);
}

bool dims_complete(struct dims *dims, int64_t count, struct error *err)
{
    struct dims asked = *dims;
    int open = -1;
    for (int i = 0; i < dims->rank && open < 0; i++)
        if (dims->at[i] == -1)
            dims->at[open = i] = 1;
    if (!dims_check(*dims, err))
        return false;
    if (open >= 0 && dims_count(*dims) > 0)
        dims->at[open] = count / dims_count(*dims);
    if (dims_count(*dims) != count)
        return fail(err, ERR_INVALID_MODEL, "%lld elements cannot take the shape %s",
                    (long long)count, dims_text(asked).text);
    return true;
}

struct shape dims_shape(struct dims dims)
{
    if (dims.rank == DIMS_UNKNOWN)
        return (struct shape){0, 0, 0};
    int32_t w = dims.rank >= 3 ? (int32_t)dims.at[dims.rank - 1] : 1;
    int32_t h = dims.rank >= 4 ? (int32_t)dims.at[dims.rank - 2] : 1;
    int plane_axes = CLAMP(dims.rank - 2, 0, 2);
    return (struct shape){(int32_t)dims_span(dims, 0, dims.rank - plane_axes), h, w};
}

struct dims_text dims_text(struct dims dims)
{
    struct dims_text out = {"(scalar)"};
    size_t used = 0;
    for (int i = 0; i < dims.rank && used < sizeof out.text; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%lld", i ? "x" : "",
                                 (long long)dims.at[i]);
    return out;
}

struct walk walk_broadcast(struct dims from, struct dims to)
{
    struct walk walk = {.dims = to};
    int64_t stride = 1;
    for (int back = 1; back <= from.rank; back++) {
        int64_t size = from.at[from.rank - back];
        walk.strides[to.rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return walk;
}

int32_t *walk_indexes(struct pool *pool, const struct walk *walk, struct error *err)
{
    int64_t count = dims_count(walk->dims);
    int32_t *indexes = POOL_NEW(pool, int32_t, (uint64_t)count, err);
    int64_t position[DIMS_MAX_RANK] = {0};
    int64_t index = walk->start;
    for (int64_t i = 0; indexes && i < count; i++) {
        indexes[i] = (int32_t)index;
        for (int axis = walk->dims.rank - 1; axis >= 0; axis--) {
            index += walk->strides[axis];
            if (++position[axis] < walk->dims.at[axis])
                break;
            index -= walk->strides[axis] * position[axis];
            position[axis] = 0;
        }
    }
    return indexes;
}

void walks_simplify(struct walk *walks, int count)
{
    struct dims from = walks[0].dims, to = {0};
    for (int axis = 0; axis < from.rank; axis++) {
        if (from.at[axis] == 1)
            continue;
        bool joins = to.rank > 0;
        for (int i = 0; joins && i < count; i++)
            joins = walks[i].strides[to.rank - 1] == walks[i].strides[axis] * from.at[axis];
        if (!joins)
            to.at[to.rank++] = 1;
        to.at[to.rank - 1] *= from.at[axis];
        for (int i = 0; i < count; i++)
            walks[i].strides[to.rank - 1] = walks[i].strides[axis];
    }
    for (int i = 0; i < count; i++)
        walks[i].dims = to.rank ? to : (struct dims){1, {1}};
}

int64_t walk_row_start(const struct walk *walk, int64_t row)
{
    int64_t index = walk->start;
    uint32_t rest = (uint32_t)row; /* 64-bit division is a library call on the board */
    for (int axis = walk->dims.rank - 2; axis >= 0; axis--) {
        index += rest % (uint32_t)walk->dims.at[axis] * walk->strides[axis];
        rest /= (uint32_t)walk->dims.at[axis];
    }
    return index;
}
