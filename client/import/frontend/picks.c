/* Rearrangements that more than one framework has. */
#include "client/import/frontend/operators.h"

const struct value *emit_squeeze(struct builder *b, const struct value *x, unsigned axes)
{
    struct dims dims = {0};
    for (int i = 0; x && i < x->dims.rank; i++) {
        if (x->dims.at[i] != 1 && axes >> i & 1)
            return invalid(b, "axis %d of %s is not of size 1", i, dims_text(x->dims).text);
        if (x->dims.at[i] != 1 || (axes && !(axes >> i & 1)))
            dims.at[dims.rank++] = x->dims.at[i];
    }
    return emit_reshape(b, x, dims);
}

const struct value *emit_unsqueeze(struct builder *b, const struct value *x, unsigned axes)
{
    if (!x)
        return NULL;
    struct dims dims = {x->dims.rank + __builtin_popcount(axes)};
    if (dims.rank > DIMS_MAX_RANK)
        return invalid(b, "its output would have more than %d axes", DIMS_MAX_RANK);
    for (int i = 0, from = 0; i < dims.rank; i++)
        dims.at[i] = axes >> i & 1 || from == x->dims.rank ? 1 : x->dims.at[from++];
    return emit_reshape(b, x, dims);
}

const struct value *emit_expand(struct builder *b, const struct value *x, struct dims dims)
{
    if (!x || !dims_broadcast(x->dims, dims, &dims, b->err))
        return NULL;
    struct walk walk = walk_broadcast(x->dims, dims);
    return emit_walk(b, x, &walk);
}

/* Repeats each axis in turn, as a new axis before it. */
const struct value *emit_tile(struct builder *b, const struct value *x, struct dims repeats)
{
    if (x && repeats.rank != x->dims.rank)
        return invalid(b, "it has %d repeats for %d axes", repeats.rank, x->dims.rank);
    for (int axis = 0; x && axis < repeats.rank; axis++) {
        struct dims dims = x->dims;
        int64_t block = dims_span(dims, axis, dims.rank);
        struct walk walk = {
            {3, {dims_span(dims, 0, axis), repeats.at[axis], block}}, 0, {block, 0, 1}};
        dims.at[axis] *= repeats.at[axis];
        if (repeats.at[axis] != 1)
            x = emit_walk_as(b, x, &walk, dims);
    }
    return emit_identity(b, x);
}

void walk_slice(struct walk *walk, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t length = walk->dims.at[axis], backwards = step < 0;
    start += start < 0 ? length : 0;
    end += end < 0 ? length : 0;
    start = CLAMP(start, 0, length - backwards);
    end = CLAMP(end, -backwards, length - backwards);
    int64_t count = step > 0 ? DIVIDE_UP(end - start, step) : DIVIDE_UP(start - end, -step);
    walk->dims.at[axis] = CLAMP(count, 0, length);
    walk->start += start * walk->strides[axis];
    walk->strides[axis] *= count > 1 ? step : 0;
}

const struct value *emit_take(struct builder *b, const struct value *x, int axis,
                              const struct value *indexes)
{
    if (!x || !indexes)
        return NULL;
    int added = indexes->dims.rank;
    struct dims dims = {x->dims.rank - 1 + added};
    if (dims.rank > DIMS_MAX_RANK)
        return invalid(b, "its output would have more than %d axes", DIMS_MAX_RANK);
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = i < axis           ? x->dims.at[i]
                     : i < axis + added ? indexes->dims.at[i - axis]
                                        : x->dims.at[i - added + 1];
    if (!indexes->numbers)
        return emit_gather(
            b, x, axis,
            emit_host_pair(b, TAIL_MOD, indexes, emit_scalar(b, (float)x->dims.at[axis])), dims);
    int32_t *picks = dims_check(dims, b->err) ? SCRATCH(b, int32_t, dims_count(dims)) : NULL;
    if (!picks)
        return NULL;
    int64_t length = x->dims.at[axis], inner = dims_span(x->dims, axis + 1, x->dims.rank);
    int64_t each = dims_count(indexes->dims), count = dims_count(dims);
    for (int64_t run = 0; run * inner < count; run++) {
        int64_t index = constant_whole(indexes, run % each);
        if (index < -length || index >= length)
            return invalid(b, "axis %d of %s has no index %lld", axis, dims_text(x->dims).text,
                           (long long)index);
        int64_t first = (run / each * length + (index < 0 ? index + length : index)) * inner;
        for (int64_t i = 0; i < inner; i++)
            picks[run * inner + i] = (int32_t)(first + i);
    }
    return emit_pick(b, x, dims, picks);
}

const struct value *emit_take_positions(struct builder *b, const struct value *x,
                                        const struct value *positions)
{
    int last = positions->dims.rank - 1;
    if (last < 0 || positions->dims.at[last] < 1 || positions->dims.at[last] > x->dims.rank)
        return invalid(b, "%s are no positions in %s", dims_text(positions->dims).text,
                       dims_text(x->dims).text);
    int depth = (int)positions->dims.at[last];
    struct dims rows = {1, {dims_span(x->dims, 0, depth)}}, indexes = positions->dims;
    for (int i = depth; i < x->dims.rank; i++)
        rows.at[rows.rank++] = x->dims.at[i];
    indexes.rank--;
    int64_t strides[DIMS_MAX_RANK];
    for (int i = 0; i < depth; i++)
        strides[i] = dims_span(x->dims, i + 1, depth);
    positions = emit_host_pair(b, TAIL_MOD, positions,
                               emit_integers(b, (struct dims){1, {depth}}, x->dims.at));
    const struct value *steps = emit_host_pair(
        b, TAIL_MUL, positions, emit_integers(b, (struct dims){1, {depth}}, strides));
    return emit_take(b, emit_reshape(b, x, rows), 0,
                     emit_reduction(b, TAIL_REDUCE_SUM, steps, 1U << last, indexes));
}

/* Whether the targets are all of `x` but for a range along the axis. */
static bool is_range_along(struct dims dims, int axis, const int32_t *targets, int64_t count)
{
    int64_t outer = dims_span(dims, 0, axis), inner = dims_span(dims, axis + 1, dims.rank);
    int64_t run = count / outer, block = inner * dims.at[axis];
    if (count % (outer * inner) || targets[0] % inner || targets[0] + run > block)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (targets[i] != targets[0] + i / run * block + i % run)
            return false;
    return true;
}

static const struct value *assign_range(struct builder *b, const struct value *x, int axis,
                                        int64_t start, const struct value *updates)
{
    struct dims dims = x->dims;
    dims.at[axis] = dims_count(updates->dims) / (dims_count(dims) / dims.at[axis]);
    const int64_t edges[] = {0, start, start + dims.at[axis], x->dims.at[axis]};
    const struct value *items[3];
    struct value_list parts = {items};
    for (int i = 0; i < 3; i++) {
        struct walk walk = walk_broadcast(x->dims, x->dims);
        walk_slice(&walk, axis, edges[i], edges[i + 1], 1);
        if (edges[i] < edges[i + 1] &&
            !(items[parts.count++] =
                  i == 1 ? emit_reshape(b, updates, dims) : emit_walk(b, x, &walk)))
            return NULL;
    }
    return emit_concat(b, parts, axis);
}

const struct value *emit_assigned(struct builder *b, const struct value *x, const int32_t *targets,
                                  const struct value *updates)
{
    int64_t count = dims_count(updates->dims), size = dims_count(x->dims);
    for (int axis = 0; axis < x->dims.rank; axis++)
        if (is_range_along(x->dims, axis, targets, count))
            return assign_range(b, x, axis, targets[0] / dims_span(x->dims, axis + 1, x->dims.rank),
                                updates);
    const struct value *both[2];
    int32_t *picks = SCRATCH(b, int32_t, size);
    if (!picks || !(both[0] = emit_reshape(b, x, (struct dims){1, {size}})) ||
        !(both[1] = emit_reshape(b, updates, (struct dims){1, {count}})))
        return NULL;
    for (int64_t i = 0; i < size; i++)
        picks[i] = (int32_t)i;
    for (int64_t i = 0; i < count; i++)
        picks[targets[i]] = (int32_t)(size + i);
    const struct value *joined = emit_concat(b, (struct value_list){both, 2}, 0);
    return joined ? emit_pick(b, joined, x->dims, picks) : NULL;
}

/* Each position in the block is a strided slice, so an 8-bit network can do this anywhere. */
static const struct value *blocks_to_channels(struct builder *b, const struct value *x,
                                              int64_t side)
{
    struct value_list parts = {SCRATCH(b, const struct value *, side *side)};
    for (int64_t i = 0; parts.items && i < side * side; i++) {
        struct walk walk = walk_broadcast(x->dims, x->dims);
        walk.start = i / side * x->dims.at[3] + i % side;
        for (int axis = 2; axis < 4; axis++) {
            walk.dims.at[axis] /= side;
            walk.strides[axis] *= side;
        }
        if (!(parts.items[parts.count++] = emit_walk(b, x, &walk)))
            return NULL;
    }
    return parts.items ? emit_concat(b, parts, 1) : NULL;
}

const struct value *emit_blocks(struct builder *b, const struct value *x, int64_t side,
                                bool to_pixels, bool block_first)
{
    if (!x)
        return NULL;
    const int64_t *in = x->dims.at;
    if (x->dims.rank != 4 || side < 1 || side > 64 ||
        (to_pixels ? in[1] % (side * side) : in[2] % side + in[3] % side) != 0)
        return invalid(b, "%s does not divide into blocks of %lld", dims_text(x->dims).text,
                       (long long)side);
    int64_t area = in[2] * in[3], channels = in[1] / (side * side);
    if (!to_pixels && block_first)
        return blocks_to_channels(b, x, side);
    if (!to_pixels)
        return emit_walk_as(
            b, x,
            &(struct walk){{5, {in[0] * in[1], side, side, in[2] / side, in[3] / side}},
                           0,
                           {area, in[3], 1, side * in[3], side}},
            (struct dims){4, {in[0], in[1] * side * side, in[2] / side, in[3] / side}});
    int64_t across = block_first ? channels * area : area;
    struct walk walk = {
        {6, {in[0], channels, in[2], side, in[3], side}},
        0,
        {in[1] * area, block_first ? area : side * side * area, in[3], side * across, 1, across}};
    return emit_walk_as(b, x, &walk,
                        (struct dims){4, {in[0], channels, in[2] * side, in[3] * side}});
}

static int64_t index_inside(int64_t index, int64_t length, enum pad_mode mode)
{
    if (mode == PAD_EDGE || length == 1)
        return CLAMP(index, 0, length - 1);
    int64_t period = mode == PAD_WRAP ? length : 2 * (length - (mode == PAD_REFLECT));
    index = (index % period + period) % period;
    return index < length ? index : period - index - (mode == PAD_SYMMETRIC);
}

const struct value *emit_pad_from_inside(struct builder *b, const struct value *x,
                                         const int64_t *before, const int64_t *after,
                                         enum pad_mode mode)
{
    for (int axis = 0; x && axis < x->dims.rank; axis++) {
        if (before[axis] == 0 && after[axis] == 0)
            continue;
        struct dims dims = x->dims;
        int64_t cut = MAX(-before[axis], 0), length = dims.at[axis] - cut + MIN(after[axis], 0);
        dims.at[axis] += before[axis] + after[axis];
        if (length < 1)
            return invalid(b, "nothing is left of axis %d to pad with", axis);
        struct value *indexes = emit_typed(b, (struct dims){1, {dims.at[axis]}}, NUMBERS_INT64);
        if (!indexes)
            return NULL;
        for (int64_t i = 0; i < dims.at[axis]; i++)
            constant_set(indexes, i,
                         (long double)(cut + index_inside(i - MAX(before[axis], 0), length, mode)));
        x = emit_take(b, x, axis, indexes);
    }
    return emit_identity(b, x);
}
