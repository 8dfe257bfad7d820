/*
 * Runs frames through layer groups, with a thread for each core. It knows nothing of the event
 * loop: results come by callback. Any thread may call anything here, and only what says so blocks.
 */
#pragma once

#include "daemon/stats/stats.h"

enum { SCHEDULER_MAX_BACKENDS = 2 };

struct scheduler_options {
    /* Borrowed until scheduler_close. The second may be NULL, and has other kinds of core. */
    struct backend *backends[SCHEDULER_MAX_BACKENDS];
    int queue_limit;     /* frames of one pipeline that may wait to start; 0 for 64 */
    int host_threads;    /* that decode at full speed; as many finish frames. 0 for 1 */
    int restart_wait_ms; /* how long frames wait while no core of a kind is ready; 0 for 10 s */
};

struct scheduler *scheduler_open(const struct scheduler_options *options, struct error *err);

/* Refuses new frames with ERR_UNAVAILABLE, and blocks until every accepted one has had `done`. */
void scheduler_drain(struct scheduler *scheduler);

/* Blocks. Call it once every pipeline is destroyed; the backends are then the caller's to close. */
void scheduler_close(struct scheduler *scheduler);

/* What to pass to `place`. */
const struct place_target *scheduler_target(const struct scheduler *scheduler);

/* Core ids run from 0, through the first backend's cores and then the second's. */
int scheduler_core_count(const struct scheduler *scheduler);

struct core_report {
    enum core_kind kind;
    struct core_status status;
    bool running;
    uint64_t runs, failures, busy_ns; /* of all models, since the scheduler opened */
    int waiting;                      /* frames that wait for a core of this kind */
};

struct core_report scheduler_core_report(struct scheduler *scheduler, int id);

/* The decoders' threads together. Only `runs`, `busy_ns` and `waiting` are set. */
struct core_report scheduler_decoder_report(struct scheduler *scheduler, int *threads);

/* For a watchdog: how long the oldest unfinished call into a backend has taken; 0 if idle. */
uint64_t scheduler_stalled_ns(struct scheduler *scheduler);

/* A pipeline is one model version made ready on its cores. All that this points to outlives it. */
struct pipeline_spec {
    const struct net *net;
    struct net_files files;
    const struct placement *placement;
    enum range_mode range;
    bool range_history;  /* with RANGE_FRAME: a backend without that mode may use its history */
    size_t memory_limit; /* on the host, for the whole pipeline; 0 for none */
};

/* Blocks: prepares every group and runs one frame through them. A failure changes nothing. */
struct pipeline *pipeline_create(struct scheduler *scheduler, const struct pipeline_spec *spec,
                                 struct error *err);

/* Blocks. Every frame submitted to it must have been released. */
void pipeline_destroy(struct pipeline *pipeline);

/* Host memory that it holds, or will once all its cores are busy, traces apart. */
size_t pipeline_host_bytes(const struct pipeline *pipeline);

/* Whether some group's ranges follow earlier frames. */
bool pipeline_has_history(const struct pipeline *pipeline);

/* Whether a frame can trace this layer without slowing its core down much. */
bool pipeline_traces_cheaply(const struct pipeline *pipeline, int layer);

struct stats *pipeline_stats(struct pipeline *pipeline);

struct group_timing {
    enum core_kind kind;
    int core; /* id */
    uint64_t queue_ns, run_ns;
};

/* The caller allocates a frame zeroed, and lends it and its input from submission until `done`. */
struct frame {
    const uint8_t *input;   /* net_frame_bytes(); never copied or changed */
    uint64_t deadline_ns;   /* of clock_ns(), after which no further group starts; 0 for none */
    struct layer_set trace; /* layers whose outputs are wanted too */
    int priority;           /* higher goes first */
    uint64_t source;        /* a camera or a connection. At equal priority, sources take turns */
    const char *camera;     /* its name in the statistics; may be NULL */
    /* If not 0, this frame replaces any with the same key that has not begun: that one fails with
     * ERR_BUSY. The key stands for one camera, model name and choice of version. */
    uint64_t live_key;
    bool continues; /* work that was accepted earlier, so a full queue does not refuse it */
    /* Steps on the host, each of which may be NULL. `decode` sets `input`, once the frame is next
     * in line for a core. `finish` sees `tensors`, after the last group. */
    bool (*decode)(struct frame *frame, struct error *err);
    bool (*finish)(struct frame *frame, struct error *err);
    /* If `pinned`, groups of this core's kind run on it alone, and fail if it is down. */
    bool pinned;
    int core;
    /* Called once, with no lock held, on a scheduler thread or within a call to frame_submit or
     * frame_cancel. It must not block. */
    void (*done)(struct frame *frame);

    /* Results, valid from `done` until frame_release. */
    enum frame_status status;
    struct error error; /* unless FRAME_DONE; the rest only with it */
    /* Indexed like net.tensors, for the outputs and the trace. Inputs point into `input`. */
    const struct tensor_slot *tensors;
    const struct group_timing *groups; /* one for each of the placement's */
    uint64_t queue_ns, run_ns;         /* all its waiting, and the sum of the groups' runs */
    uint64_t decode_ns;

    /* The scheduler's own. */
    struct frame_state {
        struct pipeline *pipeline;
        struct workspace *workspace;
        struct frame *next;
        uint64_t number, turn, submitted_ns, queued_ns;
        int stage, retries, failed_core;
        bool begun;   /* a decoder or a core has taken it */
        bool started; /* a core has, so it has a workspace */
        bool queued, cancelled, warm_up;
    } own;
};

/*
 * Fails at once, and never calls `done`, with ERR_BUSY if the queue is full, ERR_DEADLINE_EXCEEDED,
 * ERR_UNSUPPORTED for a trace that the cores cannot give, ERR_INVALID_ARGUMENT for a pin to a core
 * that runs none of the groups, or ERR_UNAVAILABLE when draining.
 */
bool frame_submit(struct pipeline *pipeline, struct frame *frame, struct error *err);

/* Starts no further group of it; `done` still comes. Harmless at any time before frame_release. */
void frame_cancel(struct frame *frame);

/* Gives back the results' memory. Call it after every `done`, or within it. */
void frame_release(struct frame *frame);

/* The memory that a trace of these layers takes, for the caller to hold against its limit. */
uint64_t frame_trace_bytes(const struct net *net, const struct layer_set *trace);
