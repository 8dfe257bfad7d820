/* The plain twins of loops/rows.S and loops/bytes.S. */
#include "board/firmware/kernels/loops.h"

void dsp_copy_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips)
{
    for (int y = 0; y < rows; y++, to += to_pitch, from += from_pitch)
        for (int x = 0; x < width; x++)
            to[x] = (uint8_t)(from[x] ^ flips);
}

void dsp_even_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips)
{
    for (int y = 0; y < rows; y++, to += to_pitch, from += from_pitch)
        for (int x = 0; x < width; x++)
            to[x] = (uint8_t)(from[2 * x] ^ flips);
}

void dsp_copy_short_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, uint32_t flips)
{
    dsp_copy_rows(to, to_pitch, from, from_pitch, width, rows, flips);
}

void dsp_even_short_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, uint32_t flips)
{
    dsp_even_rows(to, to_pitch, from, from_pitch, width, rows, flips);
}

void dsp_pool_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                   int rows, uint32_t flips, int below)
{
    for (int y = 0; y < rows; y++, to += to_pitch, from += from_pitch)
        for (int x = 0; x < width; x++) {
            const uint8_t *upper = from + 2 * x, *lower = upper + below;
            to[x] =
                (uint8_t)((uint32_t)MAX(MAX(upper[0], upper[1]), MAX(lower[0], lower[1])) ^ flips);
        }
}

void dsp_interleave_rows(uint8_t *to, int to_pitch, const uint8_t *from, int from_pitch, int width,
                         int rows, int odd)
{
    for (int y = 0; y < rows; y++, to += to_pitch, from += from_pitch)
        for (int x = 0; x < width; x++) {
            to[2 * x] = from[x];
            to[2 * x + 1] = from[x + odd];
        }
}

void dsp_greater(uint8_t *to, const uint8_t *a, const uint8_t *b, int octets)
{
    for (int x = 0; x < 8 * octets; x++)
        to[x] = MAX(a[x], b[x]);
}

void dsp_argmax(uint8_t *best, uint8_t *greatest, const uint8_t *in, int octets, uint32_t channels,
                uint32_t flips)
{
    for (int x = 0; x < 8 * octets; x++) {
        uint8_t value = (uint8_t)(in[x] ^ flips);
        if (value >= greatest[x]) {
            greatest[x] = value;
            best[x] = (uint8_t)channels;
        }
    }
}

void dsp_look_up(uint8_t *to, const uint8_t *from, const uint8_t *table, int octets)
{
    for (int x = 0; x < 8 * octets; x++)
        to[x] = table[from[x]];
}

int32_t dsp_dot(const uint8_t *a, const int8_t *b, int octets)
{
    int32_t sum = 0;
    for (int x = 0; x < 8 * octets; x++)
        sum += a[x] * b[x];
    return sum;
}

void dsp_byte_extremes(int32_t *extremes, const uint8_t *bytes, int count, uint32_t flips)
{
    extremes[0] = UINT8_MAX;
    extremes[1] = 0;
    for (int x = 0; x < count; x++) {
        uint8_t value = (uint8_t)(bytes[x] ^ flips);
        extremes[0] = MIN(extremes[0], value);
        extremes[1] = MAX(extremes[1], value);
    }
}

void dsp_stretch(int16_t *line, const struct tap_pair *columns, int count, const uint8_t *row)
{
    for (int x = 0; x < count; x++) {
        int sum = 0;
        for (int i = 0; i < 4; i++)
            sum += (uint8_t)(columns[x].weights >> 8 * i) * row[columns[x].offset + i];
        line[x] = (int16_t)sum;
    }
}

int32_t dsp_list_unequal(int32_t *places, const uint8_t *bytes, int count, int32_t value)
{
    int32_t found = 0;
    for (int x = 0; x < count; x++)
        if (bytes[x] != value)
            places[found++] = x;
    return found;
}
