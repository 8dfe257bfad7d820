/* The plain twins of loops/dense.S, loops/sparse.S and loops/pairs.S. Sums wrap, as on the core. */
#include "base/endian.h"
#include "board/firmware/kernels/loops.h"

static int32_t plus(int32_t sum, int32_t term)
{
    return (int32_t)((uint32_t)sum + (uint32_t)term);
}

void dsp_gather(int16_t *panel, const uint8_t *pixels, const int32_t *offsets, int quads,
                int octets)
{
    for (int x = 0; x < 8 * octets; x++)
        for (int tap = 0; tap < 4 * quads; tap++)
            panel[((x / 4 * quads + tap / 4) * 4 + x % 4) * 4 + tap % 4] = pixels[offsets[tap] + x];
}

static void expand(int16_t *strip, const uint8_t *stored, int row_bytes, int taps, int width,
                   uint32_t zeros)
{
    for (int row = 0; row < 4; row++, stored += row_bytes)
        for (int tap = 0; tap < taps; tap++)
            strip[(tap / 4 * 4 + row) * 4 + tap % 4] =
                (int16_t)((width == 1 ? stored[tap] : load_le16(stored + 2 * tap)) - zeros);
}

void dsp_expand_bytes(int16_t *strip, const uint8_t *stored, int row_bytes, int octets,
                      uint32_t zeros)
{
    expand(strip, stored, row_bytes, 8 * octets, 1, zeros);
}

void dsp_expand_halves(int16_t *strip, const uint8_t *stored, int row_bytes, int quads,
                       uint32_t zeros)
{
    expand(strip, stored, row_bytes, 4 * quads, 2, zeros);
}

void dsp_dense_start(int32_t *acc, const int16_t *panel, const int16_t *strip, int quads, int tiles,
                     const int32_t *starts)
{
    for (int row = 0; row < 4; row++)
        for (int x = 0; x < 4 * tiles; x++)
            acc[row * 4 * tiles + x] = starts[2 * row + x % 2];
    dsp_dense_add(acc, panel, strip, quads, tiles);
}

void dsp_dense_add(int32_t *acc, const int16_t *panel, const int16_t *strip, int quads, int tiles)
{
    for (int row = 0; row < 4; row++) {
        for (int x = 0; x < 4 * tiles; x++, acc++) {
            const int16_t *pixel = panel + (x / 4 * quads * 4 + x % 4) * 4, *w = strip + row * 4;
            for (int at = 0; at < 16 * quads; at += 16)
                for (int i = at; i < at + 4; i++)
                    *acc = plus(*acc, pixel[i] * w[i]);
        }
    }
}

void dsp_sparse(int32_t *acc, const uint32_t *stream, const uint8_t *pixels, const int32_t *starts)
{
    for (uint32_t header; (header = *stream++);) {
        uint16_t sums[64] = {0};
        for (uint32_t count = (header & 0xffff) >> CHUNK_COUNT_SHIFT; count; count--, stream++)
            for (int x = 0; x < 64; x++)
                sums[x] += (uint16_t)((int8_t)(*stream >> 24) * pixels[(*stream & 0x7fff) + x]);
        acc += header & CHUNK_NEXT_ROW ? 64 : 0;
        for (int x = 0; x < 64; x++)
            acc[x] = plus(header & CHUNK_STARTS ? starts[x % 2] : acc[x],
                          (int16_t)(sums[x] + (header >> 16)));
        starts += header & CHUNK_STARTS ? 2 : 0;
    }
}

static void sum_pairs(int32_t *acc, const struct tap_pair *pairs, int count, const uint8_t *pixels,
                      int octets, const int32_t *start)
{
    for (int x = 0; x < 8 * octets; x++) {
        int32_t sum = start ? *start : acc[x];
        for (const struct tap_pair *pair = pairs; pair < pairs + count; pair++) {
            const int8_t *at = (const int8_t *)pixels + pair->offset + x;
            sum =
                plus(sum, (int16_t)pair->weights * at[0] + (int16_t)(pair->weights >> 16) * at[1]);
        }
        acc[x] = sum;
    }
}

void dsp_start_1_pair(int32_t *acc, const struct tap_pair *pairs, const uint8_t *pixels, int octets,
                      int32_t start)
{
    sum_pairs(acc, pairs, 1, pixels, octets, &start);
}

void dsp_start_2_pairs(int32_t *acc, const struct tap_pair *pairs, const uint8_t *pixels,
                       int octets, int32_t start)
{
    sum_pairs(acc, pairs, 2, pixels, octets, &start);
}

void dsp_start_3_pairs(int32_t *acc, const struct tap_pair *pairs, const uint8_t *pixels,
                       int octets, int32_t start)
{
    sum_pairs(acc, pairs, 3, pixels, octets, &start);
}

void dsp_add_3_pairs(int32_t *acc, const struct tap_pair *pairs, const uint8_t *pixels, int octets,
                     int32_t start)
{
    (void)start;
    sum_pairs(acc, pairs, 3, pixels, octets, NULL);
}
