/* The plain twins of loops/accumulators.S. */
#include "board/firmware/kernels/loops.h"

void dsp_narrow(uint8_t *to, int to_pitch, const int32_t *acc, const struct narrowing_words *words,
                int octets, int rows)
{
    for (int row = 0; row < rows; row++) {
        for (int x = 0; x < 8 * octets; x++) {
            int64_t twice = (int64_t)*acc++ * words->factor >> 31;
            int64_t value = (MIN(twice, (int16_t)words->caps) + (int16_t)words->roundings) >> 1;
            to[row * to_pitch + x] = (uint8_t)(CLAMP(value, 0, UINT8_MAX) ^ words->flips);
        }
    }
}

static void widen_extremes(int32_t *extremes, int32_t value, bool first)
{
    extremes[0] = first ? value : MIN(extremes[0], value);
    extremes[1] = first ? value : MAX(extremes[1], value);
}

void dsp_extremes(int32_t *extremes, const int32_t *acc, int octets)
{
    for (int x = 0; x < 8 * octets; x++)
        widen_extremes(extremes, acc[x], x == 0);
}

void dsp_shorten(int32_t *extremes, int16_t *to, const int32_t *acc, int octets, int32_t offset)
{
    for (int x = 0; x < 8 * octets; x++) {
        int32_t value = (int32_t)((uint32_t)acc[x] + (uint32_t)offset);
        to[x] = (int16_t)CLAMP(value, INT16_MIN, INT16_MAX);
        widen_extremes(extremes, to[x], x == 0);
    }
}

void dsp_lengthen(int32_t *acc, const int16_t *from, int octets, int32_t offset)
{
    for (int x = 0; x < 8 * octets; x++)
        acc[x] = from[x] + offset;
}

void dsp_blend(int32_t *acc, const int16_t *upper, const int16_t *lower, int octets,
               uint32_t weights)
{
    for (int x = 0; x < 8 * octets; x++)
        acc[x] = (int16_t)weights * upper[x] + (int16_t)(weights >> 16) * lower[x];
}

void dsp_slope(int32_t *acc, int count, int32_t slope)
{
    for (int x = 0; x < count; x++)
        acc[x] = acc[x] < 0 ? acc[x] * slope >> 8 : acc[x];
}
