/* From a convolution's weights to the streams that micro.h describes. Runs once, at load. */
#include <string.h>

#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv_chunks.h"
#include "engine/kernels/vector/conv_slots.h"

enum { MAX_ENTRY_WORDS = ENTRY_WORDS(MAX_ENTRY_ROWS, 2, 2) };

struct packer {
    const struct layer *layer;
    const struct microkernels *micro;
    const struct tile_kernel *kernel;
    struct packed_conv *conv;
    struct slot_map map;
    int32_t pixel_shift; /* a staged byte less the element that it stands for */

    struct chunker chunker;
    uint32_t added[MAX_ENTRY_ROWS]; /* to the rows' accumulators, beyond their true sums */
};

struct entry {
    int32_t weights[MAX_ENTRY_ROWS][MAX_LANES];
};

/* The tile kernel's sizes. As constants they unroll the loops, which halves the time of a load. */
struct entry_shape {
    int rows, lanes, width;
};

/* Writes as much of the weights as one entry can hold. Returns whether any is left. */
ALWAYS_INLINE bool put_entry(struct packer *packer, struct entry *entry, uint32_t position,
                             struct entry_shape shape)
{
    const int32_t entry_limit = packer->kernel->entry_limit;
    const int32_t top = shape.width == 1 ? INT8_MAX : INT16_MAX;
    const int count = ENTRY_WORDS(shape.rows, shape.lanes, shape.width);
    uint32_t words[MAX_ENTRY_WORDS] = {0};
    words[count - 1] = position << 16;

    int32_t left = 0;
    UNROLLED for (int row = 0; row < shape.rows; row++)
    {
        int32_t positive = 0, negative = 0;
        UNROLLED for (int lane = 0; lane < shape.lanes; lane++)
        {
            if (lane == 2)
                positive = negative = 0;
            int32_t most = MIN(entry_limit - positive, top),
                    least = MAX(negative - entry_limit, -top);
            int32_t weight = MAX(entry->weights[row][lane], least);
            weight = MIN(weight, most);
            left |= entry->weights[row][lane] -= weight;
            positive += MAX(weight, 0);
            negative += MAX(weight, 0) - weight;
            int at = (row * shape.lanes + lane) * shape.width;
            words[at / 4] |= (uint32_t)(weight & (2 * top + 1)) << 8 * (at % 4);
            packer->added[row] += (uint32_t)(weight * packer->pixel_shift);
        }
    }
    struct buffer *entries = &packer->chunker.entries;
    size_t size = (size_t)count * sizeof *words;
    if (entries->capacity - entries->size > size || buffer_reserve(entries, size)) {
        memcpy(entries->data + entries->size, words, size);
        entries->size += size;
    }
    return left != 0;
}

/* One stream: a digit of one slab of one entry's rows. */
struct stream_spec {
    int32_t group, row, slab;
    bool high_digit;
};

static int32_t digit_of(int32_t weight, int shift, bool high)
{
    int32_t upper = (weight + (1 << (shift - 1))) >> shift;
    return high ? upper : weight - upper * (1 << shift);
}

ALWAYS_INLINE void put_entries(struct packer *packer, struct stream_spec spec,
                               struct entry_shape shape)
{
    const int rows = shape.rows, lanes = shape.lanes;
    const struct slot_map map = packer->map;
    const struct conv_layout *layout = &packer->conv->layout;
    const struct params weights = packer->layer->weights;
    int32_t phases = output_phases(layout);
    size_t each =
        (size_t)layout->channels * (size_t)(packer->layer->window.kh * packer->layer->window.kw);
    const int32_t *sources[MAX_ENTRY_ROWS] = {0};
    size_t firsts[MAX_ENTRY_ROWS] = {0};
    for (int row = 0; row < rows && spec.row + row < layout->rows; row++) {
        firsts[row] = (size_t)((spec.group * layout->rows + spec.row + row) / phases) * each;
        sources[row] = map.sources + (spec.row + row) % phases * map.slots * lanes;
    }
    int shift = layout->digit_shift;
    bool every_slot = packer->kernel->fill_panel;
    int32_t span = layout->slab_bundles * bundle_slots(layout);
    for (int32_t slot = spec.slab * span; slot < MIN((spec.slab + 1) * span, map.slots); slot++) {
        struct entry entry;
        int32_t any = 0;
        UNROLLED for (int row = 0; row < rows; row++)
        {
            UNROLLED for (int lane = 0; lane < lanes; lane++)
            {
                int32_t source = sources[row] ? sources[row][slot * lanes + lane] : NO_WEIGHT;
                int32_t weight =
                    source == NO_WEIGHT ? 0 : params_weight(&weights, firsts[row] + (size_t)source);
                any |= every_slot && source != NO_WEIGHT;
                any |= entry.weights[row][lane] =
                    shift ? digit_of(weight, shift, spec.high_digit) : weight;
            }
        }
        while (any)
            any = put_entry(packer, &entry, map.positions[slot], shape);
    }
    /* The stream that starts a tile needs a chunk to start it with. */
    if (spec.slab == 0 && packer->chunker.entries.size == 0)
        put_entry(packer, &(struct entry){0}, 0, shape);
    /* These kernels take entries in pairs. */
    size_t entry_bytes = ENTRY_WORDS(rows, lanes, shape.width) * sizeof(uint32_t);
    if ((every_slot || packer->kernel->paired) && packer->chunker.entries.size / entry_bytes % 2)
        put_entry(packer, &(struct entry){0}, 0, shape);
}

/* What a kernel with a panel adds for each pair of entries. Its weights have 16 bits. */
static void count_pair_products(struct packer *packer)
{
    const int rows = packer->kernel->rows, lanes = packer->kernel->lanes;
    const size_t each = 2 * ENTRY_WORDS(rows, lanes, 2);
    const half_word *halves = (const void *)packer->chunker.entries.data;
    for (size_t at = 0; at + 2 * each <= packer->chunker.entries.size / 2; at += 2 * each)
        for (int row = 0; row < rows; row++)
            for (size_t i = at + row * lanes; i < at + (row + 1) * lanes; i++)
                packer->added[row] += (uint32_t)((int16_t)halves[i] * (int16_t)halves[i + each]);
}

static void put_stream(struct packer *packer, struct stream_spec spec)
{
    struct entry_shape shape = {packer->kernel->rows, packer->kernel->lanes, packer->kernel->width};
    memset(packer->added, 0, sizeof packer->added);
#define PUT_IF_SHAPE(r, l, w)                                          \
    if (shape.rows == (r) && shape.lanes == (l) && shape.width == (w)) \
        put_entries(packer, spec, (struct entry_shape){r, l, w});
    ENTRY_SHAPES(PUT_IF_SHAPE)
    if (packer->kernel->fill_panel)
        count_pair_products(packer);
    packer->added[0] += chunker_finish_stream(&packer->chunker);

    const struct conv_layout *layout = &packer->conv->layout;
    for (int row = 0; row < shape.rows && spec.row + row < layout->rows; row++)
        packer->conv->corrections[spec.group * layout->rows + spec.row + row] +=
            packer->added[row] << (spec.high_digit ? layout->digit_shift : 0);
}

static const uint32_t *pack_batch(struct packer *packer, struct pool *pool, int32_t group,
                                  int32_t first, struct error *err)
{
    const struct conv_layout *layout = &packer->conv->layout;
    int32_t end = MIN(first + layout->batch_rows, layout->rows);
    packer->chunker.streams.size = 0;
    for (int high = layout->digit_shift > 0; high >= 0; high--)
        for (int32_t slab = 0; slab < layout->slabs; slab++)
            for (int32_t row = first; row < end; row += packer->kernel->rows)
                put_stream(packer, (struct stream_spec){group, row, slab, high});
    if (!buffer_check(&packer->chunker.streams, err))
        return NULL;
    return pool_copy(pool, packer->chunker.streams.data, packer->chunker.streams.size, err);
}

static bool pack_batches(struct packer *packer, struct pool *pool, struct error *err)
{
    struct packed_conv *conv = packer->conv;
    const struct conv_layout *layout = &conv->layout;
    int32_t batches = layout->batches, count = layout->groups * batches;
    conv->batches = POOL_NEW(pool, const uint32_t *, count, err);
    conv->corrections = POOL_NEW(pool, uint32_t, layout->groups * layout->rows, err);
    if (!conv->batches || !conv->corrections)
        return false;
    for (int32_t i = 0; i < count; i++) {
        conv->batches[i] =
            pack_batch(packer, pool, i / batches, i % batches * layout->batch_rows, err);
        if (!conv->batches[i])
            return false;
    }
    return true;
}

bool conv_pack(const struct kernel_request *request, struct packed_conv *conv, struct error *err)
{
    const struct conv_layout *layout = &conv->layout;
    struct packer packer = {request->layer, request->micro, layout->tile_kernel, conv,
                            .chunker = {request->micro, layout->tile_kernel}};
    packer.pixel_shift = unsigned_flip(layer_input(request->net, request->layer, 0)->dtype) -
                         (request->micro->signed_pixels ? 128 : 0);

    struct pool maps = {.limit = request->pool->limit};
    bool ok = slot_map_create(&maps, request->layer, layout, &packer.map, err) &&
              pack_batches(&packer, request->pool, err);
    pool_free(&maps);
    chunker_free(&packer.chunker);
    return ok;
}
