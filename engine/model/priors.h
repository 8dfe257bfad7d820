/*
 * DetectionOutput's parameters, as floats: the number of heads, then for each the fields below in
 * order, followed by a box width and height in pixels for each prior of a cell.
 */
#pragma once

#include "engine/model/net.h"

enum { PRIOR_HEAD_FIELDS = 12 };

struct prior_head {
    int32_t priors, w, h;
    float image_w, image_h, step_w, step_h, offset;
    float variance[4];
    const uint8_t *box_sizes;
};

/* Walks the heads of validated priors: for (size_t at = 0; priors_next(p, &at, &head);) */
bool priors_next(const struct params *priors, size_t *at, struct prior_head *head);

/* Checks the table and counts the priors of all heads. */
bool priors_validate(const struct params *priors, uint64_t *count, struct error *err);
