/* A frame that has run, and the ways to show it. */
#pragma once

#include "client/cli/input/input_reader.h"

struct frame_result {
    uint64_t number;    /* among all frames of this run, from 0 */
    struct input input; /* the first, of several; its data is there only for drawing */
    const struct tidld_result *const *results; /* one for each model */
    size_t result_count;
};

/* Tables, or for one of many frames a line where that will do. */
bool frame_result_print(const struct frame_result *done, bool is_one_of_many, struct error *err);

/* An object for each model. */
bool frame_result_print_json(const struct frame_result *done, struct error *err);
bool frame_result_print_failure_json(uint64_t number, const struct input *input,
                                     const struct error *failure, struct error *err);
