/*
 * Non-maximum suppression within each class, of N x 4 corners and N x C scores. Few boxes are kept,
 * so each is found by a scan for the best score that is left, which needs no memory.
 */
#include <math.h>

#include "engine/model/box.h"
#include "engine/tail/kernels.h"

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

void tail_suppress(const struct tail_job *job)
{
    const float *scores = job->operands[1].values;
    size_t boxes = (size_t)job->operands[1].dims.at[0];
    size_t classes = (size_t)job->operands[1].dims.at[1], count = boxes * classes;
    float below_least = nextafterf((float)job->operation->arguments[0], -INFINITY);
    float *end = job->out + dims_count(job->operation->dims);
    bool exhausted = false;
    for (float *row = job->out; row < end; row += TAIL_SUPPRESS_ROW) {
        size_t best = count;
        float most = below_least;
        for (size_t i = 0; !exhausted && i < count; i++)
            if (scores[i] > most && !is_suppressed(job, row, i / classes, i % classes))
                most = scores[best = i];
        size_t box = best / classes;
        exhausted = best == count;
        row[0] = (float)box;
        row[1] = (float)(best % classes);
        row[2] = exhausted ? 0 : most;
    }
}
