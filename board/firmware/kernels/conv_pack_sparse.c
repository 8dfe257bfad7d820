/* The streams of the sparse kernel, which loops.h describes. They are counted, and then written. */
#include "board/firmware/kernels/conv_pack.h"

struct stream {
    const struct dsp_packer *packer;
    const int32_t *offsets; /* of a slab's taps */
    int32_t *taps;          /* those of one row and slab whose weights are not zero */
    uint32_t *words;        /* NULL while counting */
    size_t length;
};

static int32_t list_nonzero(const struct params *weights, int32_t first, int32_t count,
                            int32_t *taps)
{
    if (weights->width == 1)
        return dsp_list_unequal(taps, weights->data + first, count, weights->zero);
    int32_t found = 0;
    for (int32_t tap = 0; tap < count; tap++) {
        taps[found] = tap;
        found += params_weight(weights, (size_t)first + (size_t)tap) != 0;
    }
    return found;
}

/* One row's chunks for one slab. A row without weights has one entry of 0. */
static void put_row(struct stream *stream, int32_t row, int32_t slab, uint32_t flags)
{
    const struct dsp_tiling *t = stream->packer->tiling;
    struct dsp_conv *conv = stream->packer->conv;
    const struct params weights = conv->weights;
    int32_t first = row * t->taps + slab * t->slab_taps;
    int32_t count = MIN(t->slab_taps, t->taps - slab * t->slab_taps);
    const int32_t *tap = stream->taps,
                  *end = tap + list_nonzero(&weights, first, count, stream->taps);
    uint32_t *words = stream->words, correction = 0;
    size_t length = stream->length;
    int32_t weight = 0, offset = 0; /* what is left of the weight in hand */
    do {
        size_t header = length++;
        int32_t sum = 0, magnitude = 0;
        while (weight || tap < end) {
            if (!weight) {
                weight = params_weight(&weights, (size_t)first + (size_t)*tap);
                offset = stream->offsets[*tap++];
            }
            int32_t part = CLAMP(weight, -DSP_ENTRY_WEIGHT, DSP_ENTRY_WEIGHT);
            if (magnitude + MAX(part, -part) > DSP_CHUNK_WEIGHT)
                break;
            if (words)
                words[length] = TWO_HALVES(offset, FOUR_BYTES(part));
            length++;
            weight -= part;
            sum += part;
            magnitude += MAX(part, -part);
        }
        length += magnitude == 0;
        /* The start leaves room below it for the negative weights. */
        int32_t start = INT16_MIN + UINT8_MAX * ((magnitude - sum) / 2);
        correction += (uint32_t)(start + sum * conv->flip);
        if (words)
            words[header] = TWO_HALVES((length - header - 1) << CHUNK_COUNT_SHIFT | flags, start);
        flags = CHUNK_ADDS;
    } while (weight);
    stream->length = length;
    if (words)
        conv->corrections[row] += correction;
}

/* In the order in which a block reads them, so that the prefetcher sees one run for each batch. */
static void put_streams(struct stream *stream)
{
    const struct dsp_tiling *t = stream->packer->tiling;
    const uint32_t **streams = stream->packer->conv->streams;
    int32_t pieces = DIVIDE_UP(t->rows, t->piece_rows), batches = DIVIDE_UP(t->rows, t->batch_rows);
    stream->length = 0;
    for (int32_t turn = 0; turn < t->planes.groups * batches * t->slabs; turn++) {
        int32_t slab = turn % t->slabs, batch = turn / t->slabs % batches;
        int32_t group = turn / t->slabs / batches, end = MIN((batch + 1) * t->batch_rows, t->rows);
        for (int32_t first = batch * t->batch_rows; first < end; first += t->piece_rows) {
            if (stream->words)
                streams[(group * pieces + first / t->piece_rows) * t->slabs + slab] =
                    stream->words + stream->length;
            for (int32_t row = first; row < MIN(first + t->piece_rows, end); row++)
                put_row(stream, group * t->rows + row, slab,
                        (slab ? CHUNK_ADDS : CHUNK_STARTS) | (row > first ? CHUNK_NEXT_ROW : 0));
            stream->length++;
        }
    }
}

bool dsp_pack_sparse(const struct dsp_packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    int32_t streams = t->planes.groups * DIVIDE_UP(t->rows, t->piece_rows) * t->slabs;
    struct pool scratch = {0};
    struct stream stream = {packer, dsp_list_offsets(packer, &scratch, t->slab_taps),
                            POOL_NEW(&scratch, int32_t, t->slab_taps, packer->err)};
    packer->conv->streams = POOL_NEW(packer->pool, const uint32_t *, streams, packer->err);
    if (stream.offsets && stream.taps && packer->conv->streams) {
        put_streams(&stream);
        stream.words = POOL_NEW(packer->pool, uint32_t, stream.length + 2, packer->err);
    }
    if (stream.words)
        put_streams(&stream);
    pool_free(&scratch);
    return stream.words != NULL;
}
