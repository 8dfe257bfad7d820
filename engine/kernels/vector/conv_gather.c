/*
 * Staging by table, for small maps. Their rows are shorter than a vector, so copying row by row
 * would be mostly overhead. Here each vector of a bundle is put together from a few *pieces*: a
 * load from the input, and a shuffle. The table covers one *unit* of channels, and serves for all.
 */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

enum { PADDING = -1 };

struct gather_table {
    int32_t units, unit_bundles, bundle_vectors, vector_pieces;
    size_t unit_bytes; /* of the input */
    /* Every vector has the same number of pieces. Those that it does not need pick nothing. */
    uint32_t *offsets; /* by piece */
    uint8_t *picks;    /* by piece, BLOCK each */
};

static int32_t source_on_axis(const struct conv_axis *axis, int32_t phase, int32_t position)
{
    int32_t source = position * axis->stride + phase_origin(axis, phase);
    return source >= 0 && source < axis->in ? source : PADDING;
}

/* Where a byte of a bundle is in its unit's input. */
static int32_t source_of(const struct conv_layout *layout, int lanes, int32_t bundle, int32_t byte)
{
    const struct conv_axis *y = &layout->y, *x = &layout->x;
    int32_t channels = gather_unit(layout, lanes), pixel = byte / lanes;
    int32_t plane = bundle * lanes + byte % lanes, phase = plane / channels;
    int32_t phase_y = phase / x->phases, phase_x = phase % x->phases;
    if (phase_y >= y->phases || phase_x >= x->kernel)
        return PADDING;
    int32_t row = source_on_axis(y, phase_y, pixel / layout->pitch);
    int32_t column = source_on_axis(x, phase_x, pixel % layout->pitch);
    if (row == PADDING || column == PADDING)
        return PADDING;
    return (plane % channels * y->in + row) * x->in + column;
}

/* Returns how many pieces one vector takes. Writes them too, once the table has room. */
static int32_t cut_vector(const struct conv_layout *layout, int lanes, struct gather_table *table,
                          int32_t vector)
{
    int32_t sources[BLOCK];
    for (int32_t i = 0; i < BLOCK; i++)
        sources[i] = source_of(layout, lanes, vector / table->bundle_vectors,
                               vector % table->bundle_vectors * BLOCK + i);
    for (int32_t count = 0;; count++) {
        int32_t offset = INT32_MAX;
        for (int i = 0; i < BLOCK; i++)
            offset = sources[i] == PADDING ? offset : MIN(offset, sources[i]);
        if (offset == INT32_MAX)
            return count;
        offset = MIN(offset, (int32_t)table->unit_bytes - BLOCK); /* tensors have no slack */
        size_t piece = (size_t)vector * (size_t)table->vector_pieces + (size_t)count;
        for (int i = 0; i < BLOCK; i++) {
            if (sources[i] == PADDING || sources[i] >= offset + BLOCK)
                continue;
            if (table->picks) {
                table->offsets[piece] = (uint32_t)offset;
                table->picks[piece * BLOCK + i] = (uint8_t)(sources[i] - offset);
            }
            sources[i] = PADDING;
        }
    }
}

const struct gather_table *gather_table_create(const struct kernel_request *request,
                                               const struct conv_layout *layout, struct error *err)
{
    int lanes = layout->lanes;
    int32_t channels = gather_unit(layout, lanes), units = layout->channels / channels;
    struct gather_table table = {
        .units = units,
        .unit_bundles = layout->bundles / units,
        .bundle_vectors =
            DIVIDE_UP((layout->y.out + layout->y.halo) * layout->pitch * lanes, BLOCK),
        .vector_pieces = 1,
        .unit_bytes = (size_t)channels * (size_t)layout->y.in * (size_t)layout->x.in,
    };
    int32_t vectors = table.unit_bundles * table.bundle_vectors;
    for (int32_t i = 0; i < vectors; i++) {
        int32_t count = cut_vector(layout, lanes, &table, i);
        table.vector_pieces = MAX(table.vector_pieces, count);
    }
    size_t pieces = (size_t)vectors * (size_t)table.vector_pieces;
    table.offsets = POOL_NEW(request->pool, uint32_t, pieces, err);
    table.picks = POOL_NEW(request->pool, uint8_t, pieces * BLOCK, err);
    if (!table.offsets || !table.picks)
        return NULL;
    memset(table.picks, PICK_ZERO, pieces * BLOCK);
    for (int32_t i = 0; i < vectors; i++)
        cut_vector(layout, lanes, &table, i);
    return pool_copy(request->pool, &table, sizeof table, err);
}

ALWAYS_INLINE void gather_units(struct gather_table table, int32_t pieces, const uint8_t *in,
                                bytes16 flips, uint8_t *bundles, size_t bundle_bytes)
{
    /* Bundles count by phase first, so those of a unit are not neighbours. */
    for (int32_t unit = 0; unit < table.units; unit++, in += table.unit_bytes) {
        const uint32_t *offset = table.offsets;
        const uint8_t *picks = table.picks;
        for (int32_t bundle = 0; bundle < table.unit_bundles; bundle++) {
            uint8_t *to = bundles + (size_t)(bundle * table.units + unit) * bundle_bytes;
            for (uint8_t *end = to + table.bundle_vectors * BLOCK; to < end; to += BLOCK) {
                bytes16 vector = flips;
                for (int32_t i = 0; i < pieces; i++, picks += BLOCK)
                    vector ^= bytes_pick(bytes_load(in + *offset++), bytes_load(picks));
                bytes_store(to, vector);
            }
        }
    }
}

void conv_gather(const struct layer_call *call, const struct packed_conv *conv, int32_t group)
{
    const struct conv_layout *layout = &conv->layout;
    const struct gather_table table = *conv->gather_table;
    const uint8_t *in = call->in[0] + (size_t)group * (size_t)table.units * table.unit_bytes;
    bytes16 flips = bytes_all(layout->flip);
    size_t bundle_bytes = (size_t)layout->bundle_stride * (size_t)layout->lanes;
    if (table.vector_pieces == 1)
        gather_units(table, 1, in, flips, call->scratch, bundle_bytes);
    else if (table.vector_pieces == 2)
        gather_units(table, 2, in, flips, call->scratch, bundle_bytes);
    else if (table.vector_pieces == 4)
        gather_units(table, 4, in, flips, call->scratch, bundle_bytes);
    else
        gather_units(table, table.vector_pieces, in, flips, call->scratch, bundle_bytes);
}
