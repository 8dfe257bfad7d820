/* Making a model version ready on its cores, and taking it off them. */
#include "base/text.h"
#include "daemon/scheduler/internal.h"

static struct backend *backend_of(const struct stage *stage)
{
    return stage->pipeline->scheduler->core_sets[stage->set].backend;
}

static bool uses_history(const struct stage *stage)
{
    const struct backend_capabilities *can = &backend_of(stage)->capabilities;
    return stage->pipeline->spec.range_history && !can->frame_range && can->range_history;
}

static bool check_stage(const struct stage *stage, struct error *err)
{
    const struct backend *backend = backend_of(stage);
    if (!backend)
        return fail(err, ERR_UNSUPPORTED, "there is no %s core; choose other groups",
                    core_kind_name(stage->set));
    if (stage->pipeline->spec.range == RANGE_FRAME && !backend->capabilities.frame_range &&
        !uses_history(stage))
        return fail(err, ERR_UNSUPPORTED,
                    "the %s backend has no range mode 'frame'; use 'auto', or put every layer "
                    "on the cpu core",
                    backend->name);
    return true;
}

static bool lay_stages(struct pipeline *pipeline, struct error *err)
{
    const struct placement *placement = pipeline->spec.placement;
    if (placement->group_count == 0)
        return fail(err, ERR_INVALID_MODEL, "the network has only Data layers, so nothing to run");
    int count = FIRST_GROUP_STAGE + placement->group_count + 1;
    pipeline->stages = POOL_NEW(&pipeline->pool, struct stage, count, err);
    if (!pipeline->stages)
        return false;
    pipeline->stage_count = count;
    pipeline->stages[DECODE_STAGE] = (struct stage){pipeline, SET_DECODE};
    pipeline->stages[count - 1] = (struct stage){pipeline, SET_FINISH};
    unsigned kinds = 0;
    for (int i = 0; i < placement->group_count; i++) {
        enum core_kind kind = placement->groups[i].kind;
        pipeline->stages[FIRST_GROUP_STAGE + i] = (struct stage){pipeline, kind};
        if (!check_stage(&pipeline->stages[FIRST_GROUP_STAGE + i], err))
            return false;
        if (!(kinds & KIND_BIT(kind)))
            pipeline->most_started += pipeline->scheduler->core_sets[kind].count;
        kinds |= KIND_BIT(kind);
    }
    pipeline->most_started += placement->group_count > 1;
    return true;
}

static bool take_memory(struct pipeline *pipeline, uint64_t bytes, struct error *err)
{
    size_t limit = pipeline->spec.memory_limit ? pipeline->spec.memory_limit : SIZE_MAX;
    uint64_t total = pipeline->host_bytes + bytes;
    if (total >= limit)
        return fail(err, ERR_TOO_LARGE,
                    "running the model takes at least %s of memory, where %s is allowed",
                    text_of_size(total).text, text_of_size(limit).text);
    pipeline->host_bytes = (size_t)total;
    return true;
}

static bool prepare_stage(struct pipeline *pipeline, int index, struct error *err)
{
    const struct pipeline_spec *spec = &pipeline->spec;
    const struct placed_group *group = &spec->placement->groups[index];
    struct stage *stage = &pipeline->stages[FIRST_GROUP_STAGE + index];
    struct group_spec group_spec = {
        .net = spec->net,
        .files = spec->files,
        .layers = group->layers,
        .kind = group->kind,
        .range = uses_history(stage) ? RANGE_STORED : spec->range,
        .range_history = uses_history(stage),
        .estimated_ns = group->estimated_ns,
        .layer_estimated_ns = spec->placement->layer_estimated_ns,
        .memory_limit = spec->memory_limit ? spec->memory_limit - pipeline->host_bytes : 0,
    };
    struct backend *backend = backend_of(stage);
    stage->prepared = backend->ops->prepare(backend, &group_spec, err);
    if (!stage->prepared)
        return fail_within(err, "group %d (%s)", index + 1, core_kind_name(group->kind));
    return take_memory(pipeline, stage->prepared->host_bytes, err);
}

static bool prepare(struct pipeline *pipeline, struct error *err)
{
    const struct pipeline_spec *spec = &pipeline->spec;
    if (!lay_stages(pipeline, err))
        return false;
    pipeline->stats = stats_create(&pipeline->pool, spec->net, spec->placement,
                                   pipeline->scheduler->core_count, err);
    if (!pipeline->stats)
        return false;
    workspace_plan(&pipeline->workspace_plan, spec->net, spec->placement);
    uint64_t frames_bytes = pipeline->workspace_plan.bytes * (unsigned)pipeline->most_started;
    if (!take_memory(pipeline, pipeline->pool.size + frames_bytes, err))
        return false;
    for (int i = 0; i < spec->placement->group_count; i++) {
        if (!prepare_stage(pipeline, i, err))
            return false;
    }
    return true;
}

struct trial {
    struct frame frame;
    sem_t over;
};

static void end_trial(struct frame *frame)
{
    sem_post(&CONTAINER_OF(frame, struct trial, frame)->over);
}

static bool run_trial(struct pipeline *pipeline, struct trial *trial, struct error *err)
{
    if (!frame_submit_warm_up(pipeline, &trial->frame, err))
        return false;
    while (sem_wait(&trial->over) != 0)
        continue;
    frame_release(&trial->frame);
    if (trial->frame.status == FRAME_DONE)
        return true;
    *err = trial->frame.error;
    return fail_within(err, "the model's trial run failed");
}

/* Runs a black frame, which proves the groups and pages their memory in. */
static bool warm_up(struct pipeline *pipeline, struct error *err)
{
    struct pool pool = {0};
    struct trial trial = {.frame.done = end_trial};
    trial.frame.input = POOL_NEW(&pool, uint8_t, net_frame_bytes(pipeline->spec.net), err);
    sem_init(&trial.over, 0, 0);
    bool ran = trial.frame.input && run_trial(pipeline, &trial, err);
    sem_destroy(&trial.over);
    pool_free(&pool);
    return ran;
}

static void join_scheduler(struct pipeline *pipeline)
{
    struct scheduler *scheduler = pipeline->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    pipeline->next = scheduler->pipelines;
    scheduler->pipelines = pipeline;
    pthread_mutex_unlock(&scheduler->lock);
}

static void leave_scheduler(struct pipeline *pipeline)
{
    struct scheduler *scheduler = pipeline->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    struct pipeline **at = &scheduler->pipelines;
    while (*at && *at != pipeline)
        at = &(*at)->next;
    if (*at)
        *at = pipeline->next;
    for (int i = 0; i < scheduler->thread_count; i++) {
        struct core *core = &scheduler->cores[i];
        if (core->held && core->held->pipeline == pipeline)
            core->held = NULL;
    }
    pthread_mutex_unlock(&scheduler->lock);
}

struct pipeline *pipeline_create(struct scheduler *scheduler, const struct pipeline_spec *spec,
                                 struct error *err)
{
    struct pool pool = {0};
    struct pipeline *pipeline = POOL_NEW(&pool, struct pipeline, 1, err);
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){.pool = pool, .scheduler = scheduler, .spec = *spec};
    if (prepare(pipeline, err)) {
        join_scheduler(pipeline);
        if (warm_up(pipeline, err))
            return pipeline;
    }
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    leave_scheduler(pipeline);
    for (int i = FIRST_GROUP_STAGE; i < pipeline->stage_count && pipeline->stages[i].prepared;
         i++) {
        struct backend *backend = backend_of(&pipeline->stages[i]);
        backend->ops->release(backend, pipeline->stages[i].prepared);
    }
    for (struct workspace *spare = pipeline->spare_workspaces, *next; spare; spare = next) {
        next = spare->next;
        workspace_destroy(spare);
    }
    if (pipeline->stats)
        stats_destroy(pipeline->stats);
    struct pool pool = pipeline->pool;
    pool_free(&pool);
}

size_t pipeline_host_bytes(const struct pipeline *pipeline)
{
    return pipeline->host_bytes;
}

bool pipeline_has_history(const struct pipeline *pipeline)
{
    for (int i = 0; i < pipeline->stage_count; i++) {
        if (uses_history(&pipeline->stages[i]))
            return true;
    }
    return false;
}

bool pipeline_traces_cheaply(const struct pipeline *pipeline, int layer)
{
    const struct pipeline_spec *spec = &pipeline->spec;
    const struct backend_capabilities *can =
        &backend_of(&pipeline->stages[FIRST_GROUP_STAGE + spec->placement->group_of[layer]])
             ->capabilities;
    return pipeline->workspace_plan.kept[spec->net->layers[layer].outputs[0]] ||
           (can->trace && !can->one_group_per_core);
}

struct stats *pipeline_stats(struct pipeline *pipeline)
{
    return pipeline->stats;
}
