/*
 * Pruned weights, stored without their zeros. The axes are walked in a stated order, and some may
 * be cut into blocks, which adds an axis within the block. Each level of the walk is dense, or
 * lists for each place of the level above which of its indexes are present.
 */
#include "client/import/tflite/tflite.h"

enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS };
enum { LEVEL_IS_SPARSE, LEVEL_SIZE, LEVEL_SEGMENTS, LEVEL_INDEXES = 4 };

struct index_list {
    struct flat_vector items;
    struct number_type type;
};

struct sparse_level {
    bool is_sparse;
    int64_t size, stride; /* in the dense array */
    struct index_list segments, indexes;
};

struct expansion {
    struct sparse_level levels[DIMS_MAX_RANK];
    int depth;
    const struct value *values;
    struct value *dense;
    int64_t steps_left; /* since a damaged file's segments may overlap */
};

/* A union: the field says which width the table in the next has. */
static struct index_list read_list(struct flat_table level, int field)
{
    int64_t kind = flat_int(level, field, 1, 0);
    size_t size = kind == 3 ? 1 : kind == 2 ? 2 : 4;
    return (struct index_list){flat_vector(flat_table(level, field + 1), 0, size),
                               {NUMBER_UNSIGNED, size}};
}

/* -1 beyond its end. */
static int64_t list_at(struct index_list list, int64_t index)
{
    return (uint64_t)index < list.items.count
               ? (int64_t)number_from_bytes(list.type, flat_items(list.items), (size_t)index)
               : -1;
}

static bool read_levels(struct flat_table sparsity, struct dims dims, struct expansion *e)
{
    struct flat_vector order = flat_vector(sparsity, SPARSITY_ORDER, 4);
    struct flat_vector blocked = flat_vector(sparsity, SPARSITY_BLOCKED_AXES, 4);
    struct flat_vector stored = flat_vector(sparsity, SPARSITY_LEVELS, 4);
    if (order.count > DIMS_MAX_RANK || order.count != (size_t)dims.rank + blocked.count ||
        stored.count != order.count)
        return false;
    e->depth = (int)order.count;
    int64_t strides[DIMS_MAX_RANK];
    for (int axis = 0; axis < dims.rank; axis++)
        strides[axis] = dims_span(dims, axis + 1, dims.rank);
    /* The levels within blocks come last, and settle the sizes of those that go over blocks. */
    for (int i = e->depth - 1; i >= 0; i--) {
        struct flat_table table = flat_table_at(stored, i);
        int64_t walked = flat_int_at(order, i);
        int64_t axis = i < dims.rank ? walked : flat_int_at(blocked, walked - dims.rank);
        if (axis < 0 || axis >= dims.rank)
            return false;
        int64_t size = i < dims.rank ? dims.at[axis] : flat_int(table, LEVEL_SIZE, 4, 0);
        if (size < 1 || dims.at[axis] % size)
            return false;
        e->levels[i] = (struct sparse_level){flat_int(table, LEVEL_IS_SPARSE, 1, 0), size,
                                             strides[axis], read_list(table, LEVEL_SEGMENTS),
                                             read_list(table, LEVEL_INDEXES)};
        dims.at[axis] /= size;
        strides[axis] *= size;
    }
    return dims_count(dims) == 1;
}

/* `place` counts the places of the level above, and `offset` is that one's in the dense array. */
static bool expand(struct expansion *e, int depth, int64_t place, int64_t offset)
{
    if (depth == e->depth) {
        if (place >= dims_count(e->values->dims))
            return false;
        constant_set(e->dense, offset, constant_number(e->values, place));
        return true;
    }
    const struct sparse_level *level = &e->levels[depth];
    int64_t first = level->is_sparse ? list_at(level->segments, place) : place * level->size;
    int64_t end = level->is_sparse ? list_at(level->segments, place + 1) : first + level->size;
    for (int64_t at = first; at < end; at++) {
        int64_t index = level->is_sparse ? list_at(level->indexes, at) : at - first;
        if (index < 0 || index >= level->size || e->steps_left-- == 0 ||
            !expand(e, depth + 1, at, offset + index * level->stride))
            return false;
    }
    return first >= 0 && first <= end;
}

const struct value *tflite_densify(struct builder *b, struct flat_table sparsity,
                                   const struct value *values, struct dims dims)
{
    struct expansion e = {.values = values, .steps_left = DIMS_MAX_RANK * dims_count(dims)};
    if (!values || !(e.dense = emit_typed(b, dims, values->type)))
        return NULL;
    return read_levels(sparsity, dims, &e) && expand(&e, 0, 0, 0)
               ? e.dense
               : invalid(b, "its sparse numbers do not fit its shape %s; the file is damaged",
                         dims_text(dims).text);
}
