/* Telling what a model's outputs mean from their shapes, and from their values on one picture. */
#include "engine/postprocess/detectors.h"
#include "engine/postprocess/mask.h"
#include "engine/postprocess/table.h"

enum { FEWEST_POINTS = 16, MOVENET_POINTS = 17, YOLO_BOX = 4 };

static bool could_be_detector(struct frame_outputs outputs, const struct decode *decode)
{
    const struct detector *detector = detector_of(decode->decoder);
    size_t classes;
    return detector && detector->fits(outputs, decode, &classes) &&
           detector->is_plausible(outputs, classes);
}

static bool is_detector(struct frame_outputs outputs, const struct decode *decode)
{
    const struct detector *detector = detector_of(decode->decoder);
    return could_be_detector(outputs, decode) &&
           (!detector->is_typical || detector->is_typical(outputs));
}

static bool recognise_detector(struct frame_outputs outputs, struct decode *decode)
{
    for (decode->decoder = 0; decode->decoder < DECODER_COUNT; decode->decoder++)
        if (is_detector(outputs, decode))
            return true;
    return false;
}

/* Whether the fifth column is objectness. Classes are then scored even where there is nothing. */
static bool has_objectness(struct box_table table)
{
    const float background_score = 0.02f; /* without objectness, an empty cell scores less */
    const float rounding = 0.01f;         /* around YOLOv6's constant objectness of 1 */
    size_t sure = 0;
    for (size_t row = 0; row < table.rows; row++) {
        float best = 0;
        for (size_t column = YOLO_BOX + 1; column < table.columns; column++)
            best = fmaxf(best, box_table_at(table, row, column));
        sure += best > background_score;
    }
    return 2 * sure > table.rows ||
           box_table_is_within(table, YOLO_BOX, 1, 1 - rounding, 1 + rounding);
}

/* A decoded row for each cell: YOLOX and YOLOv6 have objectness, and a transposed YOLOv8 none. */
static bool recognise_decoded_rows(struct frame_outputs outputs, struct decode *decode)
{
    struct box_table table = box_table_of_longer_side(&outputs.items[0]);
    enum { ROWS_PER_CELL = 1, FEWEST_GRIDS = 2 };
    if (table.columns <= YOLO_BOX ||
        !pyramid_of(outputs.input, table.rows, ROWS_PER_CELL, FEWEST_GRIDS).finest)
        return false;
    decode->decoder = has_objectness(table) ? DECODE_YOLOV5 : DECODE_YOLOV8;
    return could_be_detector(outputs, decode);
}

/* In fractions a key point's x looks like a probability, but it stays near its box's centre. */
static bool follows_centres(struct box_table table, size_t column)
{
    const double near = 0.15; /* an unrelated column is at least a quarter away on average */
    double distance = 0;
    for (size_t row = 0; row < table.rows; row++)
        distance += fabsf(box_table_at(table, row, column) - box_table_at(table, row, 0));
    return distance < near * (double)table.rows;
}

/* A YOLO for masks or poses has more columns after its scores. One more would be an angle. */
static bool recognise_longer_yolo(struct frame_outputs outputs, struct decode *decode)
{
    struct box_table table = box_table_of_longer_side(&outputs.items[0]);
    size_t end = YOLO_BOX;
    while (end < table.columns && box_table_has_probabilities(table, end, 1) &&
           !follows_centres(table, end))
        end++;
    for (int objectness = 0; end + 1 < table.columns && end < INT16_MAX && objectness < 2;
         objectness++) {
        decode->decoder = objectness ? DECODE_YOLOV5 : DECODE_YOLOV8;
        decode->classes = (int)end - YOLO_BOX - objectness;
        if (decode->classes > 0 && is_detector(outputs, decode))
            return true;
    }
    return false;
}

/* Whether a column spreads around the middle of 0 to `size`. Scores gather at 0 or below it. */
static bool is_coordinate(struct box_table points, size_t column, float size)
{
    /* Fractions of `size`. */
    const float zero = 0.02f, most_outside = 0.25f, most_off_centre = 0.3f;
    const float spread_in_pixels = 0.005f, spread_unlike_scores = 0.04f;
    enum { LARGE_SIZE = 96, POINTS_PER_ZERO = 8 };
    float mean = box_table_mean(points, column, 1) / size, spread = 0;
    size_t near_zero = 0;
    for (size_t i = 0; i < points.rows; i++) {
        float value = box_table_at(points, i, column) / size;
        spread += fabsf(value - mean) / (float)points.rows;
        near_zero += fabsf(value) < zero;
    }
    /* With nothing in view the points lie close, but no scores lie at half of so large a size. */
    float least_spread = size >= LARGE_SIZE ? spread_in_pixels : spread_unlike_scores;
    return box_table_is_within(points, column, 1, -most_outside * size,
                               (1 + most_outside) * size) &&
           fabsf(mean - 0.5f) < most_off_centre && spread > least_spread &&
           near_zero * POINTS_PER_ZERO < points.rows;
}

/*
 * Points are listed along outlines and limbs, so each lies near the last. The probabilities of
 * unrelated attributes step 1.4 times their spread.
 */
static bool follow_each_other(struct box_table points)
{
    const float most_step = 1.05f;
    float steps = 0, spread = 0;
    for (size_t axis = 0; axis < 2; axis++) {
        float mean = box_table_mean(points, axis, 1);
        for (size_t i = 1; i < points.rows; i++) {
            steps += fabsf(box_table_at(points, i, axis) - box_table_at(points, i - 1, axis));
            spread += fabsf(box_table_at(points, i, axis) - mean);
        }
    }
    return steps < most_step * spread;
}

static bool recognise_points(struct frame_outputs outputs, struct decode *decode)
{
    const struct frame_output *first = &outputs.items[0];
    size_t count = output_count(first);
    struct box_table shaped = box_table_of(first);
    const float overshoot = 0.1f; /* of MoveNet's y, x and score, which lie from 0 to 1 */
    if (shaped.rows == MOVENET_POINTS && shaped.columns == 3 &&
        box_table_is_within(shaped, 0, 3, -overshoot, 1 + overshoot)) {
        decode->decoder = DECODE_MOVENET;
        return true;
    }
    /* Three first, since x, y and z read in pairs can pass for x and y. */
    for (size_t columns = 3; columns >= 2 && first->meaning != OUTPUT_CLASS_NUMBERS; columns--) {
        struct box_table points = {first, count / columns, columns, columns, 1};
        bool is_list = shaped.rows == 1 || shaped.columns == 1 || shaped.columns == columns;
        if (!is_list || count % columns || points.rows < FEWEST_POINTS)
            continue;
        for (int in_pixels = 0; in_pixels < 2; in_pixels++) {
            struct shape size = in_pixels ? outputs.input : (struct shape){1, 1, 1};
            if (!is_coordinate(points, 0, (float)size.w) ||
                !is_coordinate(points, 1, (float)size.h) ||
                (!in_pixels && shaped.columns != columns && !follow_each_other(points)) ||
                (columns == 3 && shaped.columns != 3 && is_coordinate(points, 2, (float)size.w)))
                continue;
            decode->decoder = DECODE_POINTS;
            decode->in_pixels = in_pixels;
            decode->columns = columns == 2 ? 0 : (int)columns;
            return true;
        }
    }
    return false;
}

/* The usual numbers of a body's and a face's points, which no segmenter has as classes. */
static bool are_heat_maps(const struct frame_output *output, struct planes planes)
{
    struct box_table values = {output, output_count(output), 1, 1, 1};
    enum { MPII = 16, COCO = 17, FACE_300W = 68, FACE_WFLW = 98, COCO_WHOLE_BODY = 133 };
    const float overshoot = 0.2f, most_mean = 0.03f; /* a map is 0 but for one peak of up to 1 */
    int count = planes.count;
    return (count == MPII || count == COCO || count == FACE_300W || count == FACE_WFLW ||
            count == COCO_WHOLE_BODY) &&
           box_table_is_within(values, 0, 1, -overshoot, 1 + overshoot) &&
           fabsf(box_table_mean(values, 0, 1)) < most_mean;
}

/*
 * Training moves the logits of two classes in opposite ways, so their sum varies far less than
 * their difference. For unrelated planes, such as optical flow or colour, the two vary alike.
 */
static bool are_opposite(const struct frame_output *output, struct planes planes)
{
    const double most_share = 0.25; /* of the difference's variance: a correlation of -0.6 */
    size_t cells = (size_t)planes.width * (size_t)planes.height;
    struct box_table pairs = {output, cells, 2, planes.cell_stride, planes.plane_stride};
    double means[2] = {0}, of_sum = 0, of_difference = 0;
    for (size_t cell = 0; cell < cells; cell++)
        for (size_t plane = 0; plane < 2; plane++)
            means[plane] += box_table_at(pairs, cell, plane);
    for (size_t cell = 0; cell < cells; cell++) {
        double a = box_table_at(pairs, cell, 0) - means[0] / (double)cells;
        double b = box_table_at(pairs, cell, 1) - means[1] / (double)cells;
        of_sum += (a + b) * (a + b);
        of_difference += (a - b) * (a - b);
    }
    return of_sum <= most_share * of_difference;
}

static bool recognise_planes(struct frame_outputs outputs, bool has_labels, struct decode *decode)
{
    const struct frame_output *first = &outputs.items[0];
    struct shape input = outputs.input;
    struct planes planes;
    if (!planes_of(first, decode, input, &planes) || first->meaning != OUTPUT_PLAIN)
        return false;
    if (planes.width < input.w && planes_cover(planes, input) && are_heat_maps(first, planes)) {
        decode->decoder = DECODE_HEATMAPS;
        return true;
    }
    /* Logits for each cell of the input, as a segmenter gives without its ArgMax. */
    decode->decoder = DECODE_MASK;
    return mask_can_be_made(first, planes) && planes.width == input.w && planes.height == input.h &&
           planes.count > 1 && planes.count != input.c &&
           (planes.count > 2 || has_labels || are_opposite(first, planes));
}

struct decode prediction_recognise(struct frame_outputs outputs, const struct meta *meta)
{
    static bool (*const ways[])(struct frame_outputs, struct decode *) = {
        recognise_longer_yolo, recognise_detector, recognise_decoded_rows, recognise_points};
    bool is_labelled_list = meta->labels.count == output_count(&outputs.items[0]);
    if (is_labelled_list)
        return meta->decode;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct decode decode = meta->decode;
        if (ways[i](outputs, &decode))
            return decode;
    }
    struct decode decode = meta->decode;
    return recognise_planes(outputs, meta->labels.count > 0, &decode) ? decode : meta->decode;
}
