#include "engine/sim/sim.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/sim/helper.h"

struct sim {
    struct backend backend;
    struct sim_options options;
    bool has_helper;
    struct helper_thread helper;
};

struct sim_group {
    struct prepared_group prepared;
    struct pool pool;
    const struct plan *plan;
    uint8_t *arenas[BACKEND_MAX_CORES]; /* by core; their pages are touched by the first run */
};

static void sim_release(struct backend *backend, struct prepared_group *prepared)
{
    (void)backend;
    struct sim_group *group = CONTAINER_OF(prepared, struct sim_group, prepared);
    pool_free(&group->pool);
    free(group);
}

static bool plan_group(const struct sim *sim, struct sim_group *group, struct error *err)
{
    const struct group_spec *spec = &group->prepared.spec;
    struct plan_options options = {&spec->layers, spec->range, sim->options.isa,
                                   sim->has_helper && spec->kind == CORE_CPU};
    group->plan = plan_create(&group->pool, spec->net, options, err);
    for (int core = 0; group->plan && core < sim->backend.core_count; core++) {
        if (sim->backend.core_kinds[core] != spec->kind)
            continue;
        group->arenas[core] = plan_alloc_arena(&group->pool, group->plan, err);
        if (!group->arenas[core])
            return false;
    }
    return group->plan != NULL;
}

static struct prepared_group *sim_prepare(struct backend *backend, const struct group_spec *spec,
                                          struct error *err)
{
    struct sim_group *group = calloc(1, sizeof *group);
    if (!group) {
        error_no_memory(err, sizeof *group);
        return NULL;
    }
    group->prepared.spec = *spec;
    group->pool.limit = spec->memory_limit;
    if (!plan_group(CONTAINER_OF(backend, struct sim, backend), group, err)) {
        sim_release(backend, &group->prepared);
        return NULL;
    }
    group->prepared.host_bytes = group->pool.size;
    return &group->prepared;
}

/* By how much a layer was faster than its estimate; at least 1, so that a sum is never 0. */
static double lead_ns(const struct group_spec *spec, const struct group_job *job, int layer)
{
    return MAX((double)spec->layer_estimated_ns[layer] - (double)job->samples[layer].ticks, 1);
}

/* Waits out the estimate, and books the wait to the layers that it was for. */
static void pace(const struct group_spec *spec, uint64_t start, struct group_job *job)
{
    clock_sleep_until(start + spec->estimated_ns);
    uint64_t waited_ns = clock_ns() - start - job->run_ns;
    job->run_ns += waited_ns;
    if (!job->samples)
        return;
    double all_leads = 0;
    FOR_EACH_LAYER (layer, &spec->layers)
        all_leads += lead_ns(spec, job, layer);
    FOR_EACH_LAYER (layer, &spec->layers)
        job->samples[layer].ticks +=
            (uint64_t)((double)waited_ns * lead_ns(spec, job, layer) / all_leads);
}

static bool sim_run(struct backend *backend, int core, struct prepared_group *prepared,
                    struct group_job *job, struct error *err)
{
    (void)err;
    struct sim *sim = CONTAINER_OF(backend, struct sim, backend);
    const struct sim_group *group = CONTAINER_OF(prepared, struct sim_group, prepared);
    struct run run = {job->tensors,          group->arenas[core],
                      job->samples,          job->samples ? clock_ns : NULL,
                      job->count_saturation, .helper = &sim->helper.helper};
    uint64_t start = clock_ns();
    sim->helper.idle_processors--;
    plan_run(group->plan, &run);
    sim->helper.idle_processors++;
    job->run_ns = clock_ns() - start;
    if (sim->options.pace && prepared->spec.kind != CORE_CPU)
        pace(&prepared->spec, start, job);
    return true;
}

static struct core_status sim_status(struct backend *backend, int core)
{
    (void)backend, (void)core;
    return (struct core_status){CORE_READY};
}

static void sim_close(struct backend *backend)
{
    struct sim *sim = CONTAINER_OF(backend, struct sim, backend);
    if (sim->has_helper)
        helper_thread_stop(&sim->helper);
    free(sim);
}

static const struct backend_ops sim_ops = {
    .prepare = sim_prepare,
    .release = sim_release,
    .run = sim_run,
    .status = sim_status,
    .close = sim_close,
};

struct backend *sim_open(const struct sim_options *options, struct error *err)
{
    struct backend backend = {
        .name = "sim",
        .ops = &sim_ops,
        .capabilities = {.frame_range = true,
                         .layer_samples = true,
                         .trace = true,
                         .independent_frames = true,
                         .simulated = true},
    };
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        int count = options->cores[kind];
        if (count < 0 || count > BACKEND_MAX_CORES - backend.core_count) {
            error_set(err, ERR_INVALID_ARGUMENT,
                      "the simulator has at most %d cores; ask for fewer", BACKEND_MAX_CORES);
            return NULL;
        }
        backend.classes[kind] = (struct core_class){count, ALL_LAYER_TYPES, kind != CORE_CPU};
        while (count--)
            backend.core_kinds[backend.core_count++] = kind;
    }
    struct sim *sim = malloc(sizeof *sim);
    if (!sim) {
        error_no_memory(err, sizeof *sim);
        return NULL;
    }
    *sim = (struct sim){backend, *options, options->processors > 1 && options->cores[CORE_CPU] > 0};
    if (!sim->has_helper || helper_thread_start(&sim->helper, options->processors, err))
        return &sim->backend;
    free(sim);
    return NULL;
}
