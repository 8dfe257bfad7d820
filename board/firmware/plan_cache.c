#include "board/firmware/plan_cache.h"

#include "board/firmware/platform.h"
#include "board/firmware/trace.h"
#include "engine/model/net_file.h"

static void drop(struct planned_group *entry)
{
    pool_free(&entry->pool);
    *entry = (struct planned_group){0};
}

/* The entry that has gone unused for longest, among all or among those that hold a plan. */
static struct planned_group *oldest(struct plan_cache *cache, bool in_use)
{
    struct planned_group *found = NULL;
    for (int i = 0; i < PLAN_CACHE_ENTRIES; i++) {
        struct planned_group *entry = &cache->entries[i];
        if ((entry->last_used || !in_use) && (!found || entry->last_used < found->last_used))
            found = entry;
    }
    return found;
}

static enum wire_status fetch_files(const struct wire_group *group, struct net_files *files,
                                    struct error *err)
{
    files->net =
        (struct bytes){platform_address(group->net.address, group->net.size), group->net.size};
    files->param = (struct bytes){platform_address(group->param.address, group->param.size),
                                  group->param.size};
    if (!files->net.data || !files->param.data || group->range > RANGE_FRAME) {
        error_set(err, ERR_INVALID_ARGUMENT, "the group's files or range mode are out of bounds");
        return WIRE_BAD_REQUEST;
    }
    platform_cache_invalidate(files->net.data, files->net.size);
    platform_cache_invalidate(files->param.data, files->param.size);
    uint32_t sum = wire_checksum(0, files->net.data, files->net.size);
    if (wire_checksum(sum, files->param.data, files->param.size) != group->checksum) {
        error_set(err, ERR_INVALID_ARGUMENT, "the model in shared memory fails its checksum");
        return WIRE_DAMAGED;
    }
    return WIRE_OK;
}

static bool check_layers(const struct net *net, const struct layer_set *layers, struct error *err)
{
    FOR_EACH_LAYER (layer, layers) {
        if (layer >= net->layer_count || net->layers[layer].type == LAYER_DATA)
            return fail(err, ERR_INVALID_ARGUMENT, "the network has no layer %d to run", layer);
    }
    return true;
}

static bool plan_group(struct planned_group *entry, const struct wire_group *group,
                       struct net_files files, const struct isa *isa, struct error *err)
{
    struct pool *pool = &entry->pool;
    entry->id = group->id;
    entry->layers = group->layers;
    struct plan_options options = {&entry->layers, (enum range_mode)group->range, isa};
    const struct net *net = entry->net = net_read(pool, files, err);
    return net && check_layers(net, &entry->layers, err) &&
           (entry->plan = plan_create(pool, net, options, err)) &&
           (entry->slots = POOL_NEW(pool, struct tensor_slot, net->tensor_count, err)) &&
           (entry->samples = POOL_NEW(pool, struct layer_sample, net->layer_count, err));
}

static enum wire_status add_group(struct plan_cache *cache, const struct wire_group *group,
                                  struct planned_group **planned, struct error *err)
{
    struct net_files files;
    enum wire_status status = fetch_files(group, &files, err);
    if (status != WIRE_OK)
        return status;
    struct planned_group *entry = oldest(cache, false);
    drop(entry);
    while (!plan_group(entry, group, files, cache->isa, err)) {
        drop(entry);
        if (err->code != ERR_UNAVAILABLE)
            return WIRE_REFUSED;
        struct planned_group *victim = oldest(cache, true);
        if (!victim)
            return WIRE_NO_MEMORY;
        drop(victim);
    }
    trace_line("planned group %lu in %zu bytes", (unsigned long)group->id, entry->pool.size);
    *planned = entry;
    return WIRE_OK;
}

enum wire_status plan_cache_get(struct plan_cache *cache, const struct wire_group *group,
                                struct planned_group **planned, struct error *err)
{
    *planned = NULL;
    for (int i = 0; i < PLAN_CACHE_ENTRIES; i++)
        if (cache->entries[i].last_used && cache->entries[i].id == group->id)
            *planned = &cache->entries[i];
    enum wire_status status = *planned ? WIRE_OK : add_group(cache, group, planned, err);
    if (*planned)
        (*planned)->last_used = ++cache->uses;
    return status;
}

void plan_cache_clear(struct plan_cache *cache)
{
    for (int i = 0; i < PLAN_CACHE_ENTRIES; i++)
        drop(&cache->entries[i]);
}
