/* Rearrangements that TI's layers lack: as a strided slice, or else as an operator of the tail. */
#include "client/import/frontend/operators.h"

#include <stdio.h>

enum { MAX_LISTED_INDEXES = 1 << 16 };

/* The regular walk that visits these indexes, if there is one. */
static bool find_walk(const int32_t *indexes, int64_t count, struct walk *walk)
{
    int64_t sizes[DIMS_MAX_RANK], strides[DIMS_MAX_RANK];
    int rank = 0;
    for (int64_t block = 1; block < count; block *= sizes[rank++]) {
        int64_t stride = indexes[block] - indexes[0], size = 2;
        while (size * block < count && indexes[size * block] == indexes[0] + size * stride)
            size++;
        if (rank == DIMS_MAX_RANK || count % (size * block))
            return false;
        for (int64_t i = block; i < size * block; i++)
            if (indexes[i] != indexes[i - block] + stride)
                return false;
        sizes[rank] = size;
        strides[rank] = stride;
    }
    *walk = (struct walk){{rank}, indexes[0]};
    for (int i = 0; i < rank; i++) {
        walk->dims.at[i] = sizes[rank - 1 - i];
        walk->strides[i] = strides[rank - 1 - i];
    }
    return true;
}

/* Whether each axis of `to` steps along the same axis of `from`. */
static bool find_axes(const struct walk *walk, const int32_t *indexes, struct shape from,
                      struct shape to, struct axis_map axes[AXIS_COUNT])
{
    const int64_t sizes[] = {from.c, from.h, from.w}, counts[] = {to.c, to.h, to.w};
    const int64_t units[] = {(int64_t)shape_area(from), from.w, 1};
    const int64_t blocks[] = {(int64_t)shape_area(to), to.w, 1};
    struct walk both[] = {*walk, {{3, {to.c, to.h, to.w}}, walk->start}};
    for (int i = 0; i < AXIS_COUNT; i++) {
        int64_t start = walk->start / units[i] % sizes[i];
        int64_t step = counts[i] > 1 ? indexes[blocks[i]] / units[i] % sizes[i] - start : 1;
        int64_t last = start + step * (counts[i] - 1);
        if (last < 0 || last >= sizes[i])
            return false;
        axes[i] = (struct axis_map){(int32_t)start, (int32_t)step};
        both[1].strides[i] = step * units[i];
    }
    walks_simplify(&both[0], 1);
    walks_simplify(&both[1], 1);
    bool same = dims_equal(both[0].dims, both[1].dims);
    for (int i = 0; same && i < both[0].dims.rank; i++)
        same = both[0].strides[i] == both[1].strides[i] || both[0].dims.at[i] == 1;
    return same;
}

/* Whether the picks take the same indexes of the middle axis for every index of the others. */
static bool picks_along(const int32_t *picks, int64_t count, struct dims around)
{
    int64_t inner = around.at[2], row = count / around.at[0];
    if (count % (around.at[0] * inner))
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = picks[i % row / inner * inner] / inner;
        if (index >= around.at[1] ||
            picks[i] != (i / row * around.at[1] + index) * inner + i % inner)
            return false;
    }
    return true;
}

static const struct value *gather(struct builder *b, const struct value *source,
                                  const int32_t *picks, struct dims dims, struct reason reason)
{
    struct dims in = source->dims, around = {3, {1, dims_count(in), 1}};
    int64_t count = dims_count(dims);
    for (int axis = 0; axis < in.rank; axis++) {
        struct dims tried = {
            3, {dims_span(in, 0, axis), in.at[axis], dims_span(in, axis + 1, in.rank)}};
        if (in.at[axis] > 1 && picks_along(picks, count, tried))
            around = tried;
    }
    int64_t listed = count / around.at[0] / around.at[2];
    if (listed > MAX_LISTED_INDEXES || around.at[1] > 1 << 24)
        return emit_refused(b, ONLY(source), dims, reason);
    struct value *indexes = emit_typed(b, (struct dims){1, {listed}}, NUMBERS_FLOAT);
    for (int64_t i = 0; indexes && i < listed; i++) {
        int64_t index = picks[i * around.at[2]] / around.at[2];
        constant_set(indexes, i, (long double)index);
    }
    return emit_gather(b, value_as(b, source, around), 1, indexes, dims);
}

const struct value *emit_stand_in(struct builder *b, const struct value *source,
                                  const int32_t *picks, const struct value *x)
{
    static const char key;
    char text[2 * sizeof(struct dims_text) + 100];
    snprintf(text, sizeof text,
             "no 8-bit layer rearranges %s into %s, and no later layer absorbs that",
             dims_text(source->dims).text, dims_text(x->dims).text);
    struct reason reason = {text, &key};
    const struct value *origin = value_origin(b, x);
    int64_t count = dims_count(x->dims);
    struct walk walk;
    if (!origin)
        return NULL;
    if (x->order && find_walk(x->order, count, &walk)) {
        struct node node = {NODE_STRIDED_SLICE, .input_count = 1, .inputs = {x->origin}};
        struct shape to = dims_shape(x->dims);
        if (x->dims.rank == 4 && x->dims.at[0] == 1 &&
            find_axes(&walk, x->order, value_shape(b, origin), to, node.axes))
            return emit_node(b, &node, x->dims, to);
        return emit_operation(b, graph_view_operation(&walk), ONLY(origin), x->dims, reason);
    }
    if (!x->order || !picks)
        return emit_operation(b, (struct tail_operation){TAIL_RESHAPE, x->dims},
                              x->order ? ONLY(source) : ONLY(origin), x->dims, reason);
    return find_walk(picks, count, &walk)
               ? emit_operation(b, graph_view_operation(&walk), ONLY(source), x->dims, reason)
               : gather(b, source, picks, x->dims, reason);
}
