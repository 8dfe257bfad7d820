/* A frame that has run, and the ways to show and keep it. */
#pragma once

#include "client/cli/infer/described.h"
#include "client/cli/infer/intake.h"

struct outcome {
    uint64_t number;    /* among all frames of this run, from 0 */
    struct input input; /* its data is there only for drawing */
    const struct described *described;
    const struct tidld_result *result;
    const struct reading *readings; /* one for each output */
};

/* "cat.jpg", or "digits.y[3]" for one of several frames. */
struct input_name {
    char text[512];
};
struct input_name input_name(const struct input *input);

/* Tables, or for one of many frames a line where that will do. */
bool outcome_print(const struct outcome *outcome, bool is_one_of_many, struct error *err);

bool outcome_print_json(const struct outcome *outcome, struct error *err);
bool outcome_print_failure_json(uint64_t number, const struct input *input,
                                const struct error *failure, struct error *err);

/* The picture with its classes, boxes or mask on it. */
bool outcome_draw(struct pool *pool, const struct outcome *outcome, struct image *image,
                  struct error *err);

/* The part of the picture that the network saw. A raw frame is its own picture. */
struct picture_region outcome_region(const struct outcome *outcome);
