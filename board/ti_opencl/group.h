/* A layer group in the form that TI's firmware takes, and its exchanges with a worker. */
#pragma once

#include "board/ti_opencl/excerpt.h"
#include "board/ti_opencl/process.h"

struct ti_group {
    struct prepared_group prepared;
    struct pool pool;
    uint64_t serial;        /* never 0, and never used for another group */
    struct net_files files; /* in the new layout, with just this group's layers under its id */
    int layer_count;        /* in those files */
    struct ti_tensor_name names[NET_MAX_TENSORS];
    bool crosses[NET_MAX_TENSORS]; /* whether the group takes or gives the tensor */
};

struct ti_group *ti_group_create(const struct group_spec *spec, struct error *err);

/* A small network up to its first convolution. The pool must outlive the group. */
struct ti_group *ti_group_create_sample(struct pool *pool, enum core_kind kind, struct error *err);

void ti_group_destroy(struct ti_group *group);

/* Whether the job asks for a tensor from inside the group. */
bool ti_group_is_traced(const struct ti_group *group, const struct group_job *job);

/* Replaces what the worker's core holds. After a failure it holds nothing. */
bool ti_group_load(const struct ti_group *group, struct ti_process *process,
                   struct ti_history history, bool trace, uint64_t timeout_ns, struct error *err);

/* The group must be loaded, and with `trace` if the job is traced. */
bool ti_group_run(const struct ti_group *group, struct ti_process *process, struct group_job *job,
                  uint64_t timeout_ns, struct error *err);
