#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "board/privilege.h"
#include "board/remoteproc/region.h"
#include "board/ti_opencl/child.h"
#include "board/ti_opencl/history.h"
#include "board/ti_opencl/processors.h"
#include "board/ti_opencl/supervisor.h"

enum { TI_NETWORK_HEAP = 64 << 20, LEAST_NETWORK_HEAP = 8 << 20, NETWORK_HEAP_STEP = 8 << 20 };

/* What TI's runtime allows its firmware after a reset. */
#define BOOT_NS (2 * NS_PER_S)

struct ti_backend {
    struct backend backend;
    struct ti_opencl_options options;
    struct history_setting history;
    struct ti_core cores[BACKEND_MAX_CORES];
    struct ti_launcher launchers[BACKEND_MAX_CORES];
    int open_cores, open_launchers;
    struct region lock;
    unsigned awake_kinds;
    struct ti_supervisor supervisor;
    bool supervised;
};

static struct ti_backend *ti_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct ti_backend, backend);
}

static struct ti_group *group_of(struct prepared_group *prepared)
{
    return CONTAINER_OF(prepared, struct ti_group, prepared);
}

static struct prepared_group *prepare(struct backend *backend, const struct group_spec *spec,
                                      struct error *err)
{
    if (backend->classes[spec->kind].count == 0) {
        error_set(err, ERR_UNSUPPORTED, "TI's runtime has no %s core here; use another kind",
                  core_kind_name(spec->kind));
        return NULL;
    }
    struct ti_group *group = ti_group_create(spec, err);
    return group ? &group->prepared : NULL;
}

/* A core keeps its copy until its next load. That costs nothing, as its heaps are fixed. */
static void release(struct backend *backend, struct prepared_group *group)
{
    (void)backend;
    ti_group_destroy(group_of(group));
}

static struct ti_history history_of(const struct ti_backend *ti, const struct prepared_group *group)
{
    return group->spec.range_history ? ti->history.following : ti->history.weights;
}

static bool install(struct backend *backend, int index, struct prepared_group *group,
                    struct error *err)
{
    struct ti_backend *ti = ti_of(backend);
    if (ti_core_load(&ti->cores[index], group_of(group), history_of(ti, group), err))
        return true;
    ti_supervisor_note_failure(&ti->supervisor, &ti->cores[index]);
    return false;
}

static bool run(struct backend *backend, int index, struct prepared_group *group,
                struct group_job *job, struct error *err)
{
    struct ti_backend *ti = ti_of(backend);
    struct ti_core *core = &ti->cores[index];
    if (!ti_core_run(core, group_of(group), history_of(ti, group), job, err)) {
        ti_supervisor_note_failure(&ti->supervisor, core);
        return false;
    }
    ti->supervisor.failures = 0;
    if (ti->history.mode == HISTORY_FRESH && !group->spec.range_history)
        ti_core_forget(core);
    return true;
}

static struct core_status status(struct backend *backend, int index)
{
    struct ti_core *core = &ti_of(backend)->cores[index];
    struct core_status result = {.state = core->state};
    result.restarts = core->restarts;
    return result;
}

static void close_cores(struct ti_backend *ti)
{
    while (ti->open_cores > 0)
        ti_core_close(&ti->cores[--ti->open_cores]);
}

static void close_backend(struct backend *backend)
{
    struct ti_backend *ti = ti_of(backend);
    if (ti->supervised)
        ti_supervisor_stop(&ti->supervisor);
    close_cores(ti);
    while (ti->open_launchers > 0)
        ti_launcher_close(&ti->launchers[--ti->open_launchers]);
    ti_processors_let_sleep(ti->options.root, ti->awake_kinds);
    region_unmap(&ti->lock);
    free(ti);
}

static const struct backend_ops ops = {
    .prepare = prepare,
    .release = release,
    .install = install,
    .run = run,
    .status = status,
    .close = close_backend,
};

static bool choose_cores(struct ti_backend *ti, const struct ti_inventory *inventory,
                         struct error *err)
{
    struct backend *backend = &ti->backend;
    for (enum core_kind kind = CORE_EVE; kind <= CORE_DSP; kind++) {
        int count = CLAMP(inventory->cores[kind], 0, BACKEND_MAX_CORES / 2);
        if (ti->options.cores && ti->options.cores[kind] > count)
            log_warning("--cores asks for %s=%d, but TI's runtime offers %d", core_kind_name(kind),
                        ti->options.cores[kind], count);
        if (ti->options.cores)
            count = MIN(count, ti->options.cores[kind]);
        backend->classes[kind] = (struct core_class){count, ALL_LAYER_TYPES, .ti_library = true};
        ti->awake_kinds |= count ? TI_KIND_BIT(kind) : 0;
        for (int i = 0; i < count; i++)
            backend->core_kinds[backend->core_count++] = kind;
    }
    return backend->core_count > 0 ||
           fail(
               err, ERR_UNAVAILABLE,
               "TI's runtime offers eve=%d,dsp=%d, and none of them is to be used; change --cores, "
               "or run 'tidld --doctor'",
               (int)inventory->cores[CORE_EVE], (int)inventory->cores[CORE_DSP]);
}

static bool open_launchers(struct ti_backend *ti, struct error *err)
{
    for (; ti->open_launchers < ti->backend.core_count; ti->open_launchers++) {
        if (!ti_launcher_open(&ti->launchers[ti->open_launchers], &ti->options, err))
            return false;
    }
    return true;
}

static bool open_cores_with(struct ti_backend *ti, size_t network_heap, struct error *err)
{
    int counts[CORE_KIND_COUNT] = {0};
    for (; ti->open_cores < ti->backend.core_count; ti->open_cores++) {
        enum core_kind kind = ti->backend.core_kinds[ti->open_cores];
        struct ti_claim claim = {kind, counts[kind]++, (uint32_t)ti->options.param_heap,
                                 (uint32_t)network_heap};
        if (!ti_core_open(&ti->cores[ti->open_cores], &ti->options, &ti->launchers[ti->open_cores],
                          claim, err))
            return false;
    }
    return true;
}

/* TI's default heaps do not fit three times into its default CMEM, so they shrink to fit. */
static bool open_cores(struct ti_backend *ti, struct error *err)
{
    size_t heap = ti->options.network_heap ? ti->options.network_heap : TI_NETWORK_HEAP;
    while (!open_cores_with(ti, heap, err)) {
        int fitted = ti->open_cores, wanted = ti->backend.core_count;
        close_cores(ti);
        if (err->code != ERR_TOO_LARGE)
            return false;
        if (ti->options.network_heap || heap <= LEAST_NETWORK_HEAP)
            return fail(err, ERR_TOO_LARGE,
                        "CMEM has room for %d of %d cores, at %s for weights and %s for tensors "
                        "each; lower --ti-network-heap or --ti-param-heap, use fewer --cores, or "
                        "enlarge CMEM in the device tree",
                        fitted, wanted, text_of_size(ti->options.param_heap).text,
                        text_of_size(heap).text);
        heap -= NETWORK_HEAP_STEP;
    }
    return true;
}

static void describe(struct ti_backend *ti, const struct ti_inventory *inventory)
{
    const struct history_setting *history = &ti->history;
    char setting[64] = "fresh";
    if (history->mode != HISTORY_FRESH)
        snprintf(setting, sizeof setting, "%d,%d (%s)", (int)history->weights.early,
                 (int)history->weights.late,
                 history->mode == HISTORY_GIVEN ? "as given" : "found to freeze the ranges");
    snprintf(ti->backend.note, sizeof ti->backend.note, "TI OpenCL %s, network heap %s, history %s",
             inventory->version, text_of_size(ti->cores[0].claim.network_heap).text, setting);
    log_info("%s", ti->backend.note);
}

/* A core that an earlier program left hanging, dead or stopped shuts out every user of the runtime.
 */
static bool query(const struct ti_opencl_options *options, struct ti_inventory *inventory,
                  struct error *err)
{
    bool blames_core;
    if (ti_opencl_query(options, inventory, &blames_core, err))
        return true;
    if (!blames_core)
        return false;
    log_warning("TI's runtime does not start, as when a core has hung; resetting them all");
    if (!ti_processors_reset(options->root, TI_ALL_KINDS, err))
        return fail_within(err, "TI's runtime does not start, and the cores cannot be reset");
    clock_sleep_until(clock_ns() + BOOT_NS);
    return ti_opencl_query(options, inventory, &blames_core, err);
}

static bool start(struct ti_backend *ti, struct ti_inventory *inventory, struct error *err)
{
    const struct ti_opencl_options *options = &ti->options;
    if (!ti_history_parse(options, &ti->history, err) ||
        !region_lock(&ti->lock, options->root, err) || !query(options, inventory, err) ||
        !choose_cores(ti, inventory, err))
        return false;
    /* An earlier daemon may have been killed with its workers. */
    ti_child_reclaim(options->reclaim);
    if (!ti_processors_keep_awake(options->root, ti->awake_kinds, err) ||
        !open_launchers(ti, err) || !privilege_drop_all(err) || !open_cores(ti, err))
        return false;
    ti_history_settle(&ti->history, ti->cores, ti->open_cores);
    ti->supervised = ti_supervisor_start(&ti->supervisor, ti->cores, ti->open_cores, err);
    return ti->supervised;
}

struct backend *ti_opencl_open(const struct ti_opencl_options *options, struct error *err)
{
    struct ti_backend *ti = calloc(1, sizeof *ti);
    if (!ti) {
        error_no_memory(err, sizeof *ti);
        return NULL;
    }
    ti->options = *options;
    ti->backend = (struct backend){.name = "ti-opencl", .ops = &ops};

    struct ti_inventory inventory;
    if (!start(ti, &inventory, err)) {
        close_backend(&ti->backend);
        return NULL;
    }
    ti->backend.capabilities = (struct backend_capabilities){
        .range_history = true,
        .trace = true,
        .independent_frames = ti->history.frozen,
        .one_group_per_core = true,
    };
    describe(ti, &inventory);
    return &ti->backend;
}
