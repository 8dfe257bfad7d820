/*
 * What runs one layer group on one frame: the simulator, or real cores.
 *
 * A backend is a fixed set of cores and a table of blocking operations. The caller brings the
 * threads: one for each core, which alone calls `install` and `run` for that core. The other
 * operations may be called from any thread at any time, so a backend guards what cores share.
 */
#pragma once

#include "engine/model/net_file.h"
#include "engine/run/plan.h"

enum core_kind { CORE_EVE, CORE_DSP, CORE_CPU, CORE_KIND_COUNT };

enum { BACKEND_MAX_CORES = 32 };

/* "eve", "dsp" or "cpu". */
const char *core_kind_name(enum core_kind kind);

/* Takes any letter case. */
bool core_kind_named(const char *name, size_t length, enum core_kind *kind, struct error *err);

/* Reads "eve=2,dsp=2,cpu=1"; kinds left out get 0. */
bool core_counts_parse(const char *text, int counts[CORE_KIND_COUNT], struct error *err);

#define LAYER_TYPE_BIT(type) (UINT32_C(1) << (type))
#define ALL_LAYER_TYPES (LAYER_TYPE_BIT(LAYER_TYPE_COUNT) - 1)

/* A backend's cores of one kind, as placement sees them. */
struct core_class {
    int count;
    uint32_t layer_types; /* those it has code for */
    bool ti_library;      /* TI's library runs there, or is simulated: its limits and costs apply */
    double ns_per_mac;    /* otherwise, its speed on dense multiply-accumulates */
};

struct backend_capabilities {
    bool frame_range;        /* has range mode `frame` */
    bool range_history;      /* can let ranges follow earlier frames, as TI's library does */
    bool layer_samples;      /* times each layer and counts saturation; else times only the group */
    bool trace;              /* can return tensors from inside a group */
    bool independent_frames; /* a result never depends on earlier frames */
    bool one_group_per_core; /* a core runs only the group last installed on it */
    bool simulated;          /* times are the host's, not a board's */
};

enum core_state { CORE_READY, CORE_RESTARTING, CORE_OFFLINE, CORE_STATE_COUNT };

/* "ready", "restarting" or "offline". */
const char *core_state_name(enum core_state state);

struct core_status {
    enum core_state state;
    uint32_t restarts;
};

/* Bytes of the memory that a backend shares with its cores. */
struct shared_memory {
    uint64_t size, used;
};

/* What `net` and `files` point to outlives the prepared group. */
struct group_spec {
    const struct net *net;
    struct net_files files;
    struct layer_set layers;
    enum core_kind kind;
    enum range_mode range;
    bool range_history;    /* with RANGE_STORED: those are only where the ranges start */
    uint64_t estimated_ns; /* on a board, from the cost model */
    const uint64_t *layer_estimated_ns; /* its parts, by layer; needed only for pacing */
    size_t memory_limit; /* on the host, for this group on all its cores; 0 for none */
};

/* A group made ready for every core of its kind. Backends embed it in a struct of their own. */
struct prepared_group {
    struct group_spec spec;
    size_t host_bytes; /* of memory that it holds, or will once it has run on every core */
};

/* One frame on its way through one group. */
struct group_job {
    struct tensor_slot *tensors; /* as for plan_run */
    /* Filled in by a backend with `layer_samples`, with ticks in nanoseconds. May be NULL. */
    struct layer_sample *samples;
    bool count_saturation;
    uint64_t run_ns; /* result: the group's time on the core */
};

struct backend {
    const char *name;
    const struct backend_ops *ops;
    struct backend_capabilities capabilities;
    struct core_class classes[CORE_KIND_COUNT];
    int core_count;
    enum core_kind core_kinds[BACKEND_MAX_CORES];
    char note[160]; /* how it is set up, for people to read; may be empty */
};

struct backend_ops {
    /* Slow. Frames of other groups keep running meanwhile. */
    struct prepared_group *(*prepare)(struct backend *backend, const struct group_spec *spec,
                                      struct error *err);

    /* Called once no `install` or `run` of the group is in progress. May block. */
    void (*release)(struct backend *backend, struct prepared_group *group);

    /* Only with `one_group_per_core`, else NULL. Pauses the core to make it hold the group. */
    bool (*install)(struct backend *backend, int core, struct prepared_group *group,
                    struct error *err);

    /*
     * Returns in bounded time, and never changes the tensors taken. ERR_UNAVAILABLE means that this
     * core failed, holds no installed group any more and is being restarted by the backend; the
     * job may be tried on another.
     */
    bool (*run)(struct backend *backend, int core, struct prepared_group *group,
                struct group_job *job, struct error *err);

    /* Never blocks. */
    struct core_status (*status)(struct backend *backend, int core);

    /* Never blocks. NULL in a backend that shares none. */
    struct shared_memory (*shared_memory)(struct backend *backend);

    /* Called after every group is released. */
    void (*close)(struct backend *backend);
};
