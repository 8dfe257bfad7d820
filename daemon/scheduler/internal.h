/*
 * How the scheduler works.
 *
 * A pipeline has a stage for each layer group, and a frame waits in one stage's queue at a time.
 * A stage before them decodes pictures and one after them finishes results. Those two run on host
 * threads, which are scheduled like cores, so fairness, deadlines and replacement exist once.
 * Whoever changes anything (a caller that submits, a core that finishes) then calls
 * `dispatch_frames`, which hands waiting frames straight to idle cores. So a frame costs one
 * wake-up at most, and none when a core goes on to its next. A timer thread covers what only the
 * passing of time changes: deadlines, and cores that come back.
 *
 * One lock guards all of it. It is never held across a run, an allocation or a callback: frames
 * that end under it are collected in a list and delivered afterwards.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/scheduler/workspace.h"

#define NEVER_NS UINT64_MAX

enum { NO_CORE = -1 };

/* Sets of cores: one for each core_kind, and these of host threads. */
enum { SET_DECODE = CORE_KIND_COUNT, SET_FINISH, SET_COUNT };

/* The groups' stages follow, and then the one that finishes. */
enum { DECODE_STAGE, FIRST_GROUP_STAGE };

struct frame_list {
    struct frame *first, *last;
};

struct stage {
    struct pipeline *pipeline;
    int set;
    struct prepared_group *prepared; /* NULL on the host threads */
    struct frame_list queue;
    uint64_t usual_ns; /* how long it last kept a core */
};

/* The frame of a camera or connection that began last. */
struct source_record {
    uint64_t source, turn, number;
    int priority;
};

enum { REMEMBERED_SOURCES = 32 };

struct pipeline {
    struct pool pool; /* holds the pipeline itself */
    struct scheduler *scheduler;
    struct pipeline_spec spec;
    struct stage *stages;
    int stage_count;
    struct stats *stats;
    struct workspace_plan workspace_plan;
    int most_started; /* enough to feed its cores; more would only wait between the stages */
    size_t host_bytes;

    struct pipeline *next;
    int not_begun, decoding, started, finishing;
    struct source_record sources[REMEMBERED_SOURCES];
    int waiting[SET_COUNT];
    uint64_t served_ns[SET_COUNT]; /* the pipeline with the least goes first */
    struct workspace *spare_workspaces;
    int spare_count;
};

struct core {
    struct scheduler *scheduler;
    struct backend *backend;
    int id, index_in_backend;
    int set;
    pthread_t thread;
    sem_t wake; /* posted once for each frame, and once without a frame to stop */

    /* Set by dispatch while the core is idle, and then read by its thread without the lock. */
    struct frame *frame;
    bool must_install;
    uint64_t taken_ns, charged_ns;

    struct stage *held; /* the last that it ran: in its caches, or installed */
    uint64_t idle_since_ns;
    uint64_t keep_until_ns; /* an installed group that is in use stays this long */
    uint64_t runs, failures, busy_ns;
    struct layer_sample samples[NET_MAX_LAYERS];
};

/* The cores of one kind. */
struct core_set {
    struct backend *backend;
    struct core *cores[BACKEND_MAX_CORES];
    int count;
    int waiting;
    uint64_t served_ns;         /* of the pipeline served last, which newcomers start from */
    uint64_t all_down_since_ns; /* since when no core has been seen ready, or 0 */
};

struct scheduler {
    struct pool pool; /* holds the scheduler itself */
    struct scheduler_options options;
    struct place_target target;
    struct core *cores; /* the backends', and then the host threads */
    int core_count, thread_count, threads_started;
    struct core_set core_sets[SET_COUNT];

    pthread_mutex_t lock;
    struct pipeline *pipelines;
    uint64_t frames_accepted;
    int unfinished; /* accepted frames whose `done` has not returned */
    pthread_cond_t all_finished;
    bool installing; /* one core at a time pauses for it */
    bool draining, closing;

    pthread_t timer;
    bool timer_started;
    pthread_cond_t timer_wake;
    uint64_t timer_due_ns;
};

/* All below but queue_deliver and the threads need the lock. */

/* queue.c */
static inline struct stage *frame_stage(const struct frame *frame)
{
    return &frame->own.pipeline->stages[frame->own.stage];
}

static inline bool frame_is_finishing(const struct frame *frame)
{
    return frame_stage(frame)->set == SET_FINISH;
}

/* The index of its present layer group, or of the first while it is being decoded. */
static inline int frame_group(const struct frame *frame)
{
    return MAX(frame->own.stage - FIRST_GROUP_STAGE, 0);
}

/* The one core that may run the frame's present stage, or NULL if any of its kind may. */
struct core *frame_pinned_core(const struct frame *frame);

/* Has the timer thread make its next round no later than this. */
void scheduler_wake_by(struct scheduler *scheduler, uint64_t due_ns);

/* A queue is in order of priority, and then of turn. */
void queue_insert(struct frame *frame, uint64_t now_ns);
void queue_remove(struct frame *frame);

/* Ends a frame that is in no queue and on no core. Its error is set already. */
void frame_end(struct frame *frame, enum frame_status status, struct frame_list *ended);

/* The same, with the error for a frame that is past its deadline, or cancelled. */
void frame_end_expired(struct frame *frame, uint64_t now_ns, struct frame_list *ended);
void frame_end_cancelled(struct frame *frame, struct frame_list *ended);

static inline bool frame_is_late(const struct frame *frame, uint64_t now_ns)
{
    return frame->deadline_ns && now_ns >= frame->deadline_ns && !frame_is_finishing(frame);
}

/* Without the lock: counts the frames and calls their `done`. */
void queue_deliver(struct scheduler *scheduler, struct frame_list *ended);

/* frame.c: frame_submit for a frame that is no client's, and is not counted. */
bool frame_submit_warm_up(struct pipeline *pipeline, struct frame *frame, struct error *err);

/* turns.c: the turn of a frame that is about to be queued, and noting one that begins. */
uint64_t turn_next(const struct frame *frame);
void turn_taken(const struct frame *frame);

/* dispatch.c */
void dispatch_frames(struct scheduler *scheduler, uint64_t now_ns, struct frame_list *ended);

/* affinity.c: which of the `idle` cores, a mask of the set's, should run the frame; or NULL. */
struct core *affinity_choose_core(const struct core_set *set, uint32_t idle,
                                  const struct frame *frame, uint64_t now_ns);

static inline struct core_status core_status(const struct core *core)
{
    return core->backend->ops->status(core->backend, core->index_in_backend);
}

/* core.c */
void *core_thread(void *argument); /* the core */

/* timer.c */
void *scheduler_timer_thread(void *argument); /* the scheduler */
