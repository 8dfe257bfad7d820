#include "board/remoteproc/remoteproc.h"

#include <string.h>

#include "base/log.h"
#include "board/privilege.h"
#include "board/remoteproc/choose.h"
#include "board/remoteproc/job.h"
#include "board/remoteproc/supervisor.h"

struct remoteproc {
    struct backend backend;
    struct pool pool; /* holds this struct too */
    struct remoteproc_options options;
    struct group_store store;
    struct supervisor *supervisors;
    size_t supervisor_count;
    struct remote_core *cores[BACKEND_MAX_CORES]; /* by id, so those of a kind are together */
};

static struct remoteproc *self_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct remoteproc, backend);
}

static struct remote_group *group_of(struct prepared_group *prepared)
{
    return CONTAINER_OF(prepared, struct remote_group, prepared);
}

static bool check_support(const struct backend *backend, const struct group_spec *spec,
                          struct error *err)
{
    const struct core_class *class = &backend->classes[spec->kind];
    if (!class->count)
        return fail(err, ERR_UNSUPPORTED,
                    "no firmware offers a core of kind %s; place the group on another",
                    core_kind_name(spec->kind));
    FOR_EACH_LAYER (index, &spec->layers) {
        enum layer_type type = spec->net->layers[index].type;
        if (!(class->layer_types & LAYER_TYPE_BIT(type)))
            return fail(err, ERR_UNSUPPORTED,
                        "layer %d: the %s firmware has no %s; place it on another kind of core",
                        index, core_kind_name(spec->kind), layer_type_name(type));
    }
    return true;
}

static struct prepared_group *prepare(struct backend *backend, const struct group_spec *spec,
                                      struct error *err)
{
    if (!check_support(backend, spec, err))
        return NULL;
    int first = 0;
    while (backend->core_kinds[first] != spec->kind)
        first++;
    struct remoteproc *self = self_of(backend);
    struct remote_group *group = groups_prepare(&self->store, spec, self->cores + first,
                                                backend->classes[spec->kind].count, err);
    return group ? &group->prepared : NULL;
}

static void release(struct backend *backend, struct prepared_group *group)
{
    groups_release(&self_of(backend)->store, group_of(group));
}

static bool run(struct backend *backend, int core, struct prepared_group *group,
                struct group_job *job, struct error *err)
{
    struct remoteproc *self = self_of(backend);
    return job_run(&self->store, self->cores[core], group_of(group), job, err);
}

static struct core_status status(struct backend *backend, int core)
{
    return remote_core_status(self_of(backend)->cores[core]);
}

static struct shared_memory shared_memory(struct backend *backend)
{
    const struct allocator *allocator = &self_of(backend)->store.allocator;
    return (struct shared_memory){allocator->span.size, allocator->used};
}

static void close_backend(struct backend *backend)
{
    struct remoteproc *self = self_of(backend);
    for (size_t i = 0; i < self->supervisor_count; i++)
        if (self->supervisors[i].store)
            supervisor_close(&self->supervisors[i]);
    region_unmap(&self->store.region);
    pthread_mutex_destroy(&self->store.lock);
    struct pool pool = self->pool;
    pool_free(&pool);
}

static const struct backend_ops ops = {
    .prepare = prepare,
    .release = release,
    .run = run,
    .status = status,
    .shared_memory = shared_memory,
    .close = close_backend,
};

/* One dead processor should not take a board out of service, unless it was asked for by name. */
static bool boot_processors(struct remoteproc *self, const struct choice *choice, struct error *err)
{
    self->supervisors = POOL_NEW(&self->pool, struct supervisor, choice->count, err);
    if (!self->supervisors)
        return false;
    for (size_t i = 0; i < choice->count; i++) {
        struct supervisor *supervisor = &self->supervisors[self->supervisor_count];
        *supervisor = (struct supervisor){
            .processor = {choice->items[i].rproc, choice->items[i].firmware, &self->options},
            .store = &self->store,
        };
        if (supervisor_open(supervisor, &self->pool, err))
            self->supervisor_count++;
        else if (self->options.processors.count ||
                 (i + 1 == choice->count && !self->supervisor_count))
            return false;
        else
            log_warning("going on without %s", err->message);
    }
    return true;
}

static void adopt_core(struct remoteproc *self, struct remote_core *core,
                       const struct wire_core *announced)
{
    struct backend *backend = &self->backend;
    struct core_class *class = &backend->classes[announced->kind];
    class->layer_types =
        (class->count ? class->layer_types : ALL_LAYER_TYPES) & announced->layer_types;
    class->ns_per_mac = MAX(class->ns_per_mac, announced->ps_per_mac / 1000.0);
    pthread_mutex_lock(&core->processor->lock);
    snprintf(core->name, sizeof core->name, "%s%d (%s)", core_kind_name(announced->kind),
             class->count++, core->processor->rproc.name);
    core->id = backend->core_count++;
    pthread_mutex_unlock(&core->processor->lock);
    backend->core_kinds[core->id] = announced->kind;
    self->cores[core->id] = core;
}

static void adopt_kind(struct remoteproc *self, enum core_kind kind, int most)
{
    const struct backend *backend = &self->backend;
    for (size_t s = 0; s < self->supervisor_count; s++) {
        struct processor *processor = &self->supervisors[s].processor;
        for (uint32_t i = 0; i < processor->core_count; i++)
            if (processor->hello.cores[i].kind == kind && backend->classes[kind].count < most &&
                backend->core_count < BACKEND_MAX_CORES)
                adopt_core(self, processor->cores[i], &processor->hello.cores[i]);
    }
}

static bool is_used(const struct processor *processor)
{
    for (uint32_t i = 0; i < processor->core_count; i++)
        if (processor->cores[i]->id >= 0)
            return true;
    return false;
}

static bool adopt_cores(struct remoteproc *self, const int *most, struct error *err)
{
    for (enum core_kind kind = CORE_EVE; kind <= CORE_DSP; kind++)
        adopt_kind(self, kind, most ? most[kind] : BACKEND_MAX_CORES);
    if (!self->backend.core_count)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "--cores leaves none of the cores that the firmware offers; leave it out");
    for (size_t i = 0; i < self->supervisor_count; i++) {
        struct supervisor *supervisor = &self->supervisors[i];
        if (!is_used(&supervisor->processor)) {
            supervisor_close(supervisor);
            supervisor->store = NULL;
        } else if (!supervisor_watch(supervisor, err)) {
            return false;
        }
    }
    return true;
}

static bool start(struct remoteproc *self, struct error *err)
{
    const struct remoteproc_options *options = &self->options;
    struct choice choice;
    struct wire_span *span = &self->store.allocator.span;
    return choose_processors(&self->pool, options, &choice, err) &&
           region_locate(options->root, options->shared_region, span, err) &&
           region_map(&self->store.region, options->root, *span, err) && privilege_drop_all(err) &&
           boot_processors(self, &choice, err) && adopt_cores(self, options->cores, err);
}

struct backend *remoteproc_open(const struct remoteproc_options *options, struct error *err)
{
    struct pool pool = {0};
    struct remoteproc *self = POOL_NEW(&pool, struct remoteproc, 1, err);
    if (!self)
        return NULL;
    self->pool = pool;
    self->options = *options;
    self->backend = (struct backend){
        .name = "remoteproc",
        .ops = &ops,
        .capabilities = {.frame_range = true,
                         .layer_samples = true,
                         .trace = true,
                         .independent_frames = true},
    };
    pthread_mutex_init(&self->store.lock, NULL);
    if (!start(self, err)) {
        close_backend(&self->backend);
        return NULL;
    }
    self->backend.capabilities.simulated = self->store.region.emulated;
    return &self->backend;
}
