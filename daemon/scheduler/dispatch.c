/*
 * Which waiting frame runs next. The highest priority goes first. At equal priority, models share
 * each set of cores by time (start-time fair queueing), so a slow model cannot starve a fast one.
 * Within a model, frames nearest the end go first.
 */
#include "daemon/scheduler/internal.h"

/* How soon to look again when a frame waits beside an idle core that cannot take it yet. */
static const uint64_t RECHECK_NS = 5 * NS_PER_MS;

/* Masks of the cores of one kind. */
struct core_masks {
    uint32_t idle, ready;
};

struct choice {
    struct frame *frame;
    struct core *core;
    bool passed_over; /* a frame could have run but for the want of the right core */
};

static struct core_masks core_masks_of(const struct core_set *set)
{
    struct core_masks masks = {0};
    for (int i = 0; i < set->count; i++)
        masks.idle |= (uint32_t)!set->cores[i]->frame << i;
    for (int i = 0; masks.idle && i < set->count; i++)
        masks.ready |= (uint32_t)(core_status(set->cores[i]).state == CORE_READY) << i;
    return masks;
}

static uint32_t mask_of(const struct core_set *set, int id)
{
    uint32_t mask = 0;
    for (int i = 0; i < set->count; i++)
        mask |= (uint32_t)(set->cores[i]->id == id) << i;
    return mask;
}

/*
 * A second try keeps off the core that failed, unless no other is ready, or the group has since
 * been installed there again and so may have no claim to another.
 */
static uint32_t cores_open_to(const struct core_set *set, struct core_masks masks,
                              const struct frame *frame)
{
    if (frame_pinned_core(frame))
        return masks.idle & masks.ready & mask_of(set, frame->core);
    if (frame->own.failed_core == NO_CORE)
        return masks.idle & masks.ready;
    const struct core *failed = &frame->own.pipeline->scheduler->cores[frame->own.failed_core];
    bool reinstalled =
        set->backend->capabilities.one_group_per_core && failed->held == frame_stage(frame);
    uint32_t others = masks.ready & ~mask_of(set, failed->id);
    return masks.idle & (others && !reinstalled ? others : masks.ready);
}

static bool has_idle_core(const struct core_set *set)
{
    return core_masks_of(set).idle;
}

/*
 * A picture is decoded only when it is next in line for a core, so that no conversion is spent on a
 * frame that a newer one replaces.
 */
static bool is_time_to_decode(const struct frame *frame)
{
    const struct pipeline *pipeline = frame->own.pipeline;
    const struct stage *first = &pipeline->stages[FIRST_GROUP_STAGE];
    for (const struct frame *each = first->queue.first; each; each = each->own.next) {
        if (each->own.begun && each->priority >= frame->priority)
            return false;
    }
    return pipeline->decoding == 0 || has_idle_core(&pipeline->scheduler->core_sets[first->set]);
}

/* One source's large pictures must leave a decoder to the others. */
static bool would_take_every_decoder(const struct core_set *set, const struct frame *frame)
{
    int taken = 0;
    for (int i = 0; i < set->count; i++)
        taken += set->cores[i]->frame && set->cores[i]->frame->source == frame->source;
    return taken + 1 >= set->count;
}

static bool may_start(const struct pipeline *pipeline)
{
    /* One frame may be finishing on the host without keeping a core idle. */
    return pipeline->started - MIN(pipeline->finishing, 1) < pipeline->most_started;
}

/* The first frame of the stage that can run now, with its core; or a zeroed choice. */
static struct choice choose_in_stage(const struct core_set *set, struct core_masks masks,
                                     const struct stage *stage, uint64_t now_ns)
{
    struct choice choice = {0};
    for (struct frame *frame = stage->queue.first; frame; frame = frame->own.next) {
        if (stage->set == SET_DECODE && !is_time_to_decode(frame))
            break;
        if (stage->set == SET_DECODE ? would_take_every_decoder(set, frame)
                                     : !frame->own.started && !may_start(stage->pipeline))
            continue;
        choice.core = affinity_choose_core(set, cores_open_to(set, masks, frame), frame, now_ns);
        choice.frame = choice.core ? frame : NULL;
        choice.passed_over |= !choice.core;
        /* If a frame that may use any core finds none, neither will those behind it. */
        if (choice.core || (frame->own.failed_core == NO_CORE && !frame->pinned))
            break;
    }
    return choice;
}

static bool is_more_deserving(const struct frame *frame, const struct frame *than, int set)
{
    if (frame->priority != than->priority)
        return frame->priority > than->priority;
    return frame->own.pipeline->served_ns[set] < than->own.pipeline->served_ns[set];
}

static struct choice choose(const struct scheduler *scheduler, int index, uint64_t now_ns)
{
    const struct core_set *set = &scheduler->core_sets[index];
    struct core_masks masks = core_masks_of(set);
    struct choice best = {0};
    for (struct pipeline *each = scheduler->pipelines; masks.idle && each; each = each->next) {
        for (int i = each->stage_count - 1; i >= 0 && each->waiting[index] > 0; i--) {
            if (each->stages[i].set != index)
                continue;
            struct choice choice = choose_in_stage(set, masks, &each->stages[i], now_ns);
            if (choice.frame && (!best.frame || is_more_deserving(choice.frame, best.frame, index)))
                best = choice;
            best.passed_over |= choice.passed_over;
        }
    }
    return best;
}

/* If there is no spare workspace, the core makes one, outside the lock. */
static void start(struct frame *frame)
{
    struct pipeline *pipeline = frame->own.pipeline;
    frame->own.started = true;
    pipeline->started++;
    frame->own.workspace = pipeline->spare_workspaces;
    if (frame->own.workspace) {
        pipeline->spare_workspaces = frame->own.workspace->next;
        pipeline->spare_count--;
    }
}

static void assign(struct frame *frame, struct core *core, uint64_t now_ns)
{
    struct scheduler *scheduler = core->scheduler;
    struct stage *stage = frame_stage(frame);
    if (!frame->own.begun)
        turn_taken(frame);
    frame->own.begun = true;
    if (stage->set == SET_DECODE)
        stage->pipeline->decoding++;
    else if (!frame->own.started)
        start(frame);

    /* Charged in advance, or one model would take every idle core; corrected after the run. */
    uint64_t *served_ns = &stage->pipeline->served_ns[stage->set];
    struct core_set *set = &scheduler->core_sets[stage->set];
    set->served_ns = MAX(set->served_ns, *served_ns);
    core->charged_ns = stage->usual_ns;
    *served_ns += core->charged_ns;

    set->all_down_since_ns = 0;
    core->must_install = core->backend->capabilities.one_group_per_core && core->held != stage;
    scheduler->installing |= core->must_install;
    core->held = stage;
    core->frame = frame;
    core->taken_ns = now_ns;
    sem_post(&core->wake);
}

/* False if no frame can move. */
static bool dispatch_one(struct scheduler *scheduler, int set, uint64_t now_ns,
                         struct frame_list *ended)
{
    if (scheduler->core_sets[set].waiting == 0)
        return false;
    struct choice choice = choose(scheduler, set, now_ns);
    if (!choice.frame) {
        if (choice.passed_over)
            scheduler_wake_by(scheduler, now_ns + RECHECK_NS);
        return false;
    }
    queue_remove(choice.frame);
    if (frame_is_late(choice.frame, now_ns))
        frame_end_expired(choice.frame, now_ns, ended);
    else
        assign(choice.frame, choice.core, now_ns);
    return true;
}

void dispatch_frames(struct scheduler *scheduler, uint64_t now_ns, struct frame_list *ended)
{
    /* A frame that expires on one kind of core can make room for a new one on another. */
    for (bool moved = true; moved;) {
        moved = false;
        for (int set = 0; set < SET_COUNT; set++)
            moved |= dispatch_one(scheduler, set, now_ns, ended);
    }
}
