/* A core's thread: runs the frame that it is handed, and passes it on. */
#include "daemon/scheduler/internal.h"

/* A group in use keeps its core for this many times as long as installing it took. */
enum { TURN_PER_INSTALL = 8 };

static bool ready_workspace(struct frame *frame, struct error *err)
{
    if (frame_group(frame) > 0)
        return true;
    if (!frame->own.workspace)
        frame->own.workspace = workspace_create(&frame->own.pipeline->workspace_plan, err);
    if (!frame->own.workspace)
        return false;
    frame->tensors = frame->own.workspace->slots;
    frame->groups = frame->own.workspace->timings;
    return workspace_begin(frame->own.workspace, frame, err);
}

static bool install(struct core *core, struct stage *stage, struct error *err)
{
    struct scheduler *scheduler = core->scheduler;
    bool installed =
        core->backend->ops->install(core->backend, core->index_in_backend, stage->prepared, err);
    struct frame_list ended = {0};
    pthread_mutex_lock(&scheduler->lock);
    uint64_t now_ns = clock_ns();
    scheduler->installing = false;
    core->keep_until_ns = now_ns + TURN_PER_INSTALL * (now_ns - core->taken_ns);
    if (!installed)
        core->held = NULL;
    dispatch_frames(scheduler, now_ns, &ended);
    pthread_mutex_unlock(&scheduler->lock);
    queue_deliver(scheduler, &ended);
    return installed;
}

static bool run(struct core *core, struct frame *frame, struct error *err)
{
    struct stats *stats = frame->own.pipeline->stats;
    struct workspace *workspace = frame->own.workspace;
    bool sampled = core->backend->capabilities.layer_samples && !frame->own.warm_up;
    uint64_t start_ns = clock_ns();
    struct group_job job = {
        .tensors = workspace->slots,
        .samples = sampled ? core->samples : NULL,
        .count_saturation = sampled && stats_sample_is_due(stats, frame_group(frame), start_ns),
    };
    if (!core->backend->ops->run(core->backend, core->index_in_backend,
                                 frame_stage(frame)->prepared, &job, err))
        return false;

    struct group_record record = {
        .frame = frame->own.number,
        .group = frame_group(frame),
        .core = core->id,
        .start_ns = start_ns,
        .queue_ns = start_ns - frame->own.queued_ns,
        .run_ns = job.run_ns,
        .busy_ns = clock_ns() - start_ns,
        .tensors = job.tensors,
        .samples = job.samples,
        .counted_saturation = job.count_saturation,
    };
    workspace->timings[record.group] =
        (struct group_timing){core->set, core->id, record.queue_ns, record.run_ns};
    frame->queue_ns += record.queue_ns;
    frame->run_ns += record.run_ns;
    if (!frame->own.warm_up)
        stats_record_group(stats, &record);
    return true;
}

static bool run_on_host(const struct core *core, struct frame *frame, struct error *err)
{
    uint64_t start_ns = clock_ns(), queue_ns = start_ns - frame->own.queued_ns;
    bool decodes = core->set == SET_DECODE;
    if (!(decodes ? frame->decode : frame->finish)(frame, err))
        return false;
    uint64_t run_ns = clock_ns() - start_ns;
    frame->queue_ns += queue_ns;
    if (decodes)
        frame->decode_ns = run_ns;
    stats_record_step(frame->own.pipeline->stats, decodes ? STEP_DECODE : STEP_FINISH, queue_ns,
                      run_ns);
    return true;
}

enum run_status { RAN, FRAME_FAULT, CORE_FAULT };

static enum run_status work(struct core *core, struct frame *frame)
{
    struct error *err = &frame->error;
    if (!frame_stage(frame)->prepared)
        return run_on_host(core, frame, err) ? RAN : FRAME_FAULT;
    bool ready = !core->must_install || install(core, frame_stage(frame), err);
    if (ready && !ready_workspace(frame, err))
        return FRAME_FAULT;
    if (ready && run(core, frame, err))
        return RAN;
    error_prefix(err, "group %d on core %d (%s)", frame_group(frame) + 1, core->id,
                 core_kind_name(core->set));
    return err->code == ERR_UNAVAILABLE ? CORE_FAULT : FRAME_FAULT;
}

static void free_core(struct core *core, enum run_status result, uint64_t now_ns)
{
    struct stage *stage = frame_stage(core->frame);
    uint64_t spent_ns = now_ns - core->taken_ns;
    stage->pipeline->served_ns[core->set] += spent_ns - core->charged_ns;
    if (result == RAN && !core->must_install)
        stage->usual_ns = spent_ns;
    core->busy_ns += spent_ns;
    core->runs += result == RAN;
    core->failures += result == CORE_FAULT;
    /* Where ranges follow earlier frames, a fresh installation forgets the made-up one. */
    bool must_reinstall =
        core->frame->own.warm_up &&
        (!core->backend->capabilities.independent_frames || stage->prepared->spec.range_history);
    stage->pipeline->decoding -= core->set == SET_DECODE;
    if (result == CORE_FAULT || must_reinstall)
        core->held = NULL;
    core->frame = NULL;
    core->idle_since_ns = now_ns;
}

static void pass_on(struct frame *frame, const struct core *core, enum run_status result,
                    uint64_t now_ns, struct frame_list *ended)
{
    struct pipeline *pipeline = frame->own.pipeline;
    if (result == RAN && frame->own.stage + 1 == pipeline->stage_count - !frame->finish) {
        frame_end(frame, FRAME_DONE, ended);
    } else if (frame->own.cancelled) {
        frame_end_cancelled(frame, ended);
    } else if (result == RAN) {
        frame->own.stage++;
        frame->own.failed_core = NO_CORE;
        pipeline->finishing += frame_is_finishing(frame);
        queue_insert(frame, now_ns);
    } else if (result == CORE_FAULT && frame->own.retries == 0 && !frame_pinned_core(frame)) {
        /* Only once: it may be this frame that brings cores down. */
        frame->own.retries++;
        frame->own.failed_core = core->id;
        frame->own.turn = 0;
        queue_insert(frame, now_ns);
    } else {
        frame_end(frame, FRAME_FAILED, ended);
    }
}

void *core_thread(void *argument)
{
    struct core *core = argument;
    struct scheduler *scheduler = core->scheduler;
    for (;;) {
        if (sem_wait(&core->wake) != 0)
            continue; /* a signal */
        struct frame *frame = core->frame;
        if (!frame)
            return NULL;
        enum run_status result = work(core, frame);

        struct frame_list ended = {0};
        pthread_mutex_lock(&scheduler->lock);
        uint64_t now_ns = clock_ns();
        free_core(core, result, now_ns);
        pass_on(frame, core, result, now_ns, &ended);
        dispatch_frames(scheduler, now_ns, &ended);
        pthread_mutex_unlock(&scheduler->lock);
        queue_deliver(scheduler, &ended);
    }
}
