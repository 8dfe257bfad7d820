/* Gathering a detector's candidate boxes, and non-maximum suppression. */
#pragma once

#include "engine/postprocess/prediction.h"

/* Only the best are kept, so that a low threshold costs bounded time and memory. */
enum { CANDIDATES_KEPT = 3000 };

struct candidates {
    struct found_box *boxes; /* from candidates_start, with room for twice CANDIDATES_KEPT */
    size_t count;
    float threshold; /* the least score worth adding; it rises as the list fills */
    bool every_class;
};

bool candidates_start(struct pool *pool, struct postprocess_options options,
                      struct candidates *candidates, struct error *err);

/*
 * Adds the box under its best class, or under every class. Class `i` has the score `factor` times
 * `scores[i]`, and those before `first_class` are background.
 */
void candidates_add_classes(struct candidates *candidates, struct found_box box, float factor,
                            const float *scores, size_t first_class, size_t class_count);

/* Leaves at most `most`, best first, of which no two of a class overlap by more than `overlap`. */
void candidates_suppress(struct candidates *candidates, double overlap, size_t most);
