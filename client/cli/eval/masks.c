/* A segmenter's mean intersection over union. */
#include "client/cli/eval/task.h"
#include "client/cli/output/json.h"
#include "client/cli/output/terminal.h"
#include "client/compare/mask_overlap.h"

static bool start(struct evaluation *evaluation, struct error *err)
{
    return (evaluation->totals = POOL_NEW(evaluation->cli->pool, struct mask_overlap, 1, err)) !=
           NULL;
}

static bool measure(const struct evaluation *evaluation, struct eval_frame *frame,
                    struct error *err)
{
    const struct eval_model *model = evaluation->model;
    return (frame->measured = POOL_NEW(&frame->pool, struct mask_overlap, 1, err)) &&
           mask_overlap_count(frame->sample->mask_path, &model->meta.labels,
                              model->forms[evaluation->output].label_count,
                              &frame->predictions[evaluation->output], &frame->region,
                              frame->measured, err);
}

static bool add(struct evaluation *evaluation, const struct eval_frame *frame, struct error *err)
{
    (void)err;
    struct mask_overlap *total = evaluation->totals;
    const struct mask_overlap *own = frame->measured;
    for (size_t i = 0; i < MASK_CLASSES; i++) {
        total->truly[i] += own->truly[i];
        total->found[i] += own->found[i];
        total->both[i] += own->both[i];
    }
    return true;
}

/* A class counts if the masks or the model have a pixel of it. */
static bool report(struct evaluation *evaluation, json_t **json, struct error *err)
{
    static const struct eval_columns columns = {{"Pixels", "IoU"}, {"pixels", "iou"}};
    const struct mask_overlap *total = evaluation->totals;
    struct eval_row rows[MASK_CLASSES];
    size_t count = 0;
    double sum = 0, right = 0, pixels = 0;
    for (size_t i = 0; i < MASK_CLASSES; i++) {
        double either = (double)(total->truly[i] + total->found[i] - total->both[i]);
        if (either == 0)
            continue;
        rows[count] = (struct eval_row){i, total->truly[i], {(double)total->both[i] / either}};
        sum += rows[count++].scores[0];
        right += (double)total->both[i];
        pixels += (double)total->truly[i];
    }
    if (count == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "every pixel of the masks is 255, which is no class");
    if (json) {
        json_put(json, "miou", json_real(sum / (double)count));
        json_put(json, "pixel_accuracy", json_real(right / pixels));
    }
    if (!eval_report_classes(evaluation, &columns, rows, count, json, err))
        return false;
    if (!json)
        terminal_print(STYLE_BOLD, "\nmIoU %.3f, with %.2f%% of pixels right, on %zu pictures\n",
                       sum / (double)count, 100 * right / pixels, evaluation->dataset.count);
    return true;
}

const struct eval_task eval_masks = {{.top = 1}, start, measure, add, report};
