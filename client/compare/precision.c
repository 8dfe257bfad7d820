#include "client/compare/precision.h"

#include <math.h>
#include <stdlib.h>

enum { OVERLAPS = 10, RECALLS = 101 };

/* A box that was found, with a bit for each overlap; or a true one, which has an infinite score. */
struct mark {
    size_t label, order;
    float score;
    uint16_t right, ignored;
};

struct true_box precision_place_box(const struct found_box *box,
                                    const struct picture_region *region)
{
    double edges[] = {box->left, box->top, box->right, box->bottom};
    for (int i = 0; i < 4; i++) {
        double at = i % 2 ? (region->y + edges[i] * region->height) / region->picture_height
                          : (region->x + edges[i] * region->width) / region->picture_width;
        edges[i] = CLAMP(at, 0, 1);
    }
    return (struct true_box){box->label, edges[0], edges[1], edges[2], edges[3]};
}

/* With a region of COCO's `iscrowd`, it is the share of the found box that lies inside. */
static double overlap_of(const struct true_box *found, const struct true_box *truth)
{
    struct box a = {found->left, found->top, found->right, found->bottom};
    struct box b = {truth->left, truth->top, truth->right, truth->bottom};
    if (found->label != truth->label || box_intersection(a, b) == 0)
        return 0;
    return truth->is_crowd ? box_intersection(a, b) / box_area(a) : box_overlap(a, b);
}

/* `taken` has a bit for each overlap at which a true box has been found already. */
static void match(const struct sample *sample, const struct true_box *found, double *overlaps,
                  uint16_t *taken, struct mark *mark)
{
    for (size_t i = 0; i < sample->box_count; i++)
        overlaps[i] = overlap_of(found, &sample->boxes[i]);
    for (int step = 0; step < OVERLAPS; step++) {
        double least = 0.5 + 0.05 * step, best = least;
        uint16_t bit = (uint16_t)(1 << step), *winner = NULL;
        bool in_crowd = false;
        for (size_t i = 0; i < sample->box_count; i++)
            if (sample->boxes[i].is_crowd) {
                in_crowd |= overlaps[i] >= least;
            } else if (!(taken[i] & bit) && overlaps[i] >= best) {
                best = overlaps[i];
                winner = &taken[i];
            }
        if (winner) {
            *winner |= bit;
            mark->right |= bit;
        } else if (in_crowd) {
            mark->ignored |= bit;
        }
    }
}

bool precision_add(struct precision *precision, const struct sample *sample,
                   const struct prediction *found, const struct picture_region *region,
                   struct error *err)
{
    struct pool pool = {0};
    uint16_t *taken = POOL_NEW(&pool, uint16_t, sample->box_count, err);
    double *overlaps = taken ? POOL_NEW(&pool, double, sample->box_count, err) : NULL;
    for (size_t i = 0; overlaps && i < MIN(found->box_count, PRECISION_MOST_BOXES); i++) {
        struct true_box box = precision_place_box(&found->boxes[i], region);
        struct mark mark = {box.label, precision->marks.size, found->boxes[i].score};
        match(sample, &box, overlaps, taken, &mark);
        buffer_append(&precision->marks, &mark, sizeof mark);
    }
    for (size_t i = 0; i < sample->box_count; i++) {
        struct mark mark = {sample->boxes[i].label, precision->marks.size, INFINITY};
        if (!sample->boxes[i].is_crowd)
            buffer_append(&precision->marks, &mark, sizeof mark);
    }
    pool_free(&pool);
    return overlaps && buffer_check(&precision->marks, err);
}

static int by_class_and_score(const void *first, const void *second)
{
    const struct mark *a = first, *b = second;
    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* The mean, over evenly spaced recalls, of the best precision at that recall or above. */
static double average_precision(const struct mark *marks, size_t count, size_t objects, int bit)
{
    double best[RECALLS] = {0}, right = 0, counted = 0, sum = 0, later = 0;
    int reached = 0;
    for (const struct mark *mark = marks; mark < marks + count; mark++) {
        if (mark->ignored & bit)
            continue;
        counted++;
        right += (mark->right & bit) != 0;
        while (reached + 1 < RECALLS && (reached + 1) * 0.01 <= right / (double)objects)
            reached++;
        best[reached] = fmax(best[reached], right / counted);
    }
    for (int i = RECALLS - 1; i >= 0; i--)
        sum += later = fmax(later, best[i]);
    return sum / RECALLS;
}

struct class_precision *precision_finish(struct pool *pool, struct precision *precision,
                                         size_t *count, struct error *err)
{
    struct mark *marks = (struct mark *)(void *)precision->marks.data;
    size_t total = precision->marks.size / sizeof *marks, classes = 0;
    if (total > 0)
        qsort(marks, total, sizeof *marks, by_class_and_score);
    for (size_t i = 0; i < total; i++)
        classes += i == 0 || marks[i].label != marks[i - 1].label;
    struct class_precision *all = POOL_NEW(pool, struct class_precision, classes, err);
    *count = 0;
    for (size_t first = 0, end = 0; all && first < total; first = end) {
        struct class_precision own = {marks[first].label};
        for (; end < total && marks[end].label == own.label; end++)
            own.objects += isinf(marks[end].score) != 0;
        for (int step = OVERLAPS - 1; step >= 0 && own.objects > 0; step--) {
            own.at_half = average_precision(marks + first + own.objects, end - first - own.objects,
                                            own.objects, 1 << step);
            own.mean += own.at_half / OVERLAPS;
        }
        if (own.objects > 0)
            all[(*count)++] = own;
    }
    return all;
}

void precision_free(struct precision *precision)
{
    buffer_free(&precision->marks);
}
