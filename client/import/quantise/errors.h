/* Sums from which a result's centred error and its slope against float follow. */
#pragma once

#include "client/import/graph/graph.h"
#include "client/import/verdict.h"

/* Of the float model's values `f`, and the errors `e` of the package's. */
struct channel_errors {
    double f, e, ff, fe, ee;
};

struct tensor_errors {
    struct channel_errors *channels;
    size_t channel_count, area;
    double limit;    /* beyond which values count as that */
    bool are_scores; /* of classes, where only the differences within a frame matter */
    size_t frames;
    double cosines, worst_cosine;
    /* Of scores, summed over the frames. The best is a margin above the next, a lead above the
     * mean. */
    double score_noises, margins, deviations, leads;
};

bool tensor_errors_start(struct pool *pool, const struct graph_tensor *tensor, bool are_scores,
                         struct tensor_errors *errors, struct error *err);

/* Replaces the sums by those of one frame. */
void tensor_errors_measure(struct tensor_errors *errors, const float *wanted,
                           const struct tail_input *got);

void tensor_errors_add(struct tensor_errors *total, const struct tensor_errors *more);

struct output_closeness tensor_errors_summarise(const struct tensor_errors *errors);
