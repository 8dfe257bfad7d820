#include "daemon/store/instance.h"

#include <stdlib.h>

#include "base/text.h"
#include "engine/run/ranges.h"

struct instance *instance_create(struct error *err)
{
    struct instance *instance = calloc(1, sizeof *instance);
    if (!instance)
        error_no_memory(err, sizeof *instance);
    return instance;
}

static bool count_work(struct instance *instance, const struct limits *limits, struct error *err)
{
    for (int i = 0; i < instance->net->layer_count; i++)
        instance->work[i] = layer_work(instance->net, &instance->net->layers[i]);
    double gmacs = net_frame_steps(instance->net) / 1e9;
    if (gmacs > limits->max_model_gmacs)
        return fail(err, ERR_TOO_LARGE,
                    "a frame takes %.1f billion multiply-accumulates or steps like them, and the "
                    "limit is %d; raise --max-model-gmacs",
                    gmacs, limits->max_model_gmacs);
    return true;
}

static bool name_outputs(struct instance *instance, int index, struct error *err)
{
    const struct layer *layer = &instance->net->layers[index];
    for (int i = 0; i < layer->output_count; i++) {
        const struct meta_tensor *described =
            meta_tensor(&instance->meta, instance->net, layer->outputs[i]);
        const char *name = instance->layer_names[index];
        if (described && described->name)
            name = described->name;
        else if (i > 0)
            name = pool_printf(&instance->pool, err, "%s.%d", name, i);
        if (!name)
            return false;
        instance->tensor_names[layer->outputs[i]] = name;
    }
    return true;
}

/* Gives everything a name. `given` gets only the layer names that the meta has, for messages. */
static bool name_parts(struct instance *instance, const char **given, struct error *err)
{
    instance->tensor_names =
        POOL_NEW(&instance->pool, const char *, instance->net->tensor_count, err);
    if (!instance->tensor_names)
        return false;
    for (int i = 0; i < instance->net->layer_count; i++) {
        given[i] = meta_layer_name(&instance->meta, i);
        instance->layer_names[i] =
            given[i] ? given[i] : pool_printf(&instance->pool, err, "layer%d", i);
        if (!instance->layer_names[i] || !name_outputs(instance, i, err))
            return false;
    }
    return true;
}

static bool read_and_place(struct instance *instance, struct scheduler *scheduler,
                           const struct limits *limits, struct error *err)
{
    struct pool *pool = &instance->pool;
    const char *names[NET_MAX_LAYERS] = {0};
    struct net *net = instance->net = net_read(pool, instance->content.files, err);
    if (!net || !count_work(instance, limits, err) ||
        !meta_parse(pool, instance->content.meta, &instance->meta, err) ||
        !meta_check(&instance->meta, net, err) || !name_parts(instance, names, err))
        return false;
    net_derive_qs(net);
    for (int i = 0; i < net->output_count; i++)
        instance->output_bytes += tensor_bytes(&net->tensors[net->outputs[i]]);

    struct place_options options = {scheduler_target(scheduler), .names = names};
    if (!groups_parse(pool, instance->content.groups, instance->layer_names, net->layer_count,
                      &options.request, err))
        return false;
    instance->placement = placement_create(pool, net, options, err);
    return instance->placement;
}

bool instance_prepare(struct instance *instance, struct scheduler *scheduler,
                      const struct limits *limits, size_t memory, bool *out_of_room,
                      struct error *err)
{
    *out_of_room = false;
    if (!read_and_place(instance, scheduler, limits, err))
        return false;

    /* Loading runs a frame, which the pipeline must be able to afford. */
    uint64_t held = (uint64_t)instance_bytes(instance) + net_frame_bytes(instance->net);
    if (held >= memory) {
        *out_of_room = true;
        return fail(err, ERR_TOO_LARGE, "its files and one frame alone take %s",
                    text_of_size(held).text);
    }
    struct pipeline_spec spec = {
        .net = instance->net,
        .files = instance->content.files,
        .placement = instance->placement,
        .range = instance->content.range,
        .memory_limit = memory - (size_t)held,
    };
    instance->pipeline = pipeline_create(scheduler, &spec, err);
    *out_of_room = !instance->pipeline && err->code == ERR_TOO_LARGE;
    return instance->pipeline;
}

size_t instance_bytes(const struct instance *instance)
{
    return sizeof *instance + instance->pool.size +
           (instance->pipeline ? pipeline_host_bytes(instance->pipeline) : 0);
}

void instance_clear(struct instance *instance)
{
    if (instance->pipeline)
        pipeline_destroy(instance->pipeline);
    instance->pipeline = NULL;
    pool_free(&instance->pool);
}
