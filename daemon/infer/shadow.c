#include "daemon/infer/shadow.h"

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/heap.h"

enum { REST_PER_RUN = 64 };

/* With no core to spare for so long, the frame is given up. */
static const uint64_t LONGEST_WAIT_NS = 10 * NS_PER_S;

struct shadow_run {
    struct inference run;
    struct pool pool;
    struct input_set inputs;
    struct input_order order;
    struct picture_rect part;
    size_t reserved;
    struct model *model;
    struct result *live; /* a reference */
    uint64_t copy_ns;
    bool overlapped;      /* live frames were under way when it began */
    uint64_t live_frames; /* that had been submitted by then */
};

/* The model, if the run is of its active version and a shadow could start now. */
static struct model *model_to_shadow(const struct inference *live)
{
    const struct service *service = live->inputs->service;
    const struct version *version = live->instance->version;
    if (service->shadow.running || service->draining || clock_ns() < service->shadow.rest_until_ns)
        return NULL;
    struct model *model = version->model;
    return model->active == version && model->shadow && model->shadow->instance ? model : NULL;
}

void shadow_consider(struct inference *live)
{
    const struct model *model = model_to_shadow(live);
    if (model && model->shadow_totals.wait <= model->shadow_share)
        live->labelled = live->copies_outputs = true;
}

static void release(struct shadow_run *shadow)
{
    struct service *service = shadow->run.inputs->service;
    inference_release(&shadow->run);
    input_set_close(&shadow->inputs);
    pool_free(&shadow->pool);
    budget_give(&service->budget, shadow->reserved);
    store_release(shadow->run.instance);
    result_release(shadow->live);
    service->shadow.running = false;
    free(shadow);
}

static void move_position(float *x, float *y, const struct picture_region *from,
                          const struct picture_region *to)
{
    *x = (float)((from->x + *x * from->width - to->x) / to->width);
    *y = (float)((from->y + *y * from->height - to->y) / to->height);
}

/* The two versions may crop or pad a picture differently. */
static void move_positions(const struct prediction *prediction, const struct picture_region *from,
                           const struct picture_region *to)
{
    for (size_t i = 0; i < prediction->box_count; i++) {
        move_position(&prediction->boxes[i].left, &prediction->boxes[i].top, from, to);
        move_position(&prediction->boxes[i].right, &prediction->boxes[i].bottom, from, to);
    }
    for (size_t i = 0; i < prediction->point_count; i++)
        move_position(&prediction->points[i].x, &prediction->points[i].y, from, to);
}

static void compare(struct inference *run)
{
    struct shadow_run *shadow = CONTAINER_OF(run, struct shadow_run, run);
    struct service *service = run->inputs->service;
    struct model *model = shadow->model;
    const struct result *result = run->result, *live = shadow->live;
    if (shadow->overlapped || service->live_frames.submitted != shadow->live_frames)
        service->shadow.rest_until_ns =
            clock_ns() + REST_PER_RUN * (shadow->copy_ns + run->frame.decode_ns +
                                         run->frame.run_ns + result->timing.tail_ns);

    struct shadow_totals *totals = &model->shadow_totals;
    bool current =
        model->shadow == run->instance->version && model->active == live->instance->version;
    totals->failed += current && run->frame.status == FRAME_FAILED;
    if (current && run->frame.status == FRAME_DONE) {
        totals->frames++;
        const struct prediction *ours = result_prediction(result),
                                *theirs = result_prediction(live);
        move_positions(ours, &result->region, &live->region);
        if (ours->kind == theirs->kind)
            agreement_add(&totals->agreement, theirs, ours);
        totals->run_ns += result->timing.run_ns + result->timing.tail_ns;
        totals->active_run_ns += live->timing.run_ns + live->timing.tail_ns;
    }
    release(shadow);
}

/* The client may reuse its bytes once it has the answer, so the shadow needs a copy. */
static bool submit(struct shadow_run *shadow, const struct inference *live, struct error *err)
{
    struct inference *run = &shadow->run;
    uint64_t start_ns = clock_ns();
    if (!input_set_copy(&shadow->pool, live->inputs, &shadow->inputs, err))
        return false;
    shadow->copy_ns = clock_ns() - start_ns;
    if (!input_set_order(&shadow->inputs, run->instance, &shadow->order, err)) {
        shadow->model->shadow_totals.failed++;
        return false;
    }
    uint64_t bytes = inference_bytes(run->instance, &shadow->order, true) +
                     inference_result_bytes(live->instance);
    if (!budget_take(&shadow->inputs.service->budget, bytes, "a shadow's frame", err))
        return false;
    shadow->reserved = (size_t)bytes;
    if (live->part) {
        shadow->part = *live->part;
        run->part = &shadow->part;
    }
    run->frame = (struct frame){.deadline_ns = start_ns + LONGEST_WAIT_NS, .priority = INT_MIN};
    return inference_submit(run, err);
}

void shadow_follow(struct inference *live)
{
    struct service *service = live->inputs->service;
    struct model *model = live->instance->version->model;
    struct shadow_totals *totals = &model->shadow_totals;
    totals->wait = MAX(totals->wait - model->shadow_share, 0);
    if (!model_to_shadow(live) || totals->wait > 0 || !live->labelled || !live->copies_outputs)
        return;
    struct shadow_run *shadow = HEAP_NEW(struct shadow_run);
    totals->wait = 1 - 1e-9; /* just under 1, so that rounding skips no frame */
    *shadow = (struct shadow_run){
        .run = {store_acquire(service->store, model->shadow), &shadow->inputs, &shadow->order,
                .labelled = true, live->options, .done = compare},
        .model = model,
        .live = live->result,
        .overlapped = service->live_frames.unfinished > 0,
        .live_frames = service->live_frames.submitted,
    };
    live->result->references++;
    service->shadow.running = true;
    struct error ignored;
    if (!submit(shadow, live, &ignored))
        release(shadow);
}
