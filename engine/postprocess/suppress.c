#include "engine/postprocess/suppress.h"

#include <math.h>
#include <stdlib.h>

bool candidates_start(struct pool *pool, struct postprocess_options options,
                      struct candidates *candidates, struct error *err)
{
    *candidates = (struct candidates){POOL_NEW(pool, struct found_box, 2 * CANDIDATES_KEPT, err),
                                      .threshold = (float)options.threshold,
                                      .every_class = options.every_class};
    return candidates->boxes;
}

/* Equal scores are common in 8 bits, so the rest of the box settles their order. */
static int compare_boxes(const void *first, const void *second)
{
    const struct found_box *a = first, *b = second;
    if (a->label != b->label && a->score == b->score)
        return a->label < b->label ? -1 : 1;
    const float keys[2][5] = {{-a->score, a->top, a->left, a->bottom, a->right},
                              {-b->score, b->top, b->left, b->bottom, b->right}};
    for (size_t i = 0; i < COUNT_OF(keys[0]); i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    return 0;
}

static void keep_best(struct candidates *candidates)
{
    qsort(candidates->boxes, candidates->count, sizeof *candidates->boxes, compare_boxes);
    if (candidates->count > CANDIDATES_KEPT) {
        candidates->count = CANDIDATES_KEPT;
        candidates->threshold = nextafterf(candidates->boxes[CANDIDATES_KEPT - 1].score, INFINITY);
    }
}

/* Adds a box, unless its score is too low or an edge is no number. */
static void add_box(struct candidates *candidates, struct found_box box)
{
    if (!(box.score >= candidates->threshold) ||
        !isfinite(box.score + box.left + box.top + box.right + box.bottom))
        return;
    candidates->boxes[candidates->count++] = box;
    if (candidates->count == 2 * CANDIDATES_KEPT)
        keep_best(candidates);
}

void candidates_add_classes(struct candidates *candidates, struct found_box box, float factor,
                            const float *scores, size_t first_class, size_t class_count)
{
    size_t best = first_class;
    for (size_t i = first_class; i < class_count; i++) {
        best = scores[i] > scores[best] ? i : best;
        if (candidates->every_class || i + 1 == class_count) {
            box.label = candidates->every_class ? i : best;
            box.score = factor * scores[box.label];
            add_box(candidates, box);
        }
    }
}

void candidates_suppress(struct candidates *candidates, double overlap, size_t most)
{
    keep_best(candidates);
    struct found_box *boxes = candidates->boxes;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count && kept < most; i++) {
        bool hidden = false;
        for (size_t k = 0; k < kept && !hidden; k++)
            hidden = boxes[k].label == boxes[i].label &&
                     box_overlap(box_of_found(&boxes[k]), box_of_found(&boxes[i])) > overlap;
        if (!hidden)
            boxes[kept++] = boxes[i];
    }
    candidates->count = kept;
}
