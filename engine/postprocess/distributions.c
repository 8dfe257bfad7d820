/* PicoDet, NanoDet and YOLOv8: each side's distance from a cell is a distribution over a few bins.
 */
#include "engine/postprocess/detectors.h"
#include "engine/postprocess/table.h"

enum { SIDES = 4, USUAL_BINS = 8, MOST_BINS = DETECTOR_ROW_EXTRA / SIDES };

/* The mean of the bins' numbers under the softmax of their logits. */
static float expected_bin(const float *logits, size_t bins)
{
    float greatest = -INFINITY, total = 0, weighted = 0;
    for (size_t i = 0; i < bins; i++)
        greatest = MAX(logits[i], greatest);
    for (size_t i = 0; i < bins; i++) {
        float weight = expf(logits[i] - greatest);
        total += weight;
        weighted += weight * (float)i;
    }
    return weighted / total;
}

/* One grid's rows of two tables, or of one whose columns hold the scores and then the bins. */
struct grid_head {
    struct box_table scores, bins;
    size_t first_row, first_bin, first_score;
    bool has_logits; /* for scores */
    struct grid grid;
    float offset; /* of the point within a cell that distances start from */
};

static void gather_level(const struct detector_job *job, struct grid_head level)
{
    size_t bins = (level.bins.columns - level.first_bin) / SIDES;
    float *scores = job->row, *logits = job->row + job->classes;
    float across = (float)level.grid.stride / (float)job->outputs.input.w;
    float down = (float)level.grid.stride / (float)job->outputs.input.h;
    for (size_t cell = 0; cell < grid_cells(level.grid); cell++) {
        size_t row = level.first_row + cell;
        box_table_read(level.scores, row, level.first_score, job->classes, scores);
        float best = -INFINITY;
        for (size_t i = 0; i < job->classes; i++)
            best = MAX(scores[i], best);
        if (!((level.has_logits ? sigmoid_of(best) : best) >= job->candidates->threshold))
            continue;
        for (size_t i = 0; level.has_logits && i < job->classes; i++)
            scores[i] = sigmoid_of(scores[i]);
        box_table_read(level.bins, row, level.first_bin, SIDES * bins, logits);
        size_t column = cell % (size_t)level.grid.width, line = cell / (size_t)level.grid.width;
        float x = (float)column + level.offset, y = (float)line + level.offset;
        struct found_box box = {.left = (x - expected_bin(logits, bins)) * across,
                                .top = (y - expected_bin(logits + bins, bins)) * down,
                                .right = (x + expected_bin(logits + 2 * bins, bins)) * across,
                                .bottom = (y + expected_bin(logits + 3 * bins, bins)) * down};
        candidates_add_classes(job->candidates, box, 1, scores, 0, job->classes);
    }
}

static bool has_probable_scores(struct grid_head level, size_t classes)
{
    return box_table_has_probabilities(level.scores, level.first_score, classes);
}

static bool could_be_bins(struct box_table table)
{
    return table.columns % SIDES == 0 && table.columns >= SIDES * USUAL_BINS &&
           table.columns <= SIDES * MOST_BINS;
}

/* Exports differ in their order, so a grid's two outputs are found by their number of rows. */
static bool picodet_level(struct frame_outputs outputs, int index, struct grid_head *level)
{
    struct box_table own = box_table_of(&outputs.items[index]), other = {0};
    int twins = 0;
    for (int i = 0; i < outputs.count; i++) {
        struct box_table table = box_table_of(&outputs.items[i]);
        if (i != index && table.rows == own.rows)
            other = table, twins++;
    }
    struct pyramid pyramid = pyramid_of(outputs.input, own.rows, 1, 1);
    if (twins != 1 || !pyramid.finest || pyramid.finest != pyramid.coarsest)
        return false;
    struct box_table first = own.output < other.output ? own : other;
    struct box_table second = own.output < other.output ? other : own;
    bool swapped = !could_be_bins(second) ||
                   (first.columns == SIDES * USUAL_BINS && second.columns != first.columns);
    *level = (struct grid_head){swapped ? second : first, swapped ? first : second,
                                .grid = grid_of(outputs.input, pyramid.finest), .offset = 0.5f};
    return could_be_bins(level->bins);
}

static bool picodet_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    for (int i = 0; i < outputs.count; i++) {
        struct grid_head level;
        if (!picodet_level(outputs, i, &level) || (i && level.scores.columns != *classes))
            return false;
        *classes = level.scores.columns;
    }
    return true;
}

static bool picodet_is_plausible(struct frame_outputs outputs, size_t classes)
{
    struct grid_head level;
    return picodet_level(outputs, 0, &level) && has_probable_scores(level, classes);
}

static void picodet_gather(const struct detector_job *job)
{
    for (int i = 0; i < job->outputs.count; i++) {
        struct grid_head level;
        if (picodet_level(job->outputs, i, &level) && level.scores.output == &job->outputs.items[i])
            gather_level(job, level);
    }
}

const struct detector detector_picodet = {
    "two outputs for each grid, with class probabilities and the logits of four distances",
    0.5,
    picodet_fits,
    picodet_is_plausible,
    NULL,
    picodet_gather};

static bool nanodet_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    struct box_table table = box_table_of(&outputs.items[0]);
    *classes = table.columns - SIDES * USUAL_BINS;
    return outputs.count == 1 && table.columns > SIDES * USUAL_BINS &&
           pyramid_of(outputs.input, table.rows, 1, 2).finest;
}

static bool nanodet_is_plausible(struct frame_outputs outputs, size_t classes)
{
    struct box_table table = box_table_of(&outputs.items[0]);
    return box_table_has_probabilities(table, 0, classes) &&
           !box_table_has_probabilities(table, classes, SIDES * USUAL_BINS);
}

static void nanodet_gather(const struct detector_job *job)
{
    struct box_table table = box_table_of(&job->outputs.items[0]);
    struct pyramid pyramid = pyramid_of(job->outputs.input, table.rows, 1, 2);
    struct grid_head level = {table, table, .first_bin = job->classes};
    for (int stride = pyramid.finest; stride <= pyramid.coarsest; stride *= 2) {
        level.grid = grid_of(job->outputs.input, stride);
        gather_level(job, level);
        level.first_row += grid_cells(level.grid);
    }
}

const struct detector detector_nanodet = {
    "one row of class probabilities and 32 logits of distances for each cell of its grids",
    0.6,
    nanodet_fits,
    nanodet_is_plausible,
    NULL,
    nanodet_gather};

/* YOLOv8 before its decoding: planes of 16 bins for each side, and of a score for each class. */
enum { YOLO_BIN_PLANES = SIDES * 16 };

static struct box_table table_of_planes(const struct frame_output *output, struct shape input,
                                        struct grid *grid)
{
    int32_t dims[3];
    if (!output_dims(output, 3, dims) || dims[2] > input.w / 4)
        return (struct box_table){output};
    *grid = grid_of(input, DIVIDE_UP(input.w, dims[2]));
    size_t cells = grid->width == dims[2] && grid->height == dims[1] ? grid_cells(*grid) : 0;
    return (struct box_table){output, cells, (size_t)dims[0], 1, cells};
}

/* The grid that starts at output `*index`: its bins and scores in one output, or in two. */
static bool next_head(struct frame_outputs outputs, int *index, struct grid_head *level)
{
    *level = (struct grid_head){.offset = 0.5f};
    level->bins = level->scores =
        table_of_planes(&outputs.items[(*index)++], outputs.input, &level->grid);
    if (level->bins.rows == 0 || level->bins.columns < YOLO_BIN_PLANES)
        return false;
    level->bins.columns = YOLO_BIN_PLANES;
    if (level->scores.columns > YOLO_BIN_PLANES) {
        level->first_score = YOLO_BIN_PLANES;
        return true;
    }
    if (*index == outputs.count)
        return false;
    level->scores = table_of_planes(&outputs.items[(*index)++], outputs.input, &(struct grid){0});
    return level->scores.rows == level->bins.rows;
}

static bool heads_fit(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = 0;
    for (int i = 0; i < outputs.count;) {
        struct grid_head level;
        size_t before = *classes;
        if (!next_head(outputs, &i, &level))
            return false;
        *classes = level.scores.columns - level.first_score;
        if (before && *classes != before)
            return false;
    }
    return true;
}

static bool heads_are_plausible(struct frame_outputs outputs, size_t classes)
{
    (void)classes;
    struct grid_head level;
    return next_head(outputs, &(int){0}, &level) &&
           !box_table_has_probabilities(level.bins, 0, YOLO_BIN_PLANES);
}

/*
 * YOLOv5's heads have such shapes too. Here the bins' logits lie around 0, and nearly every score
 * is far below theirs, or is a probability near 0.
 */
static bool heads_are_typical(struct frame_outputs outputs)
{
    struct grid_head level;
    int used = 0;
    if (!next_head(outputs, &used, &level) || outputs.count < 3 * used)
        return false;
    size_t classes = level.scores.columns - level.first_score;
    float score = box_table_mean(level.scores, level.first_score, classes);
    return box_table_mean(level.bins, 0, YOLO_BIN_PLANES) > -2 &&
           (score < -4 || (score < 0.1f && has_probable_scores(level, classes)));
}

static void heads_gather(const struct detector_job *job)
{
    struct grid_head level;
    for (int i = 0; i < job->outputs.count && next_head(job->outputs, &i, &level);) {
        level.has_logits = !has_probable_scores(level, job->classes);
        gather_level(job, level);
    }
}

const struct detector detector_yolov8_heads = {
    "for each grid, 64 planes of distances and then one for each class, in one output or two",
    0.7,
    heads_fit,
    heads_are_plausible,
    heads_are_typical,
    heads_gather};
