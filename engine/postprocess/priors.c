/* Detectors with one output of scores and one of boxes: corners, or offsets from priors. */
#include "engine/postprocess/detectors.h"
#include "engine/postprocess/table.h"

enum { BOX = 4 };

#define CENTRE_VARIANCE 0.1f
#define SIZE_VARIANCE 0.2f

/* Square priors, with their sides in pixels. */
static const struct prior_level {
    int stride, count;
    float sides[3];
} ultraface_levels[] = {
    {8, 3, {10, 16, 24}}, {16, 2, {32, 48}}, {32, 2, {64, 96}}, {64, 3, {128, 192, 256}}};

struct pair {
    struct box_table scores, boxes;
};

/* With four classes the shapes are alike, and scores come first, as in UltraFace. */
static struct pair pair_of(struct frame_outputs outputs)
{
    if (outputs.count != 2)
        return (struct pair){0};
    struct box_table a = box_table_of(&outputs.items[0]), b = box_table_of(&outputs.items[1]);
    if (a.rows != b.rows) /* PaddleDetection has the classes first */
        b = box_table_transposed(b);
    bool swapped =
        b.columns != BOX || (a.columns == BOX && a.output->data && box_table_sums_to_one(b, 0) &&
                             !box_table_sums_to_one(a, 0));
    struct pair pair = {swapped ? b : a, swapped ? a : b};
    return a.rows == b.rows && a.rows > 1 && pair.boxes.columns == BOX ? pair : (struct pair){0};
}

static bool corners_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = pair_of(outputs).scores.columns;
    return *classes > 0;
}

static bool has_corners(struct box_table boxes)
{
    for (size_t row = 0; row < boxes.rows; row += boxes.rows / 64 | 1)
        if (box_table_at(boxes, row, 2) < box_table_at(boxes, row, 0) ||
            box_table_at(boxes, row, 3) < box_table_at(boxes, row, 1))
            return false;
    return true;
}

static bool has_probabilities(struct frame_outputs outputs, size_t classes)
{
    return box_table_has_probabilities(pair_of(outputs).scores, 0, classes);
}

static bool corners_is_plausible(struct frame_outputs outputs, size_t classes)
{
    return has_probabilities(outputs, classes) && has_corners(pair_of(outputs).boxes);
}

/* Rows run along x first. If they follow the second column instead, the order is y, x. */
static bool corners_is_typical(struct frame_outputs outputs)
{
    struct box_table boxes = pair_of(outputs).boxes;
    float moved[2] = {0};
    for (size_t row = 1; row < MIN(boxes.rows, 64); row++)
        for (size_t axis = 0; axis < 2; axis++)
            moved[axis] +=
                fabsf(box_table_at(boxes, row, axis) + box_table_at(boxes, row, axis + 2) -
                      box_table_at(boxes, 0, axis) - box_table_at(boxes, 0, axis + 2));
    return boxes.rows > 256 && moved[0] > 2 * moved[1];
}

/* A softmax over the classes has the background in the first. */
static size_t first_class_of(struct box_table scores)
{
    return scores.columns > 1 && box_table_sums_to_one(scores, 0);
}

static void corners_gather(const struct detector_job *job)
{
    struct pair pair = pair_of(job->outputs);
    size_t first_class = first_class_of(pair.scores);
    bool fractions = box_table_is_within(pair.boxes, 0, BOX, -8, 8);
    float width = fractions ? 1 : (float)job->outputs.input.w;
    float height = fractions ? 1 : (float)job->outputs.input.h;
    for (size_t row = 0; row < pair.scores.rows; row++) {
        float edges[BOX];
        box_table_read_row(pair.boxes, row, edges);
        box_table_read_row(pair.scores, row, job->row);
        struct found_box box = {
            0, 0, edges[0] / width, edges[1] / height, edges[2] / width, edges[3] / height};
        candidates_add_classes(job->candidates, box, 1, job->row, first_class, job->classes);
    }
}

const struct detector detector_corners = {
    "one output of class probabilities and one of left, top, right and bottom",
    0.45,
    corners_fits,
    corners_is_plausible,
    corners_is_typical,
    corners_gather};

static bool ultraface_fits(struct frame_outputs outputs, const struct decode *decode,
                           size_t *classes)
{
    size_t priors = 0;
    for (size_t i = 0; i < COUNT_OF(ultraface_levels); i++)
        priors += grid_cells(grid_of(outputs.input, ultraface_levels[i].stride)) *
                  (size_t)ultraface_levels[i].count;
    return corners_fits(outputs, decode, classes) && *classes > 1 &&
           pair_of(outputs).scores.rows == priors;
}

/* Its authors publish it both with and without the priors applied. */
static void ultraface_gather(const struct detector_job *job)
{
    struct pair pair = pair_of(job->outputs);
    if (has_corners(pair.boxes)) {
        corners_gather(job);
        return;
    }
    struct shape input = job->outputs.input;
    size_t row = 0;
    for (size_t i = 0; i < COUNT_OF(ultraface_levels); i++) {
        const struct prior_level *level = &ultraface_levels[i];
        struct grid grid = grid_of(input, level->stride);
        for (int prior = 0; prior < (int)grid_cells(grid) * level->count; prior++, row++) {
            box_table_read_row(pair.scores, row, job->row);
            if (1 - job->row[0] < job->candidates->threshold / 2)
                continue;
            float offsets[BOX], side = level->sides[prior % level->count];
            box_table_read_row(pair.boxes, row, offsets);
            int column = prior / level->count % grid.width,
                line = prior / level->count / grid.width;
            float w = fminf(side / (float)input.w, 1), h = fminf(side / (float)input.h, 1);
            struct found_box box = box_around(
                ((float)column + 0.5f) / (float)grid.width + offsets[0] * CENTRE_VARIANCE * w,
                ((float)line + 0.5f) / (float)grid.height + offsets[1] * CENTRE_VARIANCE * h,
                w * expf(offsets[2] * SIZE_VARIANCE), h * expf(offsets[3] * SIZE_VARIANCE), 1, 1);
            candidates_add_classes(job->candidates, box, 1, job->row, 1, job->classes);
        }
    }
}

const struct detector detector_ultraface = {
    "one output of class probabilities and one of boxes, with a row for each of its priors",
    0.3,
    ultraface_fits,
    has_probabilities,
    NULL,
    ultraface_gather};

/* MediaPipe's detectors of faces, palms and bodies. Their anchors are only the cells' centres. */
static const struct anchor_level {
    int stride, count;
} blaze_layouts[][4] = {
    {{8, 2}, {16, 6}}, {{16, 2}, {32, 6}}, {{8, 2}, {16, 2}, {32, 6}}, {{4, 1}}};

enum { BLAZE_FEWEST_POINTS = 4 };

/* The boxes' rows go on with key points. NULL if the outputs are not of this kind. */
static const struct anchor_level *blaze_layout(struct frame_outputs outputs, struct pair *pair)
{
    if (outputs.count != 2)
        return NULL;
    bool boxes_first = output_count(&outputs.items[0]) > output_count(&outputs.items[1]);
    const struct frame_output *scores = &outputs.items[boxes_first];
    *pair = (struct pair){{scores, output_count(scores), 1, 1, 1},
                          box_table_of(&outputs.items[!boxes_first])};
    if (pair->boxes.rows != pair->scores.rows || pair->boxes.columns % 2 ||
        pair->boxes.columns < BOX + 2 * BLAZE_FEWEST_POINTS)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(blaze_layouts); i++) {
        size_t anchors = 0;
        for (const struct anchor_level *level = blaze_layouts[i]; level->stride; level++)
            anchors += grid_cells(grid_of(outputs.input, level->stride)) * (size_t)level->count;
        if (anchors == pair->boxes.rows)
            return blaze_layouts[i];
    }
    return NULL;
}

static bool blaze_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = 1;
    return blaze_layout(outputs, &(struct pair){0}) != NULL;
}

static bool blaze_is_plausible(struct frame_outputs outputs, size_t classes)
{
    struct pair pair;
    return blaze_layout(outputs, &pair) && !box_table_has_probabilities(pair.scores, 0, classes);
}

static void blaze_gather(const struct detector_job *job)
{
    struct pair pair;
    struct shape input = job->outputs.input;
    size_t row = 0;
    for (const struct anchor_level *level = blaze_layout(job->outputs, &pair);
         level && level->stride; level++) {
        struct grid grid = grid_of(input, level->stride);
        for (int anchor = 0; anchor < (int)grid_cells(grid) * level->count; anchor++, row++) {
            float score = sigmoid_of(box_table_at(pair.scores, row, 0)), offsets[BOX];
            if (score < job->candidates->threshold)
                continue;
            box_table_read(pair.boxes, row, 0, BOX, offsets);
            int column = anchor / level->count % grid.width,
                line = anchor / level->count / grid.width;
            struct found_box box =
                box_around(((float)column + 0.5f) * (float)input.w / (float)grid.width + offsets[0],
                           ((float)line + 0.5f) * (float)input.h / (float)grid.height + offsets[1],
                           offsets[2], offsets[3], (float)input.w, (float)input.h);
            candidates_add_classes(job->candidates, box, 1, &score, 0, 1);
        }
    }
}

const struct detector detector_blazeface = {
    "one output of offsets and key points and one of logits, with a row for each of its anchors",
    0.3,
    blaze_fits,
    blaze_is_plausible,
    NULL,
    blaze_gather};
