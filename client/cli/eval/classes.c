/* A classifier's top-1 and top-5. A tie goes to the lower index, as in infer. */
#include "client/cli/eval/task.h"
#include "client/cli/output/json.h"
#include "client/cli/output/terminal.h"
#include "engine/postprocess/agreement.h"

enum { TOP = 5 };

struct class_totals {
    double confidence;
    size_t class_count;
    struct eval_row rows[]; /* with numbers of pictures for scores, until the report */
};

static bool start(struct evaluation *evaluation, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < evaluation->dataset.count; i++)
        count = MAX(count, evaluation->dataset.samples[i].class_index + 1);
    struct class_totals *totals = evaluation->totals = pool_alloc(
        evaluation->cli->pool, sizeof *totals + (uint64_t)count * sizeof(struct eval_row), 1, err);
    if (totals)
        totals->class_count = count;
    return totals;
}

static bool add(struct evaluation *evaluation, const struct eval_frame *frame, struct error *err)
{
    (void)err;
    struct class_totals *totals = evaluation->totals;
    const struct prediction *found = &frame->predictions[evaluation->output];
    struct eval_row *row = &totals->rows[frame->sample->class_index];
    row->index = frame->sample->class_index;
    row->count++;
    for (size_t i = 0; i < found->class_count; i++) {
        row->scores[0] += i == 0 && found->classes[i].index == row->index;
        row->scores[1] += found->classes[i].index == row->index;
    }
    totals->confidence += agreement_confidence(found);
    return true;
}

/* Any other order of the classes leaves at least two folders with hardly a right answer. */
static bool check_order(const struct eval_row *rows, size_t count, struct error *err)
{
    size_t missed = 0;
    for (size_t i = 0; i < count; i++)
        missed += rows[i].scores[0] < 0.25;
    return missed < 2 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "the model has no labels, and its answers do not follow the folders' alphabetical "
                "order; list the classes in the model's order, and give that as --labels FILE");
}

static bool report(struct evaluation *evaluation, json_t **json, struct error *err)
{
    static const struct eval_columns columns = {{"Pictures", "Top-1", "Top-5"},
                                                {"pictures", "top1", "top5"}};
    struct class_totals *totals = evaluation->totals;
    double right[2] = {0}, pictures = (double)evaluation->dataset.count;
    size_t count = 0;
    for (struct eval_row *row = totals->rows; row < totals->rows + totals->class_count; row++) {
        for (int i = 0; i < 2 && row->count; i++) {
            right[i] += row->scores[i];
            row->scores[i] /= (double)row->count;
        }
        if (row->count)
            totals->rows[count++] = *row;
    }
    if (evaluation->dataset.by_order && !check_order(totals->rows, count, err))
        return false;
    if (json) {
        json_put(json, "correct", json_integer((json_int_t)right[0]));
        json_put(json, "top1", json_real(right[0] / pictures));
        json_put(json, "top5", json_real(right[1] / pictures));
        json_put(json, "confidence", json_of_number(totals->confidence / pictures));
    }
    if (!eval_report_classes(evaluation, &columns, totals->rows, count, json, err))
        return false;
    if (!json)
        terminal_print(STYLE_BOLD,
                       "\nTop-1 %.2f%%, top-5 %.2f%% on %zu pictures; mean top probability %.3f\n",
                       100 * right[0] / pictures, 100 * right[1] / pictures,
                       evaluation->dataset.count, totals->confidence / pictures);
    return true;
}

const struct eval_task eval_classes = {{.top = TOP}, start, NULL, add, report};
