/* What every kernel for a Table shares. */
#pragma once

#include "engine/kernels/kernel.h"
#include "engine/model/table.h"

/* One channel's way from an element to its accumulator, once the input's Q is known. */
struct table_line {
    const struct params *knots;
    size_t first_knot;
    float last_segment;
    float step, start;   /* to a position in knots */
    float scale, offset; /* from the function's value to the accumulator */
};

struct table_line table_line(const struct layer *layer, int32_t input_q, size_t channel);

static inline int32_t table_accumulator(const struct table_line *line, int element)
{
    float position = (float)element * line->step + line->start;
    int32_t segment = (int32_t)CLAMP(position, 0.0F, line->last_segment);
    float left = params_float(line->knots, line->first_knot + (size_t)segment);
    float right = params_float(line->knots, line->first_knot + (size_t)segment + 1);
    float value = left + (position - (float)segment) * (right - left);
    return rounded_accumulator(value * line->scale + line->offset);
}

/* The output for each input byte. */
void table_fill(const struct table_line *line, enum dtype input_type, const struct requant *requant,
                uint8_t bytes[256]);
