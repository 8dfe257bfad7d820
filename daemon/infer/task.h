/* One model's part in an `infer` call: a run on the whole frame, or one for each region. */
#pragma once

#include "daemon/infer/arguments.h"
#include "daemon/infer/inference.h"
#include "daemon/service/versions.h"

/* The caller zeroes it and fills the first part. */
struct task {
    struct call *call;
    struct input_set *inputs;
    const struct model_request *request;
    void (*done)(struct task *task); /* may come within task_start */

    /* From `done` on. */
    struct result *result; /* NULL if it failed */
    struct error error;
    enum error_reason reason;
    bool labelled; /* the caller asked for that */

    /* Its own. */
    struct instance_wait wait;
    struct instance *instance;
    struct input_order order;
    struct layer_set trace;
    struct task *then, *parent;
    const struct picture_rect *parts; /* NULL for the whole frame */
    const int *part_places;           /* where each one's result goes; NULL for its own index */
    int run_count, submitted, unfinished;
    struct list_node runs;
};

void task_start(struct task *task);

/* `done` comes later. */
void task_cancel(struct task *task);

void task_release(struct task *task);
