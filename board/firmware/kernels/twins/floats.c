/* The plain twins of loops/floats.S. */
#include "base/endian.h"
#include "board/firmware/kernels/loops.h"
#include "engine/kernels/arithmetic.h"

void dsp_place_elements(struct table_place *places, int first, int count, float step, float start,
                        int32_t last_segment)
{
    for (int i = 0; i < count; i++) {
        float position = (float)(first + i) * step + start;
        places[i] =
            (struct table_place){position, (int32_t)CLAMP(position, 0, (float)last_segment)};
    }
}

bool dsp_interpolate(int32_t *acc, const struct table_place *places, int count,
                     const uint8_t *knots, float scale, float offset)
{
    bool beyond = false;
    for (int i = 0; i < count; i++) {
        const uint8_t *knot = knots + (size_t)places[i].segment * sizeof(float);
        float left = load_le_float(knot), right = load_le_float(knot + sizeof(float));
        float value = left + (places[i].position - (float)places[i].segment) * (right - left);
        value = value * scale + offset;
        beyond |= !(value < FLOAT_ACCUMULATOR_LIMIT && value > -FLOAT_ACCUMULATOR_LIMIT);
        acc[i] = rounded_accumulator(value);
    }
    return beyond;
}

static int element(uint8_t byte, uint32_t flip)
{
    return (int)(byte ^ flip) - (int)flip;
}

void dsp_add_squares(uint32_t *squares, const uint8_t *bytes, int count, uint32_t flip)
{
    for (int x = 0; x < count; x++)
        squares[x] += (uint32_t)(element(bytes[x], flip) * element(bytes[x], flip));
}

void dsp_scale_elements(int32_t *acc, const uint8_t *bytes, int count, uint32_t flip,
                        const float *factors, float scale)
{
    for (int x = 0; x < count; x++)
        acc[x] = rounded_accumulator((float)element(bytes[x], flip) * factors[x] * scale);
}
