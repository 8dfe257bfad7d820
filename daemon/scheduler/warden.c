/* The thread that ends frames which have waited too long, and notices cores that are back. */
#include <time.h>

#include "daemon/scheduler/internal.h"

void warden_wake_by(struct scheduler *scheduler, uint64_t due_ns)
{
    if (due_ns < scheduler->warden_due_ns) {
        scheduler->warden_due_ns = due_ns;
        pthread_cond_signal(&scheduler->warden_wake);
    }
}

static void watch_crew(struct crew *crew, uint64_t now_ns)
{
    bool dark = true;
    for (int i = 0; dark && i < crew->count; i++)
        dark = core_status(crew->cores[i]).state != CORE_READY;
    if (!dark)
        crew->dark_since_ns = 0;
    else if (!crew->dark_since_ns)
        crew->dark_since_ns = now_ns;
}

static void sweep_frame(struct scheduler *scheduler, struct frame *frame, uint64_t now_ns,
                        struct frame_list *ended)
{
    enum core_kind kind = frame_stage(frame)->kind;
    uint64_t dark_since_ns = scheduler->crews[kind].dark_since_ns;
    int wait_ms = scheduler->options.restart_wait_ms;
    uint64_t give_up_ns =
        MAX(dark_since_ns, frame->own.submitted_ns) + (unsigned)wait_ms * NS_PER_MS;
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
    } else if (dark_since_ns && now_ns >= give_up_ns) {
        queue_remove(frame);
        error_set(&frame->error, ERR_UNAVAILABLE,
                  "no %s core has been ready for %d ms; `tidlctl info` shows their state, and the "
                  "daemon's log the cause",
                  core_kind_name(kind), wait_ms);
        frame_end(frame, FRAME_FAILED, ended);
    } else if (frame->deadline_ns) {
        warden_wake_by(scheduler, frame->deadline_ns);
    }
}

/* While a crew is dark and frames wait for it, dispatch keeps asking for another round. */
static void make_round(struct scheduler *scheduler, uint64_t now_ns, struct frame_list *ended)
{
    scheduler->warden_due_ns = NEVER_NS;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
        watch_crew(&scheduler->crews[kind], now_ns);
    for (struct pipeline *pipeline = scheduler->pipelines; pipeline; pipeline = pipeline->next) {
        for (int i = 0; i < pipeline->stage_count; i++) {
            for (struct frame *frame = pipeline->stages[i].queue.first, *next; frame;
                 frame = next) {
                next = frame->own.next;
                sweep_frame(scheduler, frame, now_ns, ended);
            }
        }
    }
    dispatch(scheduler, now_ns, ended);
}

static void doze(struct scheduler *scheduler, uint64_t now_ns)
{
    /* In steps, since a far deadline may not fit a 32-bit time_t. */
    uint64_t until_ns = MIN(scheduler->warden_due_ns, now_ns + 3600 * NS_PER_S);
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_timedwait(&scheduler->warden_wake, &scheduler->lock, &until);
}

void *warden_thread(void *argument)
{
    struct scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->closing) {
        uint64_t now_ns = clock_ns();
        if (now_ns < scheduler->warden_due_ns) {
            doze(scheduler, now_ns);
            continue;
        }
        struct frame_list ended = {0};
        make_round(scheduler, now_ns, &ended);
        pthread_mutex_unlock(&scheduler->lock);
        frames_deliver(scheduler, &ended);
        pthread_mutex_lock(&scheduler->lock);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}
