#include "engine/postprocess/table.h"

enum { SAMPLED_ROWS = 256, FINEST_STRIDE = 4, COARSEST_STRIDE = 128 };

struct box_table box_table_of(const struct frame_output *output)
{
    int32_t dims[2];
    if (!output_dims(output, 2, dims))
        return (struct box_table){output};
    return (struct box_table){output, (size_t)dims[0], (size_t)dims[1], (size_t)dims[1], 1};
}

bool box_table_is_within(struct box_table table, size_t first, size_t count, float low, float high)
{
    for (size_t row = 0; row < table.rows; row += table.rows / SAMPLED_ROWS | 1) {
        for (size_t column = first; column < first + count; column++) {
            float value = box_table_at(table, row, column);
            if (!(value >= low && value <= high))
                return false;
        }
    }
    return true;
}

float box_table_mean(struct box_table table, size_t first, size_t count)
{
    double sum = 0, summed = 0;
    for (size_t row = 0; row < table.rows; row += table.rows / SAMPLED_ROWS | 1)
        for (size_t column = first; column < first + count; column++, summed++)
            sum += box_table_at(table, row, column);
    return (float)(sum / summed);
}

bool box_table_sums_to_one(struct box_table table, size_t first)
{
    for (size_t row = 0; row < table.rows; row += table.rows / SAMPLED_ROWS | 1) {
        float sum = 0;
        for (size_t column = first; column < table.columns; column++)
            sum += box_table_at(table, row, column);
        if (!(fabsf(sum - 1) < 0.05f))
            return false;
    }
    return true;
}

struct pyramid pyramid_of(struct shape input, size_t rows, size_t depth, int least_grids)
{
    for (int finest = FINEST_STRIDE; finest <= COARSEST_STRIDE; finest *= 2) {
        size_t cells = 0;
        for (int stride = finest, grids = 1; stride <= COARSEST_STRIDE; stride *= 2, grids++) {
            cells += grid_cells(grid_of(input, stride));
            if (grids >= least_grids && cells * depth == rows)
                return (struct pyramid){finest, stride, depth};
        }
    }
    return (struct pyramid){0};
}
