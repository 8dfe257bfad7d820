/* One model version's statistics, by layer, group and core. Any thread may call anything here. */
#pragma once

#include "daemon/stats/histogram.h"
#include "engine/place/place.h"

enum frame_status {
    FRAME_DONE,
    FRAME_FAILED,
    FRAME_REFUSED,   /* the queue was full */
    FRAME_EXPIRED,   /* past its deadline */
    FRAME_REPLACED,  /* by a newer one from the same camera */
    FRAME_CANCELLED, /* its client left */
    FRAME_STATUS_COUNT
};

/* "done", "failed", "refused", "expired", "replaced" or "cancelled". */
const char *frame_status_name(enum frame_status status);

/* Fields named `lifetime` are never reset, and suit counters in a monitoring system. */

struct layer_stats {
    int index; /* in net.layers */
    int group; /* index into the placement's groups */
    enum core_kind core;
    struct layer_work work;
    int32_t q;           /* of its first output in the latest frame; 0 if unknown */
    bool has_saturation; /* false before a sample, or where the backend cannot count */
    double saturated;    /* share of the sampled outputs, from 0 to 1 */
    struct time_summary time;
    double estimated_board_us;
    uint64_t lifetime_runs, lifetime_ns;
};

struct group_stats {
    enum core_kind core;
    uint64_t macs, nonzero_macs;
    struct time_summary time, queue; /* on a core, and waiting for one */
    double estimated_board_us;
    uint64_t lifetime_runs, lifetime_ns;
};

/* What this version did on one of the scheduler's cores. */
struct core_stats {
    uint64_t runs;
    double busy_us;
    double utilisation; /* busy_us over elapsed_us, from 0 to 1 */
    struct time_summary time, queue;
};

/* A frame's way through the scheduler, or the sum of it. */
struct frame_totals {
    uint64_t ends[FRAME_STATUS_COUNT];
    uint64_t retries; /* groups run again after a core failed */
};

/* What happens to a frame on the host, before and after its groups. */
enum host_step { STEP_DECODE, STEP_FINISH, STEP_TAIL /* a part of finishing */, HOST_STEP_COUNT };

struct step_stats {
    struct time_summary time, queue;
    uint64_t lifetime_ns;
};

/* Past the limit, a new camera replaces the one seen longest ago. */
enum { CAMERA_NAME_MAX = 64, STATS_MAX_CAMERAS = 32 };

struct camera_stats {
    char name[CAMERA_NAME_MAX + 1];
    int priority; /* of its latest frame */
    struct frame_totals frames, lifetime_frames;
    double fps;                /* of results, since its first frame or the last reset */
    struct time_summary total; /* with decoding */
    struct coarse_histogram lifetime_total;
};

struct stats_snapshot {
    double elapsed_us; /* since the load or the last reset */
    struct frame_totals frames;
    struct time_summary queue, run, total; /* of whole frames; total is from submission to result */
    struct layer_stats *layers;            /* all but the Data layers, in order */
    struct group_stats *groups;
    struct core_stats *cores; /* by core id */
    struct camera_stats *cameras;
    int layer_count, group_count, core_count, camera_count;
    struct step_stats steps[HOST_STEP_COUNT];
    double winner_saturated; /* the share of sampled frames; NAN without any */
    struct frame_totals lifetime_frames;
    struct coarse_histogram lifetime_queue, lifetime_total;
};

/* The network and the placement outlive the statistics, which live in the pool. */
struct stats *stats_create(struct pool *pool, const struct net *net,
                           const struct placement *placement, int core_count, struct error *err);
void stats_destroy(struct stats *stats);

/* With `reset`, counting starts again in the same step, so that no frame is missed. */
struct stats_snapshot *stats_snapshot(struct pool *pool, struct stats *stats, bool reset,
                                      struct error *err);

/* Whether the group's run that starts now should count saturation, which costs too much to do every
 * time. */
bool stats_sample_is_due(struct stats *stats, int group, uint64_t now_ns);

/* One group's run on one frame. */
struct group_record {
    uint64_t frame;
    int group, core;
    uint64_t start_ns;
    uint64_t queue_ns;
    uint64_t run_ns;  /* as the backend measured it */
    uint64_t busy_ns; /* for which the core was taken, transfers included */
    const struct tensor_slot *tensors;
    const struct layer_sample *samples; /* NULL if the backend has none */
    bool counted_saturation;
};

struct frame_record {
    enum frame_status status;
    const char *camera; /* may be NULL */
    int priority, retries;
    uint64_t queue_ns, decode_ns, run_ns, total_ns; /* used with FRAME_DONE */
};

void stats_record_group(struct stats *stats, const struct group_record *record);
void stats_record_frame(struct stats *stats, const struct frame_record *record);
void stats_record_step(struct stats *stats, enum host_step step, uint64_t queue_ns,
                       uint64_t run_ns);

/* Whether the greatest logit of a classifier's frame was at the end of its range. */
void stats_record_winner(struct stats *stats, bool saturated);

/* The latest runs, from which a client draws a timeline of frames over cores. */
enum { TIMELINE_EVENTS = 2048 };

struct timeline_event {
    uint64_t frame;            /* numbered from 1 over all models */
    uint64_t start_ns, end_ns; /* of clock_ns() */
    int16_t group, core;
};

struct timeline {
    struct timeline_event *events; /* in the order that they ended */
    int count;
};

/* A reset empties it, so read this before a snapshot that resets. */
bool stats_timeline(struct pool *pool, struct stats *stats, struct timeline *timeline,
                    struct error *err);
