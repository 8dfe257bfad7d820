#include "client/compare/trace.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "client/compare/trace_folder.h"
#include "engine/run/runner.h"

bool trace_run(struct pool *pool, const struct net *net, const struct meta *meta,
               enum range_mode range, const uint8_t *frame, struct trace *trace, struct error *err)
{
    struct runner *runner =
        runner_create(pool, net, (struct runner_options){range, .keep_all = true}, err);
    *trace = (struct trace){POOL_NEW(pool, struct traced, net->tensor_count, err), 0, net};
    if (!runner || !trace->items)
        return false;
    runner_run(runner, frame);
    for (int i = 0; i < net->layer_count; i++) {
        for (int o = 0; o < net->layers[i].output_count; o++) {
            int t = net->layers[i].outputs[o];
            const struct meta_tensor *described = meta_tensor(meta, net, t);
            struct traced *traced = &trace->items[trace->count++];
            *traced = (struct traced){
                net->tensors[t], runner->run.tensors[t].data, .name = meta_layer_name(meta, i),
                .type = layer_type_name(net->layers[i].type),
                .described = described ? *described : (struct meta_tensor){0}};
            traced->tensor.q = runner->run.tensors[t].q;
        }
    }
    return true;
}

bool trace_run_layer(struct pool *pool, const struct net *net, enum range_mode range,
                     struct run *run, struct traced *output, struct error *err)
{
    const struct layer *layer = &net->layers[output->tensor.producer];
    const struct tensor_slot *wanted = NULL;
    for (int o = 0; o < layer->output_count; o++) {
        struct tensor_slot *slot = &run->tensors[layer->outputs[o]];
        slot->data = pool_alloc(pool, tensor_bytes(layer_output(net, layer, o)), 1, err);
        if (!slot->data)
            return false;
        wanted = layer_output(net, layer, o)->id == output->tensor.id ? slot : wanted;
    }
    struct layer_set only = {0};
    layer_set_add(&only, output->tensor.producer);
    const struct plan *plan =
        plan_create(pool, net, (struct plan_options){&only, range, isa_best()}, err);
    run->arena = plan ? pool_alloc(pool, plan_arena_bytes(plan) + ARENA_ALIGNMENT, 1, err) : NULL;
    if (!run->arena || !wanted)
        return false;
    plan_run(plan, run);
    output->data = wanted->data;
    output->tensor.q = wanted->q;
    return true;
}

struct traced *trace_find(const struct trace *trace, int32_t id)
{
    for (int i = 0; i < trace->count; i++)
        if (trace->items[i].tensor.id == id)
            return &trace->items[i];
    return NULL;
}

void traced_set_type(struct traced *traced, enum dtype dtype)
{
    if (!traced->untyped)
        return;
    if (dtype == DTYPE_S8 && traced->plus_128)
        for (size_t i = 0; i < shape_count(traced->tensor.shape); i++)
            traced->data[i] ^= 0x80;
    traced->tensor.dtype = dtype;
    traced->untyped = false;
}

static double of_channel(const struct traced *traced, const float *list, size_t i, double absent)
{
    return list ? list[i / (shape_count(traced->tensor.shape) / traced->described.channels)]
                : absent;
}

double traced_to_source(const struct traced *traced, size_t i, double steps)
{
    double gain = of_channel(traced, traced->described.gains, i, 1);
    double offset = of_channel(traced, traced->described.offsets, i, 0);
    return gain != 0 ? (steps * traced_step(traced) - offset) / gain : 0;
}

double traced_from_source(const struct traced *traced, size_t i, double value)
{
    return (value * of_channel(traced, traced->described.gains, i, 1) +
            of_channel(traced, traced->described.offsets, i, 0)) /
           traced_step(traced);
}

/* Reads "trace_dump_7_56x56" and returns the extension after it, or NULL for another name. */
static const char *parse_dump_name(const char *name, struct tensor *tensor)
{
    static const char prefix[] = "trace_dump", before[] = "__x";
    int32_t *fields[] = {&tensor->id, &tensor->shape.w, &tensor->shape.h};
    if (strncasecmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    char *at = (char *)name + strlen(prefix);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        long value = *at == before[i] ? strtol(at + 1, &at, 10) : -1;
        if (value < (i > 0) || value >= INT32_MAX)
            return NULL;
        *fields[i] = (int32_t)value;
    }
    return strcasecmp(at, ".bin") == 0 || strcasecmp(at, ".y") == 0 ? at : NULL;
}

static bool read_info(struct pool *pool, const char *path, struct traced *traced, struct error *err)
{
    if (!file_exists(path))
        return true;
    const char *text = text_read_file(pool, path, err);
    const char *q = text ? strcasestr(text, "dataQ:") : NULL;
    long value = q ? strtol(q + strlen("dataQ:"), NULL, 10) : 0;
    traced->tensor.q = (int32_t)CLAMP(value, 0, NET_MAX_Q);
    return text != NULL;
}

/* Our own dumps have a .npy beside them, whose header gives the type. */
static void read_npy_type(const char *path, struct traced *traced)
{
    uint8_t room[TRACE_NPY_HEADER];
    struct bytes header = file_read_start(path, room, sizeof room);
    for (enum dtype dtype = DTYPE_U8; header.size && dtype <= DTYPE_F32; dtype++)
        if (memmem(header.data, header.size, trace_npy_type(dtype), strlen(trace_npy_type(dtype))))
            traced_set_type(traced, dtype);
}

static bool read_dump(struct pool *pool, const char *path, const char *extension,
                      struct traced *traced, struct error *err)
{
    int stem = (int)(extension - path);
    const char *info = pool_printf(pool, err, "%.*s.info", stem, path);
    const char *npy = pool_printf(pool, err, "%.*s.npy", stem, path);
    struct bytes content;
    traced->untyped = true;
    traced->plus_128 = strcasecmp(extension, ".y") == 0;
    if (!info || !npy || !file_read(pool, path, &content, err) ||
        !read_info(pool, info, traced, err))
        return false;
    if (!traced->plus_128)
        read_npy_type(npy, traced);
    struct tensor *tensor = &traced->tensor;
    uint64_t plane = (uint64_t)tensor->shape.w * (uint64_t)tensor->shape.h *
                     (tensor->dtype == DTYPE_F32 ? sizeof(float) : 1);
    if (!content.size || content.size % plane || content.size > INT32_MAX)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s has %zu bytes, which are no whole planes of %dx%d; dump it again", path,
                    content.size, (int)tensor->shape.w, (int)tensor->shape.h);
    tensor->shape.c = (int32_t)(content.size / plane);
    traced->data = (uint8_t *)content.data;
    return true;
}

bool trace_read_folder(struct pool *pool, const char *folder, struct trace *trace,
                       struct error *err)
{
    struct file_list files;
    if (!file_list_folder(pool, folder, &files, err))
        return false;
    *trace = (struct trace){POOL_NEW(pool, struct traced, files.count, err)};
    if (!trace->items)
        return false;
    for (size_t i = 0; i < files.count; i++) {
        struct traced traced = {.tensor.producer = -1};
        const char *extension = parse_dump_name(file_name(files.paths[i]), &traced.tensor);
        const struct traced *twin = extension ? trace_find(trace, traced.tensor.id) : NULL;
        if (twin && (twin->tensor.shape.w != traced.tensor.shape.w ||
                     twin->tensor.shape.h != traced.tensor.shape.h))
            return fail(
                err, ERR_INVALID_ARGUMENT,
                "%s has two sizes of dump %d; keep each network's dumps in their own folder",
                folder, (int)traced.tensor.id);
        if (!extension || twin)
            continue;
        if (!read_dump(pool, files.paths[i], extension, &traced, err))
            return false;
        int at = trace->count++;
        for (; at > 0 && trace->items[at - 1].tensor.id > traced.tensor.id; at--)
            trace->items[at] = trace->items[at - 1];
        trace->items[at] = traced;
    }
    return trace->count || fail(err, ERR_NOT_FOUND,
                                "%s holds neither a net.bin nor dumps named like "
                                "trace_dump_1_224x224.bin or .y",
                                folder);
}

bool trace_describe(struct trace *dumps, const struct trace *known, struct error *err)
{
    int kept = 0;
    for (const struct traced *like = known->items; like < known->items + known->count; like++) {
        struct traced *found = trace_find(dumps, like->tensor.id);
        if (!found || found < dumps->items + kept)
            continue;
        struct traced dump = *found;
        if (tensor_bytes(&dump.tensor) != tensor_bytes(&like->tensor))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "dump %d is " SHAPE_FORMAT " where the model has " SHAPE_FORMAT
                        "; give the model that the dumps came from",
                        (int)dump.tensor.id, SHAPE_ARGS(dump.tensor.shape),
                        SHAPE_ARGS(like->tensor.shape));
        traced_set_type(&dump, like->tensor.dtype);
        *found = dumps->items[kept];
        struct traced *slot = &dumps->items[kept++];
        *slot = *like;
        slot->data = dump.data;
        slot->tensor.q = dump.tensor.q ? dump.tensor.q : like->tensor.q;
    }
    dumps->count = kept;
    return kept ||
           fail(err, ERR_INVALID_ARGUMENT, "no dump has the dataId of a layer of the model");
}
