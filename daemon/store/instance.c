#include "daemon/store/instance.h"

#include <stdlib.h>

#include "base/text.h"
#include "engine/postprocess/model_outputs.h"
#include "engine/run/ranges.h"

bool instance_read_meta(struct instance *instance, struct bytes text, struct error *err)
{
    return meta_parse_stored(&instance->pool, text, &instance->meta, err);
}

static bool check_work(struct instance *instance, const struct limits *limits, struct error *err)
{
    double gmacs = (net_frame_steps(instance->net) + instance->meta.tail.work) / 1e9;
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

struct frame_output instance_tensor(const struct instance *instance, int index, int32_t q,
                                    const void *data)
{
    struct tensor tensor = instance->net->tensors[index];
    tensor.q = q;
    return output_of_tensor(instance->tensor_names[index], &tensor,
                            instance->net->layers[tensor.producer].type, data);
}

bool instance_find_kind(struct pool *pool, struct frame_outputs outputs, const struct meta *meta,
                        enum prediction_kind *kind, struct error *err)
{
    const struct prediction_form *forms = prediction_forms(pool, outputs, meta, err);
    *kind = PREDICTION_VALUES;
    for (int i = 0; forms && i < outputs.count && *kind == PREDICTION_VALUES; i++)
        *kind = forms[i].kind;
    return forms;
}

static bool list_outputs(struct instance *instance, struct error *err)
{
    const struct net *net = instance->net;
    const struct tail *tail = &instance->meta.tail;
    struct frame_output *items = instance->output_items;
    instance->outputs = model_outputs_describe(net, &instance->meta, items);
    int count = instance->outputs.count;
    for (int i = 0; i < count && !tail_exists(tail); i++)
        items[i].name = instance->tensor_names[net->outputs[i]];
    instance->output_bytes = tail->memory_size;
    for (int i = 0; i < net->output_count; i++)
        instance->output_bytes += tensor_bytes(&net->tensors[net->outputs[i]]);

    return instance_find_kind(&instance->pool, instance->outputs, &instance->meta, &instance->kind,
                              err);
}

/* The last layer before any softmax or ArgMax. In range mode `frame` its range fits every frame. */
static int find_logit_layer(const struct instance *instance)
{
    const struct net *net = instance->net;
    if (instance->kind != PREDICTION_CLASSES || instance->content.range == CONTENT_FRAME)
        return -1;
    const struct tensor *tensor = &net->tensors[net->outputs[0]];
    while (net->layers[tensor->producer].type == LAYER_SOFTMAX ||
           net->layers[tensor->producer].type == LAYER_ARGMAX)
        tensor = layer_input(net, &net->layers[tensor->producer], 0);
    bool can_watch = tensor->dtype != DTYPE_F32 &&
                     net->layers[tensor->producer].type != LAYER_DATA &&
                     pipeline_traces_cheaply(instance->pipeline, tensor->producer);
    return can_watch ? tensor->producer : -1;
}

static bool read_and_place(struct instance *instance, struct scheduler *scheduler,
                           const struct limits *limits, struct error *err)
{
    struct pool *pool = &instance->pool;
    const char *names[NET_MAX_LAYERS] = {0};
    struct net *net = instance->net = net_read(pool, instance->content.files, err);
    if (!net || !check_work(instance, limits, err) || !meta_check(&instance->meta, net, err) ||
        !name_parts(instance, names, err))
        return false;
    net_derive_qs(net);
    if (!list_outputs(instance, err))
        return false;

    struct place_target target = *scheduler_target(scheduler);
    target.range = instance->content.range == CONTENT_FRAME ? RANGE_FRAME : RANGE_STORED;
    struct place_options options = {&target, .names = names};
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
        .range = instance->content.range == CONTENT_STORED ? RANGE_STORED : RANGE_FRAME,
        .range_history = instance->content.range == CONTENT_HISTORY,
        .memory_limit = memory - (size_t)held,
    };
    instance->pipeline = pipeline_create(scheduler, &spec, err);
    *out_of_room = !instance->pipeline && err->code == ERR_TOO_LARGE;
    if (instance->pipeline)
        instance->logit_layer = find_logit_layer(instance);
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
