/* What detectors share: an output as a table with a row for each box, and grids over the input. */
#pragma once

#include <math.h>

#include "engine/postprocess/prediction.h"

struct box_table {
    const struct frame_output *output;
    size_t rows, columns;
    size_t row_stride, column_stride;
};

/* The last dimension is the columns. A table of no rows if the output has more than two. */
struct box_table box_table_of(const struct frame_output *output);

static inline struct box_table box_table_transposed(struct box_table table)
{
    return (struct box_table){table.output, table.columns, table.rows, table.column_stride,
                              table.row_stride};
}

/* Exporters put the boxes along either dimension, and there are always more boxes than classes. */
static inline struct box_table box_table_of_longer_side(const struct frame_output *output)
{
    struct box_table table = box_table_of(output);
    return table.rows < table.columns ? box_table_transposed(table) : table;
}

static inline float box_table_at(struct box_table table, size_t row, size_t column)
{
    return output_at(table.output, row * table.row_stride + column * table.column_stride);
}

static inline void box_table_read(struct box_table table, size_t row, size_t first, size_t count,
                                  float *values)
{
    output_read(table.output, row * table.row_stride + first * table.column_stride,
                table.column_stride, count, values);
}

static inline void box_table_read_row(struct box_table table, size_t row, float *values)
{
    box_table_read(table, row, 0, table.columns, values);
}

/* Of `count` columns from `first` on, in a sample of the rows. */
float box_table_mean(struct box_table table, size_t first, size_t count);

/* Whether `count` columns from `first` on stay from `low` to `high` in a sample of the rows. */
bool box_table_is_within(struct box_table table, size_t first, size_t count, float low, float high);

static inline bool box_table_has_probabilities(struct box_table table, size_t first, size_t count)
{
    return box_table_is_within(table, first, count, -0.01f, 1.01f);
}

/* Whether the columns from `first` on are a softmax's, in a sample of the rows. */
bool box_table_sums_to_one(struct box_table table, size_t first);

struct grid {
    int stride, width, height;
};

static inline struct grid grid_of(struct shape input, int stride)
{
    return (struct grid){stride, DIVIDE_UP(input.w, stride), DIVIDE_UP(input.h, stride)};
}

static inline size_t grid_cells(struct grid grid)
{
    return (size_t)grid.width * (size_t)grid.height;
}

/* Grids whose strides double from `finest` to `coarsest`, with `depth` rows for each cell. */
struct pyramid {
    int finest, coarsest;
    size_t depth;
};

/* The pyramid of at least `least_grids` that has this many rows; one of stride 0 if none has. */
struct pyramid pyramid_of(struct shape input, size_t rows, size_t depth, int least_grids);

/* A box of that centre and size, all in units of which the input has `width` by `height`. */
static inline struct found_box box_around(float x, float y, float w, float h, float width,
                                          float height)
{
    return (struct found_box){.left = (x - w / 2) / width,
                              .top = (y - h / 2) / height,
                              .right = (x + w / 2) / width,
                              .bottom = (y + h / 2) / height};
}

static inline float sigmoid_of(float value)
{
    return 1 / (1 + expf(-value));
}
