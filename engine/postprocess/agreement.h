/* Whether two models say the same of a frame. */
#pragma once

#include "engine/postprocess/prediction.h"

/* A box counts from this score. Make predictions with a threshold of at most the usual one. */
#define AGREEMENT_CLEAR_SCORE 0.45

/* The share of its size by which a value is taken to vary, however alike the frames are. */
#define AGREEMENT_LEAST_VARIATION 0.1

/* Sums over frames. Plain values give no answers, but squares of their error and variation. */
struct agreement {
    uint64_t answers, same;
    double error, variation;
};

/*
 * The answers are the top class; each cell of a mask; each point, to within 2% of the input; and
 * each clear box of either side, which the other must have with an overlap of a half.
 */
void agreement_add(struct agreement *agreement, const struct prediction *a,
                   const struct prediction *b);

/* Of plain values: as a share of how much those of the first side vary within a frame. */
double agreement_error(struct agreement agreement);

/* The probability of the best class, taking plain scores as logits. 1 after an ArgMax. */
double agreement_confidence(const struct prediction *classes);

/* "top-1", "objects", "pixels" or "points"; NULL for values. */
const char *agreement_unit(enum prediction_kind kind);
