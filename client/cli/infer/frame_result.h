/* A frame that has run, and the ways to show and keep it. */
#pragma once

#include "client/cli/infer/served_model.h"
#include "client/cli/input/input_reader.h"

struct frame_result {
    uint64_t number;    /* among all frames of this run, from 0 */
    struct input input; /* its data is there only for drawing */
    const struct served_model *served;
    const struct tidld_result *result;
    const struct prediction *predictions; /* one for each output */
};

/* "cat.jpg", or "digits.y[3]" for one of several frames. */
struct input_name {
    char text[512];
};
struct input_name input_name(const struct input *input);

/* Tables, or for one of many frames a line where that will do. */
bool frame_result_print(const struct frame_result *done, bool is_one_of_many, struct error *err);

bool frame_result_print_json(const struct frame_result *done, struct error *err);
bool frame_result_print_failure_json(uint64_t number, const struct input *input,
                                     const struct error *failure, struct error *err);

/* The picture with its classes, boxes or mask on it. */
bool frame_result_draw(struct pool *pool, const struct frame_result *done, struct image *image,
                       struct error *err);

/* The part of the picture that the network saw. A raw frame is its own picture. */
struct picture_region frame_result_region(const struct frame_result *done);
