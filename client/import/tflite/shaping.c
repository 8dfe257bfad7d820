/* TFLite's operators that ask for shapes or move elements. */
#include "client/import/tflite/tflite.h"

enum { DEPTH_TO_SPACE = 5, PADV2 = 60, MIRROR_PAD = 100, SPLIT_V = 102 };

static const struct value *reshape(struct tflite_reader *r)
{
    struct flat_vector given = flat_vector(r->options, 0, 4);
    struct dims dims = {(int)MIN(given.count, DIMS_MAX_RANK)};
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = flat_int_at(given, i);
    if (tflite_has_input(r, 1) && !tflite_list(r, 1, &dims))
        return NULL;
    return emit_reshape(r->b, tflite_input(r, 0), dims);
}

static const struct value *squeeze(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    struct flat_vector given = flat_vector(r->options, 0, 4);
    unsigned axes = 0;
    for (int i = 0, axis; x && (size_t)i < given.count; i++) {
        if (!dims_axis(x->dims.rank, flat_int_at(given, i), &axis, r->b->err))
            return NULL;
        axes |= 1U << axis;
    }
    return emit_squeeze(r->b, x, axes);
}

static const struct value *with_new_axis(struct builder *b, const struct value *x, int64_t given)
{
    int axis;
    return x && dims_axis(x->dims.rank + 1, given, &axis, b->err) ? emit_unsqueeze(b, x, 1U << axis)
                                                                  : NULL;
}

static const struct value *expand_dims(struct tflite_reader *r)
{
    struct dims list;
    return tflite_list(r, 1, &list) ? with_new_axis(r->b, tflite_input(r, 0), list.at[0]) : NULL;
}

static const struct value *transpose(struct tflite_reader *r)
{
    struct dims order;
    return tflite_list(r, 1, &order) ? emit_transpose(r->b, tflite_input(r, 0), order) : NULL;
}

static const struct value *shape(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    int64_t sizes[DIMS_MAX_RANK];
    for (int i = 0; x && i < x->dims.rank; i++)
        sizes[i] = x->dims.at[r->planes ? TO_CHANNELS_LAST.at[i] : i];
    return x ? emit_integers(r->b, (struct dims){1, {x->dims.rank}}, sizes) : NULL;
}

/* CONCATENATION, and PACK, which first gives each input the axis. */
static const struct value *join(struct tflite_reader *r)
{
    bool packs = r->op->layout == LAYOUT_STORED;
    int64_t given = flat_int(r->options, packs, 4, 0);
    struct value_list inputs = {SCRATCH(r->b, const struct value *, r->inputs.count + 1),
                                MAX((int)r->inputs.count, 1)};
    for (int i = 0; inputs.items && i < inputs.count; i++) {
        const struct value *x = tflite_input(r, i);
        if (!(inputs.items[i] = packs ? with_new_axis(r->b, x, given) : x))
            return NULL;
    }
    int axis;
    if (!inputs.items || !tflite_axis(r, inputs.items[0]->dims.rank, given, &axis))
        return NULL;
    return emit_concat(r->b, inputs, axis);
}

static const struct value *split_into(struct tflite_reader *r, const struct value *x, int axis,
                                      const int64_t *sizes, unsigned squeezed)
{
    struct builder *b = r->b;
    int count = (int)r->outputs.count;
    const char **names = SCRATCH(b, const char *, count);
    const struct value **pieces = names ? SCRATCH(b, const struct value *, count) : NULL;
    for (int i = 0; pieces && i < count; i++)
        if (!(names[i] = tflite_tensor_name(r, flat_int_at(r->outputs, i))))
            return NULL;
    if (!pieces || !emit_pieces(b, x, axis, sizes, names, (struct value_list){pieces, count}))
        return NULL;
    for (int i = 0; i < count; i++) {
        b->output = names[i];
        if (!tflite_set_output(r, i, squeezed ? emit_squeeze(b, pieces[i], squeezed) : pieces[i]))
            return NULL;
    }
    return &tflite_outputs_set;
}

/* SPLIT into equal pieces, and SPLIT_V, where a size of -1 takes the rest. */
static const struct value *split(struct tflite_reader *r)
{
    bool listed = r->op->code == SPLIT_V;
    int64_t count = (int64_t)r->outputs.count;
    const struct value *x = tflite_input(r, !listed),
                       *given = x && listed ? tflite_constant(r, 1) : x;
    int64_t *sizes = given ? SCRATCH(r->b, int64_t, count) : NULL;
    struct dims list;
    int axis;
    if (!sizes || !tflite_list(r, listed ? 2 : 0, &list) ||
        !tflite_axis(r, x->dims.rank, list.at[0], &axis))
        return NULL;
    if (listed && dims_count(given->dims) != count)
        return invalid(r->b, "it has %s sizes for %d outputs", dims_text(given->dims).text,
                       (int)count);
    int64_t rest = x->dims.at[axis];
    for (int64_t i = 0; i < count; i++) {
        sizes[i] = listed ? constant_whole(given, i) : x->dims.at[axis] / count;
        rest -= MAX(sizes[i], 0);
    }
    for (int64_t i = 0; i < count; i++)
        sizes[i] = sizes[i] == -1 ? rest : sizes[i];
    return split_into(r, x, axis, sizes, 0);
}

static const struct value *unpack(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    int64_t *ones = x ? SCRATCH(r->b, int64_t, r->outputs.count) : NULL;
    int axis;
    if (!ones || !tflite_axis(r, x->dims.rank, flat_int(r->options, 1, 4, 0), &axis))
        return NULL;
    for (size_t i = 0; i < r->outputs.count; i++)
        ones[i] = 1;
    return split_into(r, x, axis, ones, 1U << axis);
}

static const struct value *slice(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    struct dims starts, sizes;
    if (!x || !tflite_list(r, 1, &starts) || !tflite_list(r, 2, &sizes))
        return NULL;
    struct walk walk = walk_broadcast(x->dims, x->dims);
    for (int i = 0, axis; i < starts.rank; i++) {
        if (!tflite_axis(r, x->dims.rank, i, &axis))
            return NULL;
        walk_slice(&walk, axis, starts.at[i],
                   sizes.at[i] < 0 ? INT32_MAX : starts.at[i] + sizes.at[i], 1);
    }
    return emit_walk(r->b, x, &walk);
}

/* Python's indexing: each entry is a range, an index, a new axis or an ellipsis, as masks tell. */
static const struct value *strided_slice(struct tflite_reader *r)
{
    enum { FROM_START, TO_END, ELLIPSIS, NEW_AXIS, INDEX, MASKS, ENDS_ARE_LENGTHS = MASKS };
    int64_t masks[MASKS];
    for (int i = 0; i < MASKS; i++)
        masks[i] = flat_int(r->options, i, 4, 0) & 0xff;
    r->planes &= !masks[NEW_AXIS] && !masks[INDEX];
    const struct value *x = tflite_input(r, 0);
    struct dims starts, ends, steps;
    if (!x || !tflite_list(r, 1, &starts) || !tflite_list(r, 2, &ends) ||
        !tflite_list(r, 3, &steps))
        return NULL;
    if (flat_int(r->options, ENDS_ARE_LENGTHS, 1, 0))
        return tflite_refuse(r, "its offset option is not read");
    struct walk walk = walk_broadcast(x->dims, x->dims);
    unsigned dropped = 0, added = 0;
    for (int i = 0, from = 0, to = 0, axis; i < starts.rank; i++) {
        if (masks[ELLIPSIS] >> i & 1) {
            int later =
                starts.rank - 1 - i - __builtin_popcount((unsigned)masks[NEW_AXIS] >> (i + 1));
            int skipped = MAX(x->dims.rank - from - later, 0);
            from += skipped;
            to += skipped;
        } else if (masks[NEW_AXIS] >> i & 1) {
            added |= 1U << to++;
        } else if (!tflite_axis(r, x->dims.rank, from++, &axis)) {
            return NULL;
        } else if (steps.at[i] == 0) {
            return invalid(r->b, "it has a step of 0");
        } else {
            int64_t far = steps.at[i] > 0 ? INT32_MAX : -INT32_MAX;
            walk_slice(&walk, axis, masks[FROM_START] >> i & 1 ? -far : starts.at[i],
                       (masks[TO_END] | masks[INDEX]) >> i & 1 ? far : ends.at[i], steps.at[i]);
            if (masks[INDEX] >> i & 1) {
                walk.dims.at[axis] = MIN(walk.dims.at[axis], 1);
                dropped |= 1U << axis;
            }
            to += !(masks[INDEX] >> i & 1);
        }
    }
    x = emit_walk(r->b, x, &walk);
    x = dropped ? emit_squeeze(r->b, x, dropped) : x;
    return added ? emit_unsqueeze(r->b, x, added) : x;
}

static const struct value *gather(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0), *indexes = x ? tflite_input(r, 1) : NULL;
    int axis;
    if (!indexes || !tflite_axis(r, x->dims.rank, flat_int(r->options, 0, 4, 0), &axis))
        return NULL;
    if (flat_int(r->options, 1, 4, 0))
        return tflite_refuse(r, "its batch_dims is not read");
    return emit_take(r->b, x, axis, indexes);
}

static const struct value *gather_positions(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0), *positions = x ? tflite_input(r, 1) : NULL;
    return positions ? emit_take_positions(r->b, x, positions) : NULL;
}

static const struct value *pad(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0), *amounts = x ? tflite_constant(r, 1) : NULL;
    const struct value *border = amounts && r->op->code == PADV2 ? tflite_constant(r, 2) : amounts;
    if (!border)
        return NULL;
    if (dims_count(amounts->dims) != 2 * (int64_t)x->dims.rank || dims_count(border->dims) == 0)
        return invalid(r->b, "its paddings of %s do not suit %d axes",
                       dims_text(amounts->dims).text, x->dims.rank);
    int64_t before[DIMS_MAX_RANK], after[DIMS_MAX_RANK];
    for (int i = 0; i < x->dims.rank; i++) {
        int64_t axis = r->planes ? TO_CHANNELS_LAST.at[i] : i;
        before[axis] = constant_whole(amounts, 2 * (int64_t)i);
        after[axis] = constant_whole(amounts, 2 * (int64_t)i + 1);
    }
    if (r->op->code == MIRROR_PAD)
        return emit_pad_from_inside(r->b, x, before, after,
                                    flat_int(r->options, 0, 1, 0) ? PAD_SYMMETRIC : PAD_REFLECT);
    return emit_pad(r->b, x, before, after, r->op->code == PADV2 ? border->numbers[0] : 0);
}

static const struct value *move_blocks(struct tflite_reader *r)
{
    return emit_blocks(r->b, tflite_input(r, 0), flat_int(r->options, 0, 4, 0),
                       r->op->code == DEPTH_TO_SPACE, true);
}

static const struct value *tile(struct tflite_reader *r)
{
    struct dims repeats;
    return tflite_list(r, 1, &repeats) ? emit_tile(r->b, tflite_input(r, 0), repeats) : NULL;
}

/* BROADCAST_TO, and FILL, whose inputs come the other way round. */
static const struct value *broadcast(struct tflite_reader *r)
{
    bool fills = r->op->name[0] == 'F';
    struct dims dims;
    return tflite_list(r, !fills, &dims) ? emit_expand(r->b, tflite_input(r, fills), dims) : NULL;
}

const struct tflite_operator tflite_shaping[] = {
    {2, "CONCATENATION", join, LAYOUT_EITHER, 1},
    {DEPTH_TO_SPACE, "DEPTH_TO_SPACE", move_blocks, LAYOUT_PLANES, NO_ACTIVATION},
    {22, "RESHAPE", reshape, LAYOUT_STORED, NO_ACTIVATION},
    {26, "SPACE_TO_DEPTH", move_blocks, LAYOUT_PLANES, NO_ACTIVATION},
    {34, "PAD", pad, LAYOUT_EITHER, NO_ACTIVATION},
    {36, "GATHER", gather, LAYOUT_STORED, NO_ACTIVATION},
    {39, "TRANSPOSE", transpose, LAYOUT_STORED, NO_ACTIVATION},
    {43, "SQUEEZE", squeeze, LAYOUT_STORED, NO_ACTIVATION},
    {45, "STRIDED_SLICE", strided_slice, LAYOUT_EITHER, NO_ACTIVATION},
    {49, "SPLIT", split, LAYOUT_EITHER, NO_ACTIVATION},
    {PADV2, "PADV2", pad, LAYOUT_EITHER, NO_ACTIVATION},
    {65, "SLICE", slice, LAYOUT_EITHER, NO_ACTIVATION},
    {69, "TILE", tile, LAYOUT_STORED, NO_ACTIVATION},
    {70, "EXPAND_DIMS", expand_dims, LAYOUT_STORED, NO_ACTIVATION},
    {77, "SHAPE", shape, LAYOUT_EITHER, NO_ACTIVATION},
    {83, "PACK", join, LAYOUT_STORED, NO_ACTIVATION},
    {88, "UNPACK", unpack, LAYOUT_STORED, NO_ACTIVATION},
    {94, "FILL", broadcast, LAYOUT_STORED, NO_ACTIVATION},
    {MIRROR_PAD, "MIRROR_PAD", pad, LAYOUT_EITHER, NO_ACTIVATION},
    {SPLIT_V, "SPLIT_V", split, LAYOUT_EITHER, NO_ACTIVATION},
    {107, "GATHER_ND", gather_positions, LAYOUT_STORED, NO_ACTIVATION},
    {130, "BROADCAST_TO", broadcast, LAYOUT_STORED, NO_ACTIVATION},
    {0},
};
