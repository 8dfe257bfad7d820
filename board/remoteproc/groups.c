#include "board/remoteproc/groups.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

enum {
    WORK_PER_FILE_BYTE = 8,
    WORK_PER_ELEMENT = 16,
    ALLOWANCE_FACTOR = 4,
    /* A core announces its tuned kernels' speed, but any layer may fall back on plain C. */
    PLAIN_C_PS_PER_MAC = 6000,
    READY_CHECK_MS = 10,
};

struct stored_model {
    struct net_files files; /* the host's copy, valid while there are owners */
    struct block block;
    struct wire_span net, param;
    uint32_t checksum;
    int owners;     /* groups that are not released */
    int references; /* groups that still exist */
    struct stored_model *next;
};

/* Models. These have the store's lock held. */

static void write_model(const struct group_store *store, const struct stored_model *model)
{
    region_write(&store->region, model->net.address, model->files.net.data, model->net.size);
    region_write(&store->region, model->param.address, model->files.param.data, model->param.size);
    region_barrier();
}

static bool same_bytes(struct bytes a, struct bytes b)
{
    return a.data == b.data && a.size == b.size;
}

static struct stored_model *store_model(struct group_store *store, struct net_files files,
                                        struct error *err)
{
    /* Without owners a model's pointers mean nothing: other files may lie there by now. */
    for (struct stored_model *model = store->models; model; model = model->next)
        if (model->owners && same_bytes(model->files.net, files.net) &&
            same_bytes(model->files.param, files.param))
            return model;

    struct stored_model *model = calloc(1, sizeof *model);
    if (!model) {
        error_no_memory(err, sizeof *model);
        return NULL;
    }
    uint64_t net_room = whole_lines(files.net.size);
    if (!allocator_take(&store->allocator, &model->block, net_room + MAX(files.param.size, 1),
                        err)) {
        free(model);
        return NULL;
    }
    uint32_t start = model->block.span.address;
    model->files = files;
    model->net = (struct wire_span){start, (uint32_t)files.net.size};
    model->param = (struct wire_span){start + (uint32_t)net_room, (uint32_t)files.param.size};
    model->checksum = wire_checksum(wire_checksum(0, files.net.data, files.net.size),
                                    files.param.data, files.param.size);
    write_model(store, model);
    model->next = store->models;
    store->models = model;
    return model;
}

static void drop_model(struct group_store *store, struct stored_model *model)
{
    if (--model->references)
        return;
    struct stored_model **place = &store->models;
    while (*place != model)
        place = &(*place)->next;
    *place = model->next;
    allocator_give(&store->allocator, &model->block);
    free(model);
}

static void drop_group(struct group_store *store, struct remote_group *group)
{
    if (--group->references)
        return;
    for (int core = 0; core < BACKEND_MAX_CORES; core++)
        allocator_give(&store->allocator, &group->rooms[core]);
    drop_model(store, group->model);
    free(group);
}

/* Memory that a failed core may still touch */

void groups_pin(struct group_store *store, struct remote_group *group, struct remote_core *core)
{
    pthread_mutex_lock(&store->lock);
    group->references++;
    core->pinned = group;
    pthread_mutex_unlock(&store->lock);
}

void groups_unpin(struct group_store *store, struct remote_core *core)
{
    pthread_mutex_lock(&store->lock);
    if (core->pinned)
        drop_group(store, core->pinned);
    core->pinned = NULL;
    allocator_give(&store->allocator, &core->trace_block);
    pthread_mutex_unlock(&store->lock);
}

/* Loading */

uint64_t groups_allowance_ns(const struct remote_core *core, uint64_t work)
{
    const struct wire_hello *hello = &core->processor->hello;
    double ns = (double)work * MAX(hello->cores[core->index].ps_per_mac, PLAIN_C_PS_PER_MAC) /
                1000 * MAX(hello->slowdown, 1);
    return (uint64_t)MIN(ns * ALLOWANCE_FACTOR, 3600.0 * NS_PER_S);
}

/* A core that crashes may write anywhere first. */
static bool repair_model(struct group_store *store, const struct remote_group *group)
{
    pthread_mutex_lock(&store->lock);
    bool possible = !group->released;
    if (possible) {
        log_warning("a model was damaged in shared memory, and is written again");
        write_model(store, group->model);
    }
    pthread_mutex_unlock(&store->lock);
    return possible;
}

/* ERR_UNAVAILABLE means that the core has failed; any other error, that it declines the group. */
static bool load(struct group_store *store, struct remote_group *group, struct remote_core *core,
                 uint32_t *arena_bytes, struct error *err)
{
    struct wire_request request = {.header.type = WIRE_LOAD, .group = group->wire};
    struct wire_reply reply;
    uint64_t allowed = groups_allowance_ns(core, group->load_work);
    bool answered = remote_core_call(core, &request, allowed, &reply, err);
    if (answered && reply.header.status == WIRE_DAMAGED) {
        if (!repair_model(store, group))
            return fail(err, ERR_NOT_FOUND, "the model has been unloaded");
        answered = remote_core_call(core, &request, allowed, &reply, err);
    }
    if (answered) {
        switch (reply.header.status) {
        case WIRE_OK:
            *arena_bytes = reply.loaded.arena_bytes;
            return true;
        case WIRE_REFUSED:
            return fail(err, ERR_UNSUPPORTED, "%s refuses the group: %s", core->name, reply.reason);
        case WIRE_NO_MEMORY:
            return fail(err, ERR_TOO_LARGE,
                        "the group's plan does not fit the memory of %s; give it fewer layers",
                        core->name);
        default:
            remote_core_fail_by_refusal(core, &reply, err);
        }
    }
    groups_pin(store, group, core);
    return false;
}

static struct remote_group *hold_next(struct group_store *store, enum core_kind kind,
                                      uint32_t after_id)
{
    pthread_mutex_lock(&store->lock);
    struct remote_group *group = store->groups;
    while (group && (group->wire.id <= after_id || group->prepared.spec.kind != kind))
        group = group->next;
    if (group)
        group->references++;
    pthread_mutex_unlock(&store->lock);
    return group;
}

bool groups_reload(struct group_store *store, struct remote_core *core, struct error *err)
{
    enum core_kind kind = core->processor->hello.cores[core->index].kind;
    bool working = true;
    uint32_t id = 0;
    for (struct remote_group *group; working && (group = hold_next(store, kind, id));) {
        id = group->wire.id;
        uint32_t arena_bytes;
        working = load(store, group, core, &arena_bytes, err) || err->code != ERR_UNAVAILABLE;
        pthread_mutex_lock(&store->lock);
        drop_group(store, group);
        pthread_mutex_unlock(&store->lock);
    }
    return working;
}

/*
 * One core at a time and between its frames, so the others never pause. One answer is enough, as a
 * core plans what it lacks when a frame comes. A core that fails on the group gets a second try.
 */
static bool load_everywhere(struct group_store *store, struct remote_group *group,
                            struct remote_core *const *cores, int count, uint32_t *arena_bytes,
                            struct error *err)
{
    uint64_t deadline =
        clock_ns() + (uint64_t)cores[0]->processor->options->boot_timeout_ms * NS_PER_MS;
    bool loaded = false;
    for (int failures = 0;;) {
        for (int i = 0; i < count; i++) {
            if (!remote_core_take_ready_turn(cores[i], err))
                continue;
            uint32_t bytes = 0;
            bool done = load(store, group, cores[i], &bytes, err);
            remote_core_end_turn(cores[i]);
            if (!done && err->code != ERR_UNAVAILABLE)
                return false;
            *arena_bytes = MAX(*arena_bytes, bytes);
            loaded |= done;
            failures += !done;
        }
        if (loaded || failures > count || clock_ns() > deadline)
            return loaded;
        clock_sleep_until(clock_ns() + READY_CHECK_MS * NS_PER_MS);
    }
}

/* Preparing */

static void estimate_work(struct remote_group *group)
{
    const struct group_spec *spec = &group->prepared.spec;
    group->load_work =
        ((uint64_t)spec->files.net.size + spec->files.param.size) * WORK_PER_FILE_BYTE;
    FOR_EACH_LAYER (index, &spec->layers) {
        const struct layer *layer = &spec->net->layers[index];
        uint64_t elements = 0;
        for (int i = 0; i < layer->input_count; i++)
            elements += shape_count(layer_input(spec->net, layer, i)->shape);
        for (int i = 0; i < layer->output_count; i++)
            elements += shape_count(layer_output(spec->net, layer, i)->shape);
        /* A pooling visits its window for each output, and a detection compares boxes in pairs. */
        uint64_t visits =
            layer->type == LAYER_POOLING ? (uint64_t)layer->window.kw * (uint64_t)layer->window.kh
            : layer->type == LAYER_DETECTION_OUTPUT ? (uint64_t)MAX(layer->detection.top_k, 0)
                                                    : 0;
        group->frame_work +=
            layer_work(spec->net, layer).macs + elements * (WORK_PER_ELEMENT + visits);
    }
}

static struct remote_group *create_group(struct group_store *store, const struct group_spec *spec,
                                         struct error *err)
{
    struct remote_group *group = calloc(1, sizeof *group);
    if (!group) {
        error_no_memory(err, sizeof *group);
        return NULL;
    }
    group->prepared = (struct prepared_group){*spec, sizeof *group};
    group->references = 1;
    estimate_work(group);

    pthread_mutex_lock(&store->lock);
    struct stored_model *model = group->model = store_model(store, spec->files, err);
    if (model) {
        model->owners++;
        model->references++;
        group->wire = (struct wire_group){++store->last_id, model->net,  model->param,
                                          model->checksum,  spec->range, spec->layers};
    }
    pthread_mutex_unlock(&store->lock);
    if (model)
        return group;
    free(group);
    return NULL;
}

static bool take_rooms(struct group_store *store, struct remote_group *group,
                       struct remote_core *const *cores, int count, uint32_t arena_bytes,
                       struct error *err)
{
    const struct group_spec *spec = &group->prepared.spec;
    const struct net *net = spec->net;
    uint64_t input = whole_lines((uint64_t)net->tensor_count * sizeof(struct wire_slot));
    uint64_t result = whole_lines(wire_report_size(net));
    uint64_t arena = whole_lines(MAX(arena_bytes, 1));
    for (int t = 0; t < net->tensor_count; t++) {
        group->takes[t] = layer_set_takes(net, &spec->layers, t);
        if (group->takes[t])
            input += whole_lines(tensor_bytes(&net->tensors[t]));
        else if (layer_set_gives(net, &spec->layers, t))
            result += whole_lines(tensor_bytes(&net->tensors[t]));
    }
    bool taken = true;
    pthread_mutex_lock(&store->lock);
    for (int i = 0; taken && i < count; i++)
        taken = allocator_take(&store->allocator, &group->rooms[cores[i]->id],
                               input + result + arena, err);
    pthread_mutex_unlock(&store->lock);
    group->input_size = (uint32_t)input;
    group->result_size = (uint32_t)result;
    group->arena_size = (uint32_t)arena;
    return taken;
}

struct remote_group *groups_prepare(struct group_store *store, const struct group_spec *spec,
                                    struct remote_core *const *cores, int core_count,
                                    struct error *err)
{
    struct remote_group *group = create_group(store, spec, err);
    if (!group)
        return NULL;
    uint32_t arena_bytes = 0;
    if (!load_everywhere(store, group, cores, core_count, &arena_bytes, err) ||
        !take_rooms(store, group, cores, core_count, arena_bytes, err)) {
        groups_release(store, group);
        return NULL;
    }
    pthread_mutex_lock(&store->lock);
    struct remote_group **place = &store->groups;
    while (*place && (*place)->wire.id < group->wire.id)
        place = &(*place)->next;
    group->next = *place;
    *place = group;
    pthread_mutex_unlock(&store->lock);
    return group;
}

void groups_release(struct group_store *store, struct remote_group *group)
{
    pthread_mutex_lock(&store->lock);
    struct remote_group **place = &store->groups;
    while (*place && *place != group)
        place = &(*place)->next;
    if (*place)
        *place = group->next;
    group->released = true;
    group->model->owners--;
    drop_group(store, group);
    pthread_mutex_unlock(&store->lock);
}
