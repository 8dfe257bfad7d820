/* `then`: which of a detector's boxes go on to a second model. */
#pragma once

#include "daemon/infer/arguments.h"
#include "daemon/infer/result.h"

/* Before any frame: whether the first model gives boxes, of the classes that are asked for. */
bool chain_check(const struct instance *detector, const struct model_request *then,
                 struct error *err);

struct chained_boxes {
    struct picture_rect *parts;
    int *places; /* each one's index among the boxes */
    int count;
};

/* Chooses the boxes, and makes room in the result for what `second` makes of them. */
bool chain_boxes(struct result *result, const struct model_request *then, struct instance *second,
                 struct chained_boxes *boxes, struct error *err);
