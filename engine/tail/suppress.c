/*
 * Non-maximum suppression within each class, of N x 4 corners and N x C scores. Few boxes are kept,
 * so each is found by a scan for the best score that is left, which needs no memory.
 */
#include <math.h>

#include "engine/tail/kernels.h"

static float overlap(const float *a, const float *b)
{
    float area_a = (a[2] - a[0]) * (a[3] - a[1]), area_b = (b[2] - b[0]) * (b[3] - b[1]);
    float first = MIN(a[2], b[2]) - MAX(a[0], b[0]), second = MIN(a[3], b[3]) - MAX(a[1], b[1]);
    float shared = MAX(first, 0) * MAX(second, 0);
    return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

static bool is_suppressed(const struct tail_job *job, const float *end, size_t box, size_t class)
{
    const float *corners = job->operands[0].values;
    int of_class = 0;
    for (const float *row = job->out; row < end; row += TAIL_SUPPRESS_ROW) {
        if ((size_t)row[1] != class)
            continue;
        if ((size_t)row[0] == box || ++of_class >= job->operation->arguments[2] ||
            overlap(corners + 4 * (size_t)row[0], corners + 4 * box) >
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
