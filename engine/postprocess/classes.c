/* Ranking an output's elements. */
#include <math.h>
#include <stdlib.h>

#include "engine/postprocess/prediction.h"

static int compare_classes(const void *first, const void *second)
{
    const struct ranked_class *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* An 8-bit element's value is kept in double, so that 255 steps of 1/255 are exactly 1. */
static double score_at(const struct frame_output *output, size_t index)
{
    if (output->dtype != DTYPE_F32)
        return element_value(output->dtype, ((const uint8_t *)output->data)[index]) * output->scale;
    float value = output_at(output, index);
    return isnan(value) ? -INFINITY : value;
}

/* Candidates gather in twice the room, and each time that fills the worse half is dropped. */
bool prediction_rank(struct pool *pool, struct prediction *prediction, size_t top,
                     struct error *err)
{
    size_t count = output_count(&prediction->output), held = 0;
    top = MIN(top, count);
    size_t room = MIN(2 * top, count);
    struct ranked_class *classes = POOL_NEW(pool, struct ranked_class, room, err);
    if (!classes)
        return false;
    double bar = NAN; /* the least score that is kept so far; no score is at or below NAN */
    for (size_t i = 0; top && i < count; i++) {
        double score = score_at(&prediction->output, i);
        if (score <= bar)
            continue;
        classes[held++] = (struct ranked_class){i, score};
        if (held == room && room > top) {
            qsort(classes, held, sizeof *classes, compare_classes);
            held = top;
            bar = classes[top - 1].score;
        }
    }
    qsort(classes, held, sizeof *classes, compare_classes);
    prediction->classes = classes;
    prediction->class_count = top;
    return true;
}
