#include "engine/kernels/vector/conv_quads.h"

#include <stdlib.h>
#include <string.h>

#include "engine/kernels/micro/micro.h"

enum {
    BATCH = 48,    /* entries that are shared out together; more would fit only a little better */
    FULL = 1 << 9, /* a load above any limit, which still leaves a key within 16 bits */
};

struct quad {
    int8_t weights[QUAD_LANES];
    uint16_t unused, position;
};

struct batch {
    /* By half and chunk: the sum of the |weights|, or FULL where there is no place. */
    uint16_t loads[2][BATCH];
    uint8_t counts[BATCH];
    const struct quad *members[BATCH][MAX_QUAD_CHUNK];
    size_t chunks;
};

static int32_t load_of(const struct quad *entry, int half)
{
    return abs(entry->weights[2 * half]) + abs(entry->weights[2 * half + 1]);
}

static size_t heaviest_half(const struct quad *entries, size_t count)
{
    size_t loads[2] = {0};
    for (size_t i = 0; i < count; i++)
        for (int half = 0; half < 2; half++)
            loads[half] += (size_t)load_of(entries + i, half);
    return MAX(loads[0], loads[1]);
}

static size_t likely_chunks(size_t count, size_t load, size_t length, int32_t limit)
{
    return MIN(MAX(DIVIDE_UP(count, length), DIVIDE_UP(load, (size_t)(limit - limit / 8))), count);
}

/* A chunk takes a multiplication for each of its places, and one more. */
static size_t cheapest_length(const struct quad *entries, size_t count, int32_t limit)
{
    const size_t load = heaviest_half(entries, count);
    size_t best = 1, least = 2 * count;
    for (size_t length = 2; length <= MAX_QUAD_CHUNK; length++) {
        size_t cost = likely_chunks(count, load, length, limit) * (length + 1);
        best = cost < least ? length : best;
        least = MIN(cost, least);
    }
    return best;
}

/* Roughly, from the heaviest to the lightest. */
static void sort_by_load(const struct quad *entries, size_t count, const struct quad **sorted)
{
    enum { CLASS_WIDTH = 16, CLASSES = 2 * INT8_MAX / CLASS_WIDTH + 1 };
    uint8_t classes[BATCH], starts[CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        classes[i] = (uint8_t)(CLASSES - 1 -
                               MAX(load_of(entries + i, 0), load_of(entries + i, 1)) / CLASS_WIDTH);
        starts[classes[i] + 1]++;
    }
    for (int i = 0; i < CLASSES; i++)
        starts[i + 1] += starts[i];
    for (size_t i = 0; i < count; i++)
        sorted[starts[classes[i]]++] = entries + i;
}

/* Puts an entry where the heavier half stays lightest, or else in a new chunk. */
static void place(struct batch *batch, const struct quad *entry, size_t length, int32_t limit)
{
    enum { INDEXES = 64 }; /* at least BATCH */
    const uint16_t loads[2] = {(uint16_t)load_of(entry, 0), (uint16_t)load_of(entry, 1)};
    /* With the chunk in its low bits, the least key is found on vectors. */
    uint16_t least = UINT16_MAX;
    for (uint16_t i = 0; i < (uint16_t)BATCH; i++) {
        uint16_t first = batch->loads[0][i] + loads[0], second = batch->loads[1][i] + loads[1];
        uint16_t key = (uint16_t)(MAX(first, second) * INDEXES + i);
        least = MIN(least, key);
    }
    const bool fits = least / INDEXES <= limit;
    const size_t chunk = fits ? least % INDEXES : batch->chunks++;
    batch->members[chunk][batch->counts[chunk]++] = entry;
    for (int half = 0; half < 2; half++)
        batch->loads[half][chunk] =
            batch->counts[chunk] == length ? FULL : fits * batch->loads[half][chunk] + loads[half];
}

/* The tags make each half's least sum INT16_MIN. Returns what they add. */
static uint32_t write_chunk(const struct quad *const *members, size_t count, size_t length,
                            uint32_t *words)
{
    int32_t tags[2] = {INT16_MIN, INT16_MIN};
    for (size_t i = 0; i < count; i++) {
        for (int lane = 0; lane < QUAD_LANES; lane++)
            tags[lane / 2] -= MIN(members[i]->weights[lane], 0) * UINT8_MAX;
        memcpy(words + 1 + i, members[i]->weights, QUAD_LANES);
        ((half_word *)(words + 1 + length))[i] = members[i]->position;
    }
    words[0] = (uint16_t)tags[0] | (uint32_t)tags[1] << 16;
    return (uint32_t)(tags[0] + tags[1]);
}

static void fill_batch(struct batch *batch, const struct quad *entries, size_t count, size_t length,
                       int32_t limit)
{
    batch->chunks = likely_chunks(count, heaviest_half(entries, count), length, limit);
    for (size_t i = 0; i < BATCH; i++) {
        batch->loads[0][i] = batch->loads[1][i] = i < batch->chunks ? 0 : FULL;
        batch->counts[i] = 0;
    }
    const struct quad *sorted[BATCH];
    sort_by_load(entries, count, sorted);
    for (size_t i = 0; i < count; i++)
        place(batch, sorted[i], length, limit);
}

uint32_t quad_stream_write(const struct buffer *entries, int32_t chunk_limit,
                           struct buffer *streams)
{
    const struct quad *all = (const void *)entries->data;
    const size_t count = entries->size / sizeof *all,
                 length = cheapest_length(all, count, chunk_limit);
    /* At worst, there is a chunk for each entry. */
    const size_t most = (1 + count * QUAD_CHUNK_WORDS(length)) * sizeof(uint32_t);
    uint32_t *header = (void *)buffer_reserve(streams, most), chunks = 0, tags = 0;
    if (!header)
        return 0;
    memset(header, 0, most);
    for (size_t done = 0; done < count; done += BATCH) {
        struct batch batch;
        fill_batch(&batch, all + done, MIN(count - done, BATCH), length, chunk_limit);
        for (size_t i = 0; i < batch.chunks; i++, chunks++)
            tags += write_chunk(batch.members[i], batch.counts[i], length,
                                header + 1 + chunks * QUAD_CHUNK_WORDS(length));
    }
    *header = chunks * MAX_QUAD_CHUNK + (uint32_t)length - 1;
    streams->size += (1 + chunks * QUAD_CHUNK_WORDS(length)) * sizeof *header;
    return tags;
}
