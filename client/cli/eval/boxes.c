/* A detector's mean average precision. */
#include "base/file.h"
#include "client/cli/eval/task.h"
#include "client/cli/output/json.h"
#include "client/cli/output/terminal.h"
#include "client/compare/precision.h"

struct box_totals {
    struct precision precision;
    struct buffer saved; /* COCO's list of results, without its end */
};

static bool start(struct evaluation *evaluation, struct error *err)
{
    return (evaluation->totals = POOL_NEW(evaluation->cli->pool, struct box_totals, 1, err)) !=
           NULL;
}

static void save(const struct dataset *dataset, const struct eval_frame *frame,
                 const struct found_box *found, struct buffer *out)
{
    struct true_box box = precision_place_box(found, &frame->region);
    double width = frame->region.picture_width, height = frame->region.picture_height;
    int64_t category = !dataset->category_ids                   ? (int64_t)box.label
                       : box.label < dataset->category_id_count ? dataset->category_ids[box.label]
                                                                : -1;
    if (category >= 0)
        buffer_printf(out,
                      "%s{\"image_id\": %lld, \"category_id\": %lld, \"bbox\": [%.9g, %.9g, %.9g, "
                      "%.9g], \"score\": %.9g}",
                      out->size ? ",\n" : "[", (long long)frame->sample->id, (long long)category,
                      box.left * width, box.top * height, (box.right - box.left) * width,
                      (box.bottom - box.top) * height, found->score);
}

static bool add(struct evaluation *evaluation, const struct eval_frame *frame, struct error *err)
{
    struct box_totals *totals = evaluation->totals;
    const struct prediction *found = &frame->predictions[evaluation->output];
    for (size_t i = 0; evaluation->boxes_path && i < MIN(found->box_count, PRECISION_MOST_BOXES);
         i++)
        save(&evaluation->dataset, frame, &found->boxes[i], &totals->saved);
    return precision_add(&totals->precision, frame->sample, found, &frame->region, err);
}

static bool report(struct evaluation *evaluation, json_t **json, struct error *err)
{
    static const struct eval_columns columns = {{"Objects", "AP at 0.5", "0.5 to 0.95"},
                                                {"objects", "ap50", "ap"}};
    struct box_totals *totals = evaluation->totals;
    struct pool *pool = evaluation->cli->pool;
    buffer_printf(&totals->saved, "%s]\n", totals->saved.size ? "" : "[");
    if (evaluation->boxes_path &&
        !(buffer_check(&totals->saved, err) &&
          file_write(evaluation->boxes_path, buffer_bytes(&totals->saved), err)))
        return false;
    size_t count, objects = 0;
    const struct class_precision *classes = precision_finish(pool, &totals->precision, &count, err);
    struct eval_row *rows = classes ? POOL_NEW(pool, struct eval_row, count, err) : NULL;
    if (!rows)
        return false;
    if (count == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the labels have no object; give pictures with some");
    double at_half = 0, mean = 0;
    for (size_t i = 0; i < count; i++) {
        const struct class_precision *own = &classes[i];
        rows[i] = (struct eval_row){own->label, own->objects, {own->at_half, own->mean}};
        objects += own->objects;
        at_half += own->at_half / (double)count;
        mean += own->mean / (double)count;
    }
    if (json) {
        json_put(json, "objects", json_integer((json_int_t)objects));
        json_put(json, "map50", json_real(at_half));
        json_put(json, "map", json_real(mean));
    }
    if (!eval_report_classes(evaluation, &columns, rows, count, json, err))
        return false;
    if (!json)
        terminal_print(
            STYLE_BOLD,
            "\nmAP %.3f at an overlap of 0.5, and %.3f from 0.5 to 0.95, on %zu objects in "
            "%zu pictures\n",
            at_half, mean, objects, evaluation->dataset.count);
    return true;
}

static void free_totals(struct evaluation *evaluation)
{
    struct box_totals *totals = evaluation->totals;
    precision_free(&totals->precision);
    buffer_free(&totals->saved);
}

const struct eval_task eval_boxes = {
    {.threshold = 0.001, .overlap = 0.6, .max_boxes = PRECISION_MOST_BOXES, .every_class = true},
    start,
    NULL,
    add,
    report,
    free_totals};
