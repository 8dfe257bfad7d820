/* YOLOv5, YOLOv8, YOLOX and FastestDet: a centre, a size and scores for each cell of some grids. */
#include "engine/postprocess/detectors.h"
#include "engine/postprocess/table.h"

enum { BOX = 4, OBJECT = 4, FIRST_CLASS = 5, ANCHORS_PER_CELL = 3, CHUNK = 256 };

static struct box_table long_table(struct frame_outputs outputs)
{
    return box_table_of_longer_side(&outputs.items[0]);
}

/*
 * Centres are in pixels, or from TFLite in fractions. The last rows are the coarsest grid's bottom
 * right cells, so on any picture one of their centres lies far from the origin.
 */
static struct shape units_of(struct box_table table, struct shape input)
{
    size_t last = table.rows - 1;
    bool fractions = box_table_at(table, last, 0) < 2 && box_table_at(table, last, 1) < 2;
    return fractions ? (struct shape){1, 1, 1} : input;
}

/* Decoded centres follow the grid from the top left to the bottom right, and offsets do not. */
static bool has_decoded_centres(struct box_table table, struct shape input)
{
    struct shape units = units_of(table, input);
    size_t last = table.rows - 1;
    float width = (float)units.w, height = (float)units.h, slack = 0.01f * width;
    return box_table_at(table, 0, 0) < width / 2 && box_table_at(table, 0, 1) < height / 2 &&
           box_table_at(table, last, 0) > width / 3 && box_table_at(table, last, 1) > height / 3 &&
           box_table_is_within(table, 2, 2, -slack, units.w == 1 ? 8 : INFINITY) &&
           box_table_is_within(table, 0, 2, -MAX(width, height) / 4, 1.5f * MAX(width, height));
}

static struct found_box box_of_row(const float *row, struct shape units)
{
    return box_around(row[0], row[1], row[2], row[3], (float)units.w, (float)units.h);
}

/* An undecoded head of YOLOv5: (3 x columns) x H x W, or 3 x H x W x columns. */
struct head {
    size_t anchor_stride; /* from the table of one anchor to the next */
    int width, height;
    struct box_table table;
};

static bool head_of(const struct frame_output *output, struct head *head)
{
    int32_t dims[4];
    if (!output_dims(output, 4, dims))
        return false;
    size_t area = (size_t)dims[2] * (size_t)dims[3], columns = (size_t)dims[1] / ANCHORS_PER_CELL;
    if (dims[0] == 1 && dims[1] % ANCHORS_PER_CELL == 0)
        *head = (struct head){columns * area, dims[3], dims[2], {output, area, columns, 1, area}};
    else if (dims[0] == ANCHORS_PER_CELL) {
        area = (size_t)dims[1] * (size_t)dims[2], columns = (size_t)dims[3];
        *head =
            (struct head){columns * area, dims[2], dims[1], {output, area, columns, columns, 1}};
    } else
        return false;
    return columns > FIRST_CLASS;
}

static bool heads_fit(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    struct head head = {0};
    for (int i = 0; i < outputs.count; i++) {
        size_t before = head.table.columns;
        if (!head_of(&outputs.items[i], &head) || (i && head.table.columns != before))
            return false;
    }
    *classes = head.table.columns - FIRST_CLASS;
    return decode->anchor_count == ANCHORS_PER_CELL * outputs.count;
}

static void gather_head(const struct detector_job *job, struct head head, int level)
{
    struct box_table table = head.table;
    bool logits = !box_table_has_probabilities(table, 0, table.columns);
    float *row = job->row, width = (float)job->outputs.input.w,
          height = (float)job->outputs.input.h;
    for (int a = 0; a < ANCHORS_PER_CELL; a++) {
        const float *anchor = job->decode->anchors[level * ANCHORS_PER_CELL + a];
        for (size_t cell = 0; cell < table.rows; cell++) {
            size_t first = (size_t)a * head.anchor_stride + cell * table.row_stride;
            float object = output_at(table.output, first + OBJECT * table.column_stride);
            if ((logits ? sigmoid_of(object) : object) < job->candidates->threshold)
                continue;
            output_read(table.output, first, table.column_stride, table.columns, row);
            for (size_t i = 0; logits && i < table.columns; i++)
                row[i] = sigmoid_of(row[i]);
            size_t column = cell % (size_t)head.width, line = cell / (size_t)head.width;
            struct found_box box = box_around(
                (2 * row[0] - 0.5f + (float)column) * width / (float)head.width,
                (2 * row[1] - 0.5f + (float)line) * height / (float)head.height,
                4 * row[2] * row[2] * anchor[0], 4 * row[3] * row[3] * anchor[1], width, height);
            candidates_add_classes(job->candidates, box, row[OBJECT], row + FIRST_CLASS, 0,
                                   job->classes);
        }
    }
}

static void gather_heads(const struct detector_job *job)
{
    struct frame_outputs outputs = job->outputs;
    for (int i = 0; i < outputs.count; i++) {
        int finer = 0;
        for (int k = 0; k < outputs.count; k++)
            finer += output_count(&outputs.items[k]) > output_count(&outputs.items[i]);
        struct head head;
        if (head_of(&outputs.items[i], &head))
            gather_head(job, head, finer);
    }
}

static bool rows_fit(struct frame_outputs outputs, const struct decode *decode, size_t first_class,
                     size_t *classes)
{
    struct box_table table = long_table(outputs);
    *classes = decode->classes ? (size_t)decode->classes : table.columns - first_class;
    return table.columns > first_class && *classes <= table.columns - first_class &&
           table.rows > table.columns;
}

/* Older exports give the undecoded heads too, after the table. */
static bool yolov5_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    return decode->anchor_count ? heads_fit(outputs, decode, classes)
                                : rows_fit(outputs, decode, FIRST_CLASS, classes);
}

static bool is_plausible_when_decoded(struct frame_outputs outputs, size_t scores)
{
    struct box_table table = long_table(outputs);
    bool has_heads = !table.rows;
    return has_heads || (has_decoded_centres(table, outputs.input) &&
                         box_table_has_probabilities(table, BOX, scores));
}

/* With one row for each cell it could as well be a YOLOv8, whose fifth column is a class. */
static bool yolov5_is_typical(struct frame_outputs outputs)
{
    return pyramid_of(outputs.input, long_table(outputs).rows, ANCHORS_PER_CELL, 2).finest;
}

static bool yolov8_is_typical(struct frame_outputs outputs)
{
    struct box_table table = long_table(outputs);
    return table.row_stride == 1 && pyramid_of(outputs.input, table.rows, 1, 2).finest;
}

/* Ultralytics' YOLOv5u has YOLOv8's head, whose first class would be taken for objectness. */
static bool yolov5_is_plausible(struct frame_outputs outputs, size_t classes)
{
    return is_plausible_when_decoded(outputs, 1 + classes) && !yolov8_is_typical(outputs);
}

static bool yolov8_is_plausible(struct frame_outputs outputs, size_t classes)
{
    return is_plausible_when_decoded(outputs, classes) && !yolov5_is_typical(outputs);
}

static void yolov5_gather(const struct detector_job *job)
{
    if (job->decode->anchor_count) {
        gather_heads(job);
        return;
    }
    struct box_table table = long_table(job->outputs);
    table.columns = FIRST_CLASS + job->classes;
    struct shape units = units_of(table, job->outputs.input);
    for (size_t i = 0; i < table.rows; i++) {
        if (box_table_at(table, i, OBJECT) < job->candidates->threshold)
            continue;
        box_table_read_row(table, i, job->row);
        candidates_add_classes(job->candidates, box_of_row(job->row, units), job->row[OBJECT],
                               job->row + FIRST_CLASS, 0, job->classes);
    }
}

const struct detector detector_yolov5 = {
    "rows of centre, size, objectness and class probabilities; or its undecoded heads, with three "
    "anchors for each, as in yolov5:anchors=10,13,16,30,...",
    0.45,
    yolov5_fits,
    yolov5_is_plausible,
    yolov5_is_typical,
    yolov5_gather};

static bool yolov8_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    return rows_fit(outputs, decode, BOX, classes);
}

/* Scores are read along the boxes, as they lie. Few boxes have one that is high enough. */
static void yolov8_gather(const struct detector_job *job)
{
    struct box_table table = long_table(job->outputs);
    table.columns = BOX + job->classes;
    struct shape units = units_of(table, job->outputs.input);
    for (size_t first = 0; first < table.rows; first += CHUNK) {
        float best[CHUNK] = {0}, scores[CHUNK] = {0};
        size_t length = MIN(CHUNK, table.rows - first);
        for (size_t column = BOX; column < table.columns; column++) {
            output_read(table.output, first * table.row_stride + column * table.column_stride,
                        table.row_stride, length, scores);
            for (size_t i = 0; i < CHUNK; i++)
                best[i] = MAX(scores[i], best[i]);
        }
        for (size_t i = 0; i < length; i++) {
            if (best[i] < job->candidates->threshold)
                continue;
            box_table_read_row(table, first + i, job->row);
            candidates_add_classes(job->candidates, box_of_row(job->row, units), 1, job->row + BOX,
                                   0, job->classes);
        }
    }
}

const struct detector detector_yolov8 = {"a centre, a size and class probabilities for each box",
                                         0.7,
                                         yolov8_fits,
                                         yolov8_is_plausible,
                                         yolov8_is_typical,
                                         yolov8_gather};

static bool yolox_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    struct box_table table = long_table(outputs);
    *classes = table.columns - FIRST_CLASS;
    return table.columns > FIRST_CLASS && pyramid_of(outputs.input, table.rows, 1, 2).finest;
}

/* It may have been exported with its decoding, and its rows are then YOLOv5's. */
static bool yolox_is_plausible(struct frame_outputs outputs, size_t classes)
{
    struct box_table table = long_table(outputs);
    return box_table_has_probabilities(table, OBJECT, 1 + classes) &&
           !(yolov8_is_typical(outputs) && has_decoded_centres(table, outputs.input));
}

static bool yolox_is_typical(struct frame_outputs outputs)
{
    struct box_table table = long_table(outputs);
    return outputs.count == 1 && box_table_is_within(table, 0, BOX, -16, 16) &&
           !has_decoded_centres(table, outputs.input);
}

static void yolox_gather(const struct detector_job *job)
{
    struct box_table table = long_table(job->outputs);
    struct shape input = job->outputs.input;
    if (has_decoded_centres(table, input) && units_of(table, input).w > 1) {
        yolov5_gather(job);
        return;
    }
    struct pyramid pyramid = pyramid_of(input, table.rows, 1, 2);
    float *row = job->row;
    size_t i = 0;
    for (int stride = pyramid.finest; stride <= pyramid.coarsest; stride *= 2) {
        struct grid grid = grid_of(input, stride);
        for (int cell = 0; cell < (int)grid_cells(grid); cell++, i++) {
            if (box_table_at(table, i, OBJECT) < job->candidates->threshold)
                continue;
            box_table_read_row(table, i, row);
            int column = cell % grid.width, line = cell / grid.width;
            struct found_box box =
                box_around(row[0] + (float)column, row[1] + (float)line, expf(row[2]), expf(row[3]),
                           (float)input.w / (float)stride, (float)input.h / (float)stride);
            candidates_add_classes(job->candidates, box, row[OBJECT], row + FIRST_CLASS, 0,
                                   job->classes);
        }
    }
}

const struct detector detector_yolox = {
    "a row of offsets, log sizes, objectness and class probabilities for each cell of its grids",
    0.45,
    yolox_fits,
    yolox_is_plausible,
    yolox_is_typical,
    yolox_gather};

/* One grid, with planes for objectness, the box and the classes. */
static struct box_table fastestdet_table(struct frame_outputs outputs, struct grid *grid)
{
    int32_t dims[3];
    const struct frame_output *output = &outputs.items[0];
    if (!output_dims(output, 3, dims) || dims[1] < 2 || dims[2] < 2)
        return (struct box_table){output};
    *grid = (struct grid){outputs.input.w / dims[2], dims[2], dims[1]};
    return (struct box_table){output, grid_cells(*grid), (size_t)dims[0], 1, grid_cells(*grid)};
}

static bool fastestdet_fits(struct frame_outputs outputs, const struct decode *decode,
                            size_t *classes)
{
    (void)decode;
    struct box_table table = fastestdet_table(outputs, &(struct grid){0});
    *classes = table.columns - FIRST_CLASS;
    return table.columns > FIRST_CLASS;
}

static bool fastestdet_is_plausible(struct frame_outputs outputs, size_t classes)
{
    struct box_table table = fastestdet_table(outputs, &(struct grid){0});
    return box_table_has_probabilities(table, 0, 1) &&
           box_table_has_probabilities(table, FIRST_CLASS, classes);
}

static bool fastestdet_is_typical(struct frame_outputs outputs)
{
    struct grid grid = {0};
    struct box_table table = fastestdet_table(outputs, &grid);
    return outputs.count == 1 && grid.stride == 16 && !box_table_has_probabilities(table, 1, BOX) &&
           box_table_sums_to_one(table, FIRST_CLASS);
}

static void fastestdet_gather(const struct detector_job *job)
{
    struct grid grid = {1, 1, 1};
    struct box_table table = fastestdet_table(job->outputs, &grid);
    float *row = job->row, width = (float)grid.width, height = (float)grid.height;
    for (int cell = 0; cell < (int)table.rows; cell++) {
        float object = powf(box_table_at(table, (size_t)cell, 0), 0.6f);
        if (object < job->candidates->threshold)
            continue;
        box_table_read_row(table, (size_t)cell, row);
        for (size_t i = FIRST_CLASS; i < table.columns; i++)
            row[i] = powf(row[i], 0.4f);
        int column = cell % grid.width, line = cell / grid.width;
        struct found_box box = box_around((tanhf(row[1]) + (float)column) / width,
                                          (tanhf(row[2]) + (float)line) / height,
                                          sigmoid_of(row[3]), sigmoid_of(row[4]), 1, 1);
        candidates_add_classes(job->candidates, box, object, row + FIRST_CLASS, 0, job->classes);
    }
}

const struct detector detector_fastestdet = {
    "planes of objectness, four offsets and class probabilities",
    0.45,
    fastestdet_fits,
    fastestdet_is_plausible,
    fastestdet_is_typical,
    fastestdet_gather};
