/* Detectors that end in their own list of boxes: DetectionOutput, TFLite's operator and YOLOv10. */
#include "engine/postprocess/detectors.h"
#include "engine/postprocess/table.h"

enum { BOX = 4, YOLOV10_COLUMNS = 6 };

/* False for a class that is none, which ends some lists. */
static bool list_box(const struct detector_job *job, float label, struct found_box box)
{
    if (!(label >= 0 && label < 0x1p31f))
        return false;
    box.label = (size_t)label;
    job->candidates->boxes[job->candidates->count++] = box;
    return true;
}

static bool ssd_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = 0;
    return box_table_of(&outputs.items[0]).columns == DETECTION_ROW;
}

static void ssd_gather(const struct detector_job *job)
{
    struct box_table table = box_table_of(&job->outputs.items[0]);
    for (size_t i = 0; i < table.rows; i++) {
        float row[DETECTION_ROW];
        box_table_read_row(table, i, row);
        if (!(row[0] >= 0) ||
            !list_box(job, row[1], (struct found_box){0, row[2], row[3], row[4], row[5], row[6]}))
            break;
    }
}

const struct detector detector_ssd = {.fits = ssd_fits, .gather = ssd_gather};

static bool has_whole_numbers(struct box_table table, size_t column)
{
    for (size_t row = 0; row < table.rows; row++)
        if (box_table_at(table, row, column) != floorf(box_table_at(table, row, column)))
            return false;
    return true;
}

static bool yolov10_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = 0;
    return outputs.count == 1 && box_table_of(&outputs.items[0]).columns == YOLOV10_COLUMNS;
}

static bool yolov10_is_plausible(struct frame_outputs outputs, size_t classes)
{
    (void)classes;
    struct box_table table = box_table_of(&outputs.items[0]);
    return box_table_has_probabilities(table, BOX, 1) && has_whole_numbers(table, BOX + 1);
}

static bool yolov10_is_typical(struct frame_outputs outputs)
{
    struct box_table table = box_table_of(&outputs.items[0]);
    for (size_t row = 1; row < table.rows; row++)
        if (box_table_at(table, row, BOX) > box_table_at(table, row - 1, BOX))
            return false;
    return table.rows >= 100 && box_table_at(table, 0, BOX) > 0;
}

static void yolov10_gather(const struct detector_job *job)
{
    struct box_table table = box_table_of(&job->outputs.items[0]);
    bool fractions = box_table_is_within(table, 0, BOX, -2, 2);
    float width = fractions ? 1 : (float)job->outputs.input.w;
    float height = fractions ? 1 : (float)job->outputs.input.h;
    for (size_t i = 0; i < table.rows; i++) {
        float row[YOLOV10_COLUMNS];
        box_table_read_row(table, i, row);
        if (row[BOX] > 0)
            list_box(job, row[BOX + 1],
                     (struct found_box){0, row[BOX], row[0] / width, row[1] / height,
                                        row[2] / width, row[3] / height});
    }
}

const struct detector detector_yolov10 = {"rows of left, top, right, bottom, score and class",
                                          0,
                                          yolov10_fits,
                                          yolov10_is_plausible,
                                          yolov10_is_typical,
                                          yolov10_gather};

struct tflite_outputs {
    struct box_table boxes, lists[2]; /* the lists are the classes and the scores */
    const struct frame_output *count;
};

/* TensorFlow 1 and 2 order the four outputs differently. */
static bool sort_tflite_outputs(struct frame_outputs outputs, struct tflite_outputs *sorted)
{
    *sorted = (struct tflite_outputs){0};
    size_t most = 0;
    for (int i = 0; i < outputs.count; i++)
        most = MAX(most, output_count(&outputs.items[i]));
    int lists = 0;
    for (const struct frame_output *output = outputs.items; output < outputs.items + outputs.count;
         output++) {
        if (output_count(output) == most)
            sorted->boxes = box_table_of(output);
        else if (output_count(output) * BOX == most && lists < 2)
            sorted->lists[lists++] = (struct box_table){output, most / BOX, 1, 1, 1};
        else if (output_count(output) == 1)
            sorted->count = output;
    }
    return outputs.count == 4 && sorted->boxes.columns == BOX && lists == 2 && sorted->count;
}

static bool tflite_fits(struct frame_outputs outputs, const struct decode *decode, size_t *classes)
{
    (void)decode;
    *classes = 0;
    return sort_tflite_outputs(outputs, &(struct tflite_outputs){0});
}

static bool tflite_is_plausible(struct frame_outputs outputs, size_t classes)
{
    (void)classes;
    struct tflite_outputs sorted;
    return sort_tflite_outputs(outputs, &sorted) &&
           (has_whole_numbers(sorted.lists[0], 0) || has_whole_numbers(sorted.lists[1], 0));
}

static void tflite_gather(const struct detector_job *job)
{
    struct tflite_outputs sorted;
    if (!sort_tflite_outputs(job->outputs, &sorted))
        return;
    bool classes_first =
        has_whole_numbers(sorted.lists[0], 0) && box_table_has_probabilities(sorted.lists[1], 0, 1);
    struct box_table classes = sorted.lists[!classes_first], scores = sorted.lists[classes_first];
    for (size_t i = 0; i < sorted.boxes.rows && (float)i < output_at(sorted.count, 0); i++) {
        float edges[BOX];
        box_table_read_row(sorted.boxes, i, edges);
        list_box(job, box_table_at(classes, i, 0),
                 (struct found_box){0, box_table_at(scores, i, 0), edges[1], edges[0], edges[3],
                                    edges[2]});
    }
}

const struct detector detector_tflite = {
    "the boxes, classes, scores and count of TFLite's operator",
    0,
    tflite_fits,
    tflite_is_plausible,
    NULL,
    tflite_gather};
