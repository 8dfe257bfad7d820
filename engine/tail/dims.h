/* Shapes as frameworks have them: any number of axes, the first of which is usually the batch. */
#pragma once

#include "base/pool.h"
#include "engine/model/tensor.h"

enum { DIMS_MAX_RANK = 8, DIMS_MAX_ELEMENTS = 1 << 28, DIMS_UNKNOWN = -1 };

struct dims {
    int rank; /* or DIMS_UNKNOWN */
    int64_t at[DIMS_MAX_RANK];
};

#define UNKNOWN_DIMS ((struct dims){.rank = DIMS_UNKNOWN})

/* Sizes are not negative, and even without those that are 0 stay within DIMS_MAX_ELEMENTS. */
bool dims_check(struct dims dims, struct error *err);

/* The product of axes `first` up to but not including `end`, of checked dims. */
int64_t dims_span(struct dims dims, int first, int end);

static inline int64_t dims_count(struct dims dims)
{
    return dims_span(dims, 0, dims.rank);
}

bool dims_equal(struct dims a, struct dims b);

/* Counts a negative axis from the end, and checks it. */
bool dims_axis(int rank, int64_t given, int *axis, struct error *err);

/* NumPy's rule. */
bool dims_broadcast(struct dims a, struct dims b, struct dims *both, struct error *err);

/* Works out the one size that may be -1 so that there are `count` elements, and checks. */
bool dims_complete(struct dims *dims, int64_t count, struct error *err);

/* 1xCxHxW is CxHxW, 1xCxL is Cx1xL and 1xN is Nx1x1. Further axes multiply the channels. */
struct shape dims_shape(struct dims dims);

struct dims_text {
    char text[DIMS_MAX_RANK * 21];
};
struct dims_text dims_text(struct dims dims);

/* A regular walk through an array, which is how transposing, slicing and broadcasting read. */
struct walk {
    struct dims dims;
    int64_t start;
    int64_t strides[DIMS_MAX_RANK];
};

/* Every element of `from` in order, repeated as broadcasting it to `to` requires. */
struct walk walk_broadcast(struct dims from, struct dims to);

/* The index of each element visited. */
int32_t *walk_indexes(struct pool *pool, const struct walk *walk, struct error *err);

/* Drops axes of size 1, and joins neighbours that all `count` walks take as one. Leaves one or
 * more. */
void walks_simplify(struct walk *walks, int count);

/* Where the walk is at the start of a row, which runs along the last axis. */
int64_t walk_row_start(const struct walk *walk, int64_t row);
