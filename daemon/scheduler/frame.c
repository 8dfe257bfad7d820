/* What callers do with frames. */
#include "daemon/scheduler/internal.h"
#include "daemon/stopping.h"

/* Any backend can show the tensors at a group's edge. */
static bool check_trace(const struct pipeline *pipeline, const struct frame *frame,
                        struct error *err)
{
    const struct net *net = pipeline->spec.net;
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        int layer = net->tensors[tensor].producer;
        int group = pipeline->spec.placement->group_of[layer];
        if (!layer_set_has(&frame->trace, layer) || group == NO_GROUP ||
            pipeline->workspace_plan.kept[tensor])
            continue;
        const struct backend *backend =
            pipeline->scheduler->core_sets[pipeline->spec.placement->groups[group].kind].backend;
        if (!backend->capabilities.trace)
            return fail(err, ERR_UNSUPPORTED,
                        "the %s backend cannot trace %s, which is inside a group; load the model "
                        "with a cut after that layer",
                        backend->name, place_label(net, NULL, layer).text);
    }
    return true;
}

static bool check_pin(const struct pipeline *pipeline, const struct frame *frame, struct error *err)
{
    const struct scheduler *scheduler = pipeline->scheduler;
    if (!frame->pinned)
        return true;
    if (frame->core < 0 || frame->core >= scheduler->core_count)
        return fail(err, ERR_INVALID_ARGUMENT, "there is no core %d; the ids are 0 to %d",
                    frame->core, scheduler->core_count - 1);
    int set = scheduler->cores[frame->core].set;
    for (int i = 0; i < pipeline->stage_count; i++) {
        if (pipeline->stages[i].set == set)
            return true;
    }
    return fail(err, ERR_INVALID_ARGUMENT,
                "the model has no group for core %d (%s); choose another core or other groups",
                frame->core, core_kind_name(set));
}

/* It may wait in another pipeline, if the camera's model has just been swapped. */
static struct frame *find_older_frame(const struct scheduler *scheduler, uint64_t live_key)
{
    for (struct pipeline *each = scheduler->pipelines; live_key && each; each = each->next) {
        for (int i = DECODE_STAGE; i <= FIRST_GROUP_STAGE; i++) {
            for (struct frame *frame = each->stages[i].queue.first; frame;
                 frame = frame->own.next) {
                if (frame->live_key == live_key && !frame->own.begun)
                    return frame;
            }
        }
    }
    return NULL;
}

/* FRAME_DONE if the frame may be queued. */
static enum frame_status admit(const struct frame *frame, const struct frame *older,
                               struct error *err)
{
    const struct pipeline *pipeline = frame->own.pipeline;
    const struct scheduler *scheduler = pipeline->scheduler;
    if (scheduler->draining) {
        fail_stopping(err);
        return FRAME_REFUSED;
    }
    if (frame_is_late(frame, frame->own.submitted_ns)) {
        error_set(err, ERR_DEADLINE_EXCEEDED,
                  "the deadline passed before the frame was ready to run; raise deadline_ms");
        return FRAME_EXPIRED;
    }
    /* A live camera has one frame waiting at most, and must get past another client's flood. */
    int limit = scheduler->options.queue_limit * (frame->live_key ? 2 : 1);
    if (!older && !frame->continues && pipeline->not_begun >= limit) {
        error_set(err, ERR_BUSY,
                  "the model's queue is at its limit of %d frames; send fewer at once, or raise "
                  "--max-queue",
                  scheduler->options.queue_limit);
        return FRAME_REFUSED;
    }
    return FRAME_DONE;
}

static void enqueue(struct frame *frame, struct frame *older, struct frame_list *ended)
{
    struct pipeline *pipeline = frame->own.pipeline;
    if (older) {
        queue_remove(older);
        error_set(&older->error, ERR_BUSY, "a newer frame from the same camera took its place");
        frame_end(older, FRAME_REPLACED, ended);
    }
    /* At the back of the queue each time, a fast camera would never reach the front. */
    bool inherits = older && older->own.pipeline == pipeline;
    frame->own.turn = inherits ? older->own.turn : turn_next(frame);
    frame->own.number = inherits ? older->own.number : ++pipeline->scheduler->frames_accepted;
    pipeline->scheduler->unfinished++;
    queue_insert(frame, frame->own.submitted_ns);
}

static bool submit(struct pipeline *pipeline, struct frame *frame, bool warm_up, struct error *err)
{
    struct scheduler *scheduler = pipeline->scheduler;
    frame->tensors = NULL;
    frame->groups = NULL;
    frame->queue_ns = frame->run_ns = frame->decode_ns = 0;
    struct frame_list ended = {0};

    pthread_mutex_lock(&scheduler->lock);
    uint64_t now_ns = clock_ns();
    frame->own = (struct frame_state){.pipeline = pipeline,
                                      .submitted_ns = now_ns,
                                      .stage = frame->decode ? DECODE_STAGE : FIRST_GROUP_STAGE,
                                      .failed_core = NO_CORE,
                                      .warm_up = warm_up};
    struct frame *older = find_older_frame(scheduler, frame->live_key);
    enum frame_status status = admit(frame, older, err);
    if (status == FRAME_DONE) {
        enqueue(frame, older, &ended);
        dispatch_frames(scheduler, now_ns, &ended);
    } else {
        frame->own.pipeline = NULL;
    }
    pthread_mutex_unlock(&scheduler->lock);

    if (status != FRAME_DONE)
        stats_record_frame(pipeline->stats,
                           &(struct frame_record){status, frame->camera, frame->priority});
    queue_deliver(scheduler, &ended);
    return status == FRAME_DONE;
}

bool frame_submit(struct pipeline *pipeline, struct frame *frame, struct error *err)
{
    return check_pin(pipeline, frame, err) && check_trace(pipeline, frame, err) &&
           submit(pipeline, frame, false, err);
}

bool frame_submit_warm_up(struct pipeline *pipeline, struct frame *frame, struct error *err)
{
    return submit(pipeline, frame, true, err);
}

void frame_cancel(struct frame *frame)
{
    if (!frame->own.pipeline)
        return;
    struct scheduler *scheduler = frame->own.pipeline->scheduler;
    struct frame_list ended = {0};
    pthread_mutex_lock(&scheduler->lock);
    frame->own.cancelled = true;
    if (frame->own.queued) {
        queue_remove(frame);
        frame_end_cancelled(frame, &ended);
        dispatch_frames(scheduler, clock_ns(), &ended);
    }
    pthread_mutex_unlock(&scheduler->lock);
    queue_deliver(scheduler, &ended);
}

void frame_release(struct frame *frame)
{
    struct pipeline *pipeline = frame->own.pipeline;
    struct workspace *workspace = frame->own.workspace;
    frame->own.pipeline = NULL;
    frame->own.workspace = NULL;
    frame->tensors = NULL;
    frame->groups = NULL;
    if (!workspace)
        return;
    workspace_end(workspace);
    pthread_mutex_lock(&pipeline->scheduler->lock);
    bool keep = pipeline->spare_count < pipeline->most_started;
    if (keep) {
        workspace->next = pipeline->spare_workspaces;
        pipeline->spare_workspaces = workspace;
        pipeline->spare_count++;
    }
    pthread_mutex_unlock(&pipeline->scheduler->lock);
    if (!keep)
        workspace_destroy(workspace);
}
