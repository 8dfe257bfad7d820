/* Where frames wait, and how they end. */
#include "daemon/scheduler/internal.h"

static void list_insert(struct frame_list *list, struct frame *frame, struct frame *before)
{
    struct frame **at = before ? &before->own.next : &list->first;
    frame->own.next = *at;
    *at = frame;
    if (list->last == before)
        list->last = frame;
}

void scheduler_wake_by(struct scheduler *scheduler, uint64_t due_ns)
{
    if (due_ns < scheduler->timer_due_ns) {
        scheduler->timer_due_ns = due_ns;
        pthread_cond_signal(&scheduler->timer_wake);
    }
}

struct core *frame_pinned_core(const struct frame *frame)
{
    struct core *core = frame->pinned ? &frame->own.pipeline->scheduler->cores[frame->core] : NULL;
    return core && core->set == frame_stage(frame)->set ? core : NULL;
}

static void count_waiting(const struct frame *frame, int change)
{
    struct pipeline *pipeline = frame->own.pipeline;
    int set = frame_stage(frame)->set;
    pipeline->waiting[set] += change;
    pipeline->scheduler->core_sets[set].waiting += change;
    pipeline->not_begun += frame->own.begun ? 0 : change;
}

static bool goes_before(const struct frame *frame, const struct frame *other)
{
    if (frame->priority != other->priority)
        return frame->priority > other->priority;
    return frame->own.turn != other->own.turn ? frame->own.turn < other->own.turn
                                              : frame->own.number < other->own.number;
}

void queue_insert(struct frame *frame, uint64_t now_ns)
{
    struct stage *stage = frame_stage(frame);
    struct pipeline *pipeline = stage->pipeline;
    struct core_set *set = &pipeline->scheduler->core_sets[stage->set];
    /* A model that was idle starts level with the others, and cannot make up for that time. */
    if (pipeline->waiting[stage->set] == 0)
        pipeline->served_ns[stage->set] = MAX(pipeline->served_ns[stage->set], set->served_ns);
    struct frame *before = NULL;
    for (struct frame *each = stage->queue.first; each && goes_before(each, frame);
         each = each->own.next)
        before = each;
    list_insert(&stage->queue, frame, before);
    count_waiting(frame, 1);
    frame->own.queued = true;
    frame->own.queued_ns = now_ns;
    if (frame->deadline_ns && !frame_is_finishing(frame))
        scheduler_wake_by(pipeline->scheduler, frame->deadline_ns);
}

void queue_remove(struct frame *frame)
{
    struct frame_list *queue = &frame_stage(frame)->queue;
    struct frame *before = NULL;
    for (struct frame *each = queue->first; each != frame; each = each->own.next)
        before = each;
    *(before ? &before->own.next : &queue->first) = frame->own.next;
    if (queue->last == frame)
        queue->last = before;
    count_waiting(frame, -1);
    frame->own.queued = false;
}

void frame_end(struct frame *frame, enum frame_status status, struct frame_list *ended)
{
    frame->status = status;
    frame->own.pipeline->started -= frame->own.started;
    frame->own.pipeline->finishing -= frame_is_finishing(frame);
    list_insert(ended, frame, ended->last);
}

void frame_end_expired(struct frame *frame, uint64_t now_ns, struct frame_list *ended)
{
    int group = frame_group(frame);
    error_set(&frame->error, ERR_DEADLINE_EXCEEDED,
              "the deadline passed after %.1f ms, with %sgroup %d still to run on %s; raise "
              "deadline_ms or send fewer frames at once",
              (double)(now_ns - frame->own.submitted_ns) / NS_PER_MS,
              frame->own.stage == DECODE_STAGE ? "the picture not decoded and " : "", group + 1,
              core_kind_name(frame->own.pipeline->spec.placement->groups[group].kind));
    frame_end(frame, FRAME_EXPIRED, ended);
}

void frame_end_cancelled(struct frame *frame, struct frame_list *ended)
{
    error_set(&frame->error, ERR_UNAVAILABLE, "the frame was cancelled");
    frame_end(frame, FRAME_CANCELLED, ended);
}

static void deliver(struct frame *frame)
{
    if (frame->status == FRAME_DONE)
        frame->error.code = ERR_NONE;
    struct frame_record record = {
        .status = frame->status,
        .camera = frame->camera,
        .priority = frame->priority,
        .retries = frame->own.retries,
        .queue_ns = frame->queue_ns,
        .decode_ns = frame->decode_ns,
        .run_ns = frame->run_ns,
        .total_ns = clock_ns() - frame->own.submitted_ns,
    };
    if (!frame->own.warm_up)
        stats_record_frame(frame->own.pipeline->stats, &record);
    frame->done(frame); /* after which the frame and its pipeline may be gone */
}

void queue_deliver(struct scheduler *scheduler, struct frame_list *ended)
{
    int count = 0;
    for (struct frame *frame = ended->first, *next; frame; frame = next, count++) {
        next = frame->own.next;
        deliver(frame);
    }
    if (count == 0)
        return;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->unfinished -= count;
    if (scheduler->unfinished == 0)
        pthread_cond_broadcast(&scheduler->all_finished);
    pthread_mutex_unlock(&scheduler->lock);
}
