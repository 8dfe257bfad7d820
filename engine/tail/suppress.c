/*
 * Non-maximum suppression within each class, of N x 4 corners and N x C scores. A tail has no
 * memory to sort them all in, so it takes the best few that are left, until enough are kept.
 */
#include <math.h>

#include "engine/model/box.h"
#include "engine/tail/kernels.h"

enum { BATCH = 128 };

static struct box box_at(const float *corners, size_t index)
{
    corners += 4 * index;
    return (struct box){corners[0], corners[1], corners[2], corners[3]};
}

static bool is_suppressed(const struct tail_job *job, const float *end, size_t box, size_t class)
{
    const float *corners = job->operands[0].values;
    int of_class = 0;
    for (const float *row = job->out; row < end; row += TAIL_SUPPRESS_ROW) {
        if ((size_t)row[1] != class)
            continue;
        if ((size_t)row[0] == box || ++of_class >= job->operation->arguments[2] ||
            (float)box_overlap(box_at(corners, (size_t)row[0]), box_at(corners, box)) >
                (float)job->operation->arguments[1])
            return true;
    }
    return false;
}

/* Best first, and of equal scores the earliest. */
struct best_scores {
    size_t count, indexes[BATCH];
};

static void find_best(const struct tail_job *job, const float *kept_end, struct best_scores *batch)
{
    const float *scores = job->operands[1].values;
    size_t classes = (size_t)job->operands[1].dims.at[1];
    size_t count = (size_t)dims_count(job->operands[1].dims);
    float bar = nextafterf((float)job->operation->arguments[0], -INFINITY);
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(scores[i] > bar) || is_suppressed(job, kept_end, i / classes, i % classes))
            continue;
        batch->count = MIN(batch->count + 1, BATCH);
        size_t at = batch->count - 1;
        for (; at > 0 && scores[i] > scores[batch->indexes[at - 1]]; at--)
            batch->indexes[at] = batch->indexes[at - 1];
        batch->indexes[at] = i;
        if (batch->count == BATCH)
            bar = scores[batch->indexes[BATCH - 1]];
    }
}

static float *write_row(float *row, size_t box, size_t class, float score)
{
    row[0] = (float)box;
    row[1] = (float)class;
    row[2] = score;
    return row + TAIL_SUPPRESS_ROW;
}

void tail_suppress(const struct tail_job *job)
{
    const struct tail_operand *scores = &job->operands[1];
    size_t classes = (size_t)scores->dims.at[1];
    float *row = job->out, *end = row + dims_count(job->operation->dims);
    for (struct best_scores batch = {BATCH}; batch.count == BATCH && row < end;) {
        find_best(job, row, &batch);
        for (size_t i = 0; i < batch.count && row < end; i++) {
            size_t index = batch.indexes[i];
            if (!is_suppressed(job, row, index / classes, index % classes))
                row = write_row(row, index / classes, index % classes, scores->values[index]);
        }
    }
    while (row < end)
        row = write_row(row, (size_t)scores->dims.at[0], 0, 0);
}
