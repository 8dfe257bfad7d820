/* The thread that ends frames which have waited too long, and notices cores that are back. */
#include <time.h>

#include "daemon/scheduler/internal.h"

static void note_if_all_down(struct core_set *set, uint64_t now_ns)
{
    bool all_down = true;
    for (int i = 0; all_down && i < set->count; i++)
        all_down = core_status(set->cores[i]).state != CORE_READY;
    if (!all_down)
        set->all_down_since_ns = 0;
    else if (!set->all_down_since_ns)
        set->all_down_since_ns = now_ns;
}

static void sweep_frame(struct scheduler *scheduler, struct frame *frame, uint64_t now_ns,
                        struct frame_list *ended)
{
    int kind = frame_stage(frame)->set;
    uint64_t all_down_since_ns = scheduler->core_sets[kind].all_down_since_ns;
    int wait_ms = scheduler->options.restart_wait_ms;
    uint64_t give_up_ns =
        MAX(all_down_since_ns, frame->own.submitted_ns) + (unsigned)wait_ms * NS_PER_MS;
    const struct core *pinned = frame_pinned_core(frame);
    if (frame_is_late(frame, now_ns)) {
        queue_remove(frame);
        frame_end_expired(frame, now_ns, ended);
    } else if (pinned && core_status(pinned).state != CORE_READY) {
        queue_remove(frame);
        error_set(&frame->error, ERR_UNAVAILABLE,
                  "core %d (%s) is down; try again later, or leave the choice of core open",
                  pinned->id, core_kind_name(kind));
        frame_end(frame, FRAME_FAILED, ended);
    } else if (all_down_since_ns && now_ns >= give_up_ns) {
        queue_remove(frame);
        error_set(&frame->error, ERR_UNAVAILABLE,
                  "no %s core has been ready for %d ms; `tidlctl info` shows their state, and the "
                  "daemon's log the cause",
                  core_kind_name(kind), wait_ms);
        frame_end(frame, FRAME_FAILED, ended);
    } else if (frame->deadline_ns && !frame_is_finishing(frame)) {
        scheduler_wake_by(scheduler, frame->deadline_ns);
    }
}

/* While all cores of a kind are down and frames wait for it, dispatch keeps asking for another
 * round. */
static void make_round(struct scheduler *scheduler, uint64_t now_ns, struct frame_list *ended)
{
    scheduler->timer_due_ns = NEVER_NS;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
        note_if_all_down(&scheduler->core_sets[kind], now_ns);
    for (struct pipeline *pipeline = scheduler->pipelines; pipeline; pipeline = pipeline->next) {
        for (int i = 0; i < pipeline->stage_count; i++) {
            for (struct frame *frame = pipeline->stages[i].queue.first, *next; frame;
                 frame = next) {
                next = frame->own.next;
                sweep_frame(scheduler, frame, now_ns, ended);
            }
        }
    }
    dispatch_frames(scheduler, now_ns, ended);
}

static void sleep_until_due(struct scheduler *scheduler, uint64_t now_ns)
{
    /* In steps, since a far deadline may not fit a 32-bit time_t. */
    uint64_t until_ns = MIN(scheduler->timer_due_ns, now_ns + 3600 * NS_PER_S);
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_timedwait(&scheduler->timer_wake, &scheduler->lock, &until);
}

void *scheduler_timer_thread(void *argument)
{
    struct scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->closing) {
        uint64_t now_ns = clock_ns();
        if (now_ns < scheduler->timer_due_ns) {
            sleep_until_due(scheduler, now_ns);
            continue;
        }
        struct frame_list ended = {0};
        make_round(scheduler, now_ns, &ended);
        pthread_mutex_unlock(&scheduler->lock);
        queue_deliver(scheduler, &ended);
        pthread_mutex_lock(&scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}
