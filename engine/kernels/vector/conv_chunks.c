#include "engine/kernels/vector/conv_chunks.h"

#include <stdlib.h>

#include "engine/kernels/vector/conv_quads.h"

static void append_word(struct buffer *buffer, uint32_t word)
{
    buffer_append(buffer, &word, sizeof word);
}

/* Sums of 32 bits take a slab's entries as one chunk. */
static void write_long_chunk(struct chunker *chunker)
{
    const struct tile_kernel *kernel = chunker->kernel;
    size_t words = ENTRY_WORDS(kernel->rows, kernel->lanes, kernel->width);
    append_word(&chunker->streams, (uint32_t)(chunker->entries.size / sizeof(uint32_t) / words));
    buffer_append(&chunker->streams, chunker->entries.data, chunker->entries.size);
}

/* The packer has made the count even. An entry is a word of weights, and one with its position. */
static void write_pairs(struct chunker *chunker)
{
    const uint32_t *entries = (const void *)chunker->entries.data;
    size_t words = chunker->entries.size / sizeof *entries;
    append_word(&chunker->streams, (uint32_t)(words / PAIR_WORDS));
    append_word(&chunker->streams, words ? 2U * upper_half(entries + 1) : 0);
    for (size_t i = 0; i < words; i += PAIR_WORDS) {
        uint32_t first = upper_half(entries + i + 1), second = upper_half(entries + i + 3);
        uint32_t next = i + PAIR_WORDS < words ? upper_half(entries + i + PAIR_WORDS + 1) : second;
        const uint32_t pair[PAIR_WORDS] = {entries[i], entries[i + 2], 2 * (second - first),
                                           2 * (next - second)};
        buffer_append(&chunker->streams, pair, sizeof pair);
    }
}

/* With sums of 16 bits an entry is one word, with one or two weights in its lower half. */
static int32_t magnitude(uint32_t entry)
{
    return abs((int8_t)entry) + abs((int8_t)(entry >> 8));
}

/* Roughly, from the lightest to the heaviest. Returns their total magnitude. */
static uint64_t sort_by_magnitude(const uint32_t *entries, size_t count, uint32_t *sorted)
{
    enum { CLASS_WIDTH = 8, CLASSES = 2 * INT8_MAX / CLASS_WIDTH + 1 };
    uint32_t starts[CLASSES + 1] = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        starts[magnitude(entries[i]) / CLASS_WIDTH + 1]++;
        total += (uint64_t)magnitude(entries[i]);
    }
    for (int i = 0; i < CLASSES; i++)
        starts[i + 1] += starts[i];
    for (size_t i = 0; i < count; i++)
        sorted[starts[magnitude(entries[i]) / CLASS_WIDTH]++] = entries[i];
    return total;
}

/*
 * The end of a chunk is a branch, and chunks are short. Mixing heavy entries with light ones gives
 * nearly all the same length, which the processor can predict.
 */
static uint32_t write_even_chunks(struct chunker *chunker, size_t count, uint32_t *sorted,
                                  uint32_t *out)
{
    const int32_t limit = chunker->kernel->chunk_limit,
                  below = chunker->micro->signed_pixels ? 128 : 0;
    uint64_t total = sort_by_magnitude((const void *)chunker->entries.data, count, sorted);
    int32_t length =
        (int32_t)CLAMP(count * (uint64_t)(limit - limit / 32) / MAX(total, 1), 1, (uint64_t)limit);
    const uint32_t *light = sorted, *heavy = sorted + count, *first = out;
    uint32_t offsets = 0;
    while (light < heavy) {
        uint32_t *header = out++;
        int32_t room = limit, sum = 0;
        for (int32_t places = length; places > 0 && light < heavy; places--) {
            /* A margin for the light ones, as the later ones are heavier than the first. */
            int32_t kept = (places - 1) * magnitude(light[MIN(places / 2, heavy - light - 1)]);
            bool heavy_fits = magnitude(heavy[-1]) + kept <= room || room == limit;
            uint32_t entry = heavy_fits ? heavy[-1] : *light;
            if (magnitude(entry) > room)
                break;
            heavy -= heavy_fits;
            light += !heavy_fits;
            room -= magnitude(entry);
            sum += (int8_t)entry + (int8_t)(entry >> 8);
            *out++ = entry;
        }
        /* The least sum that the chunk can reach, turned round. */
        int32_t positive = (limit - room + sum) / 2, negative = positive - sum;
        uint32_t offset = (uint32_t)(positive * below + negative * (UINT8_MAX - below));
        *header = (uint32_t)(out - header - 1) | offset << 16;
        offsets += offset;
    }
    chunker->streams.size += (size_t)(out - first) * sizeof *out;
    return offsets;
}

uint32_t chunker_finish_stream(struct chunker *chunker)
{
    size_t size = chunker->entries.size;
    uint32_t offsets = 0;
    const bool quads = chunker->kernel->lanes == QUAD_LANES;
    if (chunker->kernel->paired) {
        write_pairs(chunker);
    } else if (quads) {
        offsets =
            quad_stream_write(&chunker->entries, chunker->kernel->chunk_limit, &chunker->streams);
    } else if (size && !chunker->kernel->chunk_limit) {
        write_long_chunk(chunker);
    } else if (size) {
        void *sorted = buffer_reserve(&chunker->sorted, size);
        void *out = buffer_reserve(&chunker->streams, 2 * size); /* at worst, a chunk for each */
        if (sorted && out)
            offsets = write_even_chunks(chunker, size / sizeof(uint32_t), sorted, out);
    }
    if (!chunker->kernel->paired && !quads)
        append_word(&chunker->streams, 0);
    chunker->streams.failed |= chunker->entries.failed || chunker->sorted.failed;
    chunker->entries.size = 0;
    return offsets;
}

void chunker_free(struct chunker *chunker)
{
    buffer_free(&chunker->entries);
    buffer_free(&chunker->sorted);
    buffer_free(&chunker->streams);
}
