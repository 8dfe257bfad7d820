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

static inline float table_position(const struct table_line *line, int element)
{
    return (float)element * line->step + line->start;
}

static inline int32_t table_segment(const struct table_line *line, float position)
{
    return (int32_t)CLAMP(position, 0.0F, line->last_segment);
}

/* From the knots at the ends of the position's segment. */
static inline int32_t table_between(const struct table_line *line, float position, float left,
                                    float right)
{
    float value = left + (position - (float)table_segment(line, position)) * (right - left);
    return rounded_accumulator(value * line->scale + line->offset);
}

static inline int32_t table_accumulator(const struct table_line *line, int element)
{
    float position = table_position(line, element);
    size_t knot = line->first_knot + (size_t)table_segment(line, position);
    return table_between(line, position, params_float(line->knots, knot),
                         params_float(line->knots, knot + 1));
}
