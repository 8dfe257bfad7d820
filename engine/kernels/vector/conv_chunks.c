#include "engine/kernels/vector/conv_chunks.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CHUNK_ENTRIES = UINT16_MAX };

static void append_word(struct buffer *buffer, uint32_t word)
{
    buffer_append(buffer, &word, sizeof word);
}

static unsigned rows_held(const struct tile_kernel *kernel, const uint32_t *entry)
{
    unsigned tag = 0;
    for (int row = 0; row < kernel->rows; row++)
        tag |= (unsigned)(!kernel->skips_rows || entry[row]) << row;
    return tag;
}

/* Sums of 32 bits can take every entry with the same rows, as far as a chunk can count. */
static void write_long_chunks(struct chunker *chunker)
{
    const struct tile_kernel *kernel = chunker->kernel;
    const size_t words = ENTRY_WORDS(kernel->rows, chunker->micro->lanes, kernel->width);
    const uint32_t *first = (const void *)chunker->entries.data;
    size_t count = chunker->entries.size / sizeof *first / words;
    uint8_t *tags = buffer_reserve(&chunker->sorted, count);
    uint32_t *out = (void *)buffer_reserve(&chunker->streams, count * (words + 1) * sizeof *out);
    if (!tags || !out)
        return;
    for (size_t i = 0; i < count; i++)
        tags[i] = (uint8_t)rows_held(kernel, first + i * words);

    const unsigned all_rows = (1U << kernel->rows) - 1;
    for (unsigned tag = kernel->skips_rows ? 1 : all_rows; tag <= all_rows; tag++) {
        uint32_t *header = NULL;
        for (const uint8_t *at = tags; (at = memchr(at, (int)tag, (size_t)(tags + count - at)));
             at++) {
            if (!header || (uint16_t)*header == MAX_CHUNK_ENTRIES)
                *(header = out++) = tag << 16;
            ++*header;
            const uint32_t *entry = first + (size_t)(at - tags) * words;
            for (size_t i = 0; i < words; i++) {
                *out = entry[i];
                out += entry[i] || !kernel->skips_rows || i == words - 1;
            }
        }
    }
    chunker->streams.size = (size_t)((uint8_t *)out - chunker->streams.data);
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
    if (size && !chunker->kernel->chunk_limit) {
        write_long_chunks(chunker);
    } else if (size) {
        void *sorted = buffer_reserve(&chunker->sorted, size);
        void *out = buffer_reserve(&chunker->streams, 2 * size); /* at worst, a chunk for each */
        if (sorted && out)
            offsets = write_even_chunks(chunker, size / sizeof(uint32_t), sorted, out);
    }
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
