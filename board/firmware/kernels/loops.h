/*
 * The inner loops. loops/ has them in C66x assembly, and twins/ in plain C for a host.
 * Accumulators, and whatever is called aligned, start on a multiple of 8 bytes. A count of `octets`
 * is of runs of 8 pixels, and no count is 0.
 */
#pragma once

#include "base/util.h"

/* A byte or a 16-bit value in every lane of a word. */
#define FOUR_BYTES(byte) ((uint32_t)(uint8_t)(byte)*0x01010101u)
#define TWO_HALVES(low, high) ((uint32_t)(uint16_t)(low) | (uint32_t)(uint16_t)(high) << 16)

/* Rows of bytes, at any alignment. `width` is at least 8, and nothing outside a row is touched. */

/* to[x] = from[x] ^ flip */
void dsp_copy_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips);
/* to[x] = from[2x] ^ flip */
void dsp_even_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips);
/* The same two, for a width of 5 to 7. */
void dsp_copy_short_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, uint32_t flips);
void dsp_even_short_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, uint32_t flips);
/* to[x] = the greatest of from[2x], from[2x + 1] and the two that are `below` further, ^ flip */
void dsp_pool_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips, int below);
/* to[2x] = from[x], and to[2x + 1] = from[x + odd] */
void dsp_interleave_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, int odd);

/* Runs of bytes. */

/* to[x] = MAX(a[x], b[x]); `to` is aligned. */
void dsp_greater(uint8_t *to, const uint8_t *a, const uint8_t *b, int octets);
/* Where in[x] ^ flip is at least greatest[x], that takes it, and best[x] takes the channel. Both
 * are aligned, and channels come in rising order. */
void dsp_argmax(uint8_t *best, uint8_t *greatest, const uint8_t *in, int octets, uint32_t channels,
                uint32_t flips);
void dsp_look_up(uint8_t *to, const uint8_t *from, const uint8_t *table, int octets);
/* Lists the places of the bytes that are not `value`, and counts them. */
int32_t dsp_list_unequal(int32_t *places, const uint8_t *bytes, int count, int32_t value);
int32_t dsp_dot(const uint8_t *a, const int8_t *b, int octets);
/* The least of `count` bytes ^ flip, and the greatest. There are at least 8. */
void dsp_byte_extremes(int32_t *extremes, const uint8_t *bytes, int count, uint32_t flips);

/*
 * Products. Accumulators begin as `starts`, which holds each row's value twice, as a register pair
 * takes it.
 */

/* The dense kernel multiplies 16-bit values in quads: 4 taps of one pixel, or of one row. */

/* panel[x / 4][quad][x % 4][i] = pixels[offsets[4 * quad + i] + x]. Reads one quad of offsets more.
 */
void dsp_gather(int16_t *panel, const uint8_t *pixels, const int32_t *offsets, int quads,
                int octets);
/* strip[k / 4][row][k % 4] = stored[row][k] - zero, for 4 rows, of bytes or of 16 bits. */
void dsp_expand_bytes(int16_t *strip, const uint8_t *stored, int row_bytes, int octets,
                      uint32_t zeros);
void dsp_expand_halves(int16_t *strip, const uint8_t *stored, int row_bytes, int quads,
                       uint32_t zeros);
/* Sets or adds to acc[4][4 * tiles]: the strip times the panel. */
void dsp_dense_start(int32_t *acc, const int16_t *panel, const int16_t *strip, int quads, int tiles,
                     const int32_t *starts);
void dsp_dense_add(int32_t *acc, const int16_t *panel, const int16_t *strip, int quads, int tiles);

/*
 * The sparse kernel takes one non-zero weight at a time through a tile of 64 unsigned pixels, and
 * adds in 16 bits. Its stream is 32-bit words: chunks, a zero word, and two more that are only
 * read.
 *
 *   chunk   start << 16 | count << CHUNK_COUNT_SHIFT | flags, and `count` entries
 *   entry   the signed weight in both upper bytes, and below them the offset of its pixels
 *
 * A chunk's sums begin as `start`, and its weights are few enough that they stay within 16 signed
 * bits. They are then widened and added to a row of acc[][64], or to that row's start.
 */
enum {
    CHUNK_STARTS = 1,
    CHUNK_ADDS = 2,
    CHUNK_NEXT_ROW = 4, /* not in a stream's first chunk */
    CHUNK_COUNT_SHIFT = 3,
};
void dsp_sparse(int32_t *acc, const uint32_t *stream, const uint8_t *pixels, const int32_t *starts);

/*
 * The pair kernel takes two or three pairs of 16-bit weights through a run of signed pixels:
 * acc[x] = start, or itself, + the sum over the pairs of low * pixels[offset + x] + high * the
 * next.
 */
struct tap_pair {
    _Alignas(8) uint32_t weights;
    int32_t offset;
};
typedef void pairs_fn(int32_t *acc, const struct tap_pair *pairs, const uint8_t *pixels, int octets,
                      int32_t start);
pairs_fn dsp_start_1_pair, dsp_start_2_pairs, dsp_start_3_pairs, dsp_add_3_pairs;

/* Accumulators. */

/*
 * With v = acc * factor >> 31, which is twice the output before rounding, a byte is
 * CLAMP((MIN(v, cap) + rounding) >> 1, 0, 255) ^ flip.
 */
struct narrowing_words {
    _Alignas(8) int32_t factor;
    uint32_t caps, roundings; /* in both halves */
    uint32_t flips;
};
/* From acc[rows][8 * octets]. */
void dsp_narrow(uint8_t *to, int to_pitch, const int32_t *acc, const struct narrowing_words *words,
                int octets, int rows);
/* The least in extremes[0], and the greatest in extremes[1]. */
void dsp_extremes(int32_t *extremes, const int32_t *acc, int octets);
/* to[x] = acc[x] + offset, saturated; `to` is aligned. Gives the extremes of `to`. */
void dsp_shorten(int32_t *extremes, int16_t *to, const int32_t *acc, int octets, int32_t offset);
/* acc[x] = from[x] + offset */
void dsp_lengthen(int32_t *acc, const int16_t *from, int octets, int32_t offset);
/* acc[x] = low * upper[x] + high * lower[x], from aligned rows */
void dsp_blend(int32_t *acc, const int16_t *upper, const int16_t *lower, int octets,
               uint32_t weights);
/* Multiplies the negative ones by slope / 256, where the products fit 32 bits. */
void dsp_slope(int32_t *acc, int count, int32_t slope);
/* line[x] = the dot product of the four unsigned bytes of columns[x].weights with the row from
 * columns[x].offset on. */
void dsp_stretch(int16_t *line, const struct tap_pair *columns, int count, const uint8_t *row);

/* Floats. A byte ^ flip, less the flip, is its element. */

/* The two halves of table_accumulator, for `count` elements from `first` on and at most 2^15
 * segments. The second returns whether any value is still to be clamped. */
struct table_place {
    _Alignas(8) float position;
    int32_t segment;
};
void dsp_place_elements(struct table_place *places, int first, int count, float step, float start,
                        int32_t last_segment);
bool dsp_interpolate(int32_t *acc, const struct table_place *places, int count,
                     const uint8_t *knots, float scale, float offset);

void dsp_add_squares(uint32_t *squares, const uint8_t *bytes, int count, uint32_t flip);
/* acc[x] = element * factors[x] * scale, rounded; it must be within 2^22. */
void dsp_scale_elements(int32_t *acc, const uint8_t *bytes, int count, uint32_t flip,
                        const float *factors, float scale);
