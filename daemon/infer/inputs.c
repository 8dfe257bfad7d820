#include "daemon/infer/inputs.h"

#include <string.h>

static bool map_memory(struct service *service, struct frame_input *input, struct error *err)
{
    input->block = memory_block_find(service, input->memory.id);
    if (!input->block)
        return fail(
            err, ERR_NOT_FOUND,
            "the shared memory is not known, or its connection has closed; call memory.open again");
    struct bytes all = input->block->bytes;
    size_t offset = (size_t)input->memory.offset, size = (size_t)input->memory.size;
    if (offset > all.size || size > all.size - offset)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%zu bytes from offset %zu do not lie within the %zu of the shared memory",
                    size, offset, all.size);
    input->picture.data = (struct bytes){all.data + offset, size};
    return true;
}

bool input_set_open(struct input_set *set, struct error *err)
{
    pthread_mutex_init(&set->lock, NULL);
    for (int i = 0; i < set->count; i++)
        if (set->items[i].memory.id && !map_memory(set->service, &set->items[i], err))
            return false;
    return true;
}

void input_set_close(struct input_set *set)
{
    if (!set->service)
        return;
    for (int i = 0; i < set->count; i++)
        if (set->items[i].block)
            memory_block_release(set->items[i].block);
    pool_free(&set->pool);
    budget_give(&set->service->budget, set->reserved);
    pthread_mutex_destroy(&set->lock);
}

bool input_set_copy(struct pool *pool, const struct input_set *set, struct input_set *copy,
                    struct error *err)
{
    *copy = (struct input_set){set->service, POOL_NEW(pool, struct frame_input, set->count, err)};
    if (!input_set_open(copy, err) || !copy->items)
        return false;
    for (; copy->count < set->count; copy->count++) {
        const struct frame_input *from = &set->items[copy->count];
        struct frame_input *to = &copy->items[copy->count];
        *to = (struct frame_input){NULL, from->is_raw, from->may_be_raw, from->picture};
        if (!budget_take(&set->service->budget, from->picture.data.size, "a copy of the frame",
                         err))
            return false;
        copy->reserved += from->picture.data.size;
        to->picture.data.data =
            pool_copy(pool, from->picture.data.data, from->picture.data.size, err);
        if (!to->picture.data.data ||
            (from->name && !(to->name = pool_printf(pool, err, "%s", from->name))))
            return false;
    }
    return true;
}

static bool is_as_stated(const struct frame_input *input, const struct tensor *tensor)
{
    const int32_t *sides = input->shape.items;
    int rank = input->shape.count;
    if (input->dtype && strcmp(input->dtype, dtype_name(tensor->dtype)) != 0)
        return false;
    return !sides || ((rank == 3 || (rank == 4 && sides[0] == 1)) &&
                      shape_equal((struct shape){sides[rank - 3], sides[rank - 2], sides[rank - 1]},
                                  tensor->shape));
}

static bool check_raw(const struct frame_input *input, const struct instance *instance, int port,
                      bool is_whole, struct error *err)
{
    const struct net *net = instance->net;
    const struct tensor *tensor = &net->tensors[net->inputs[port]];
    if (!is_as_stated(input, tensor))
        return fail(
            err, ERR_INVALID_ARGUMENT,
            "input \"%s\" must be %s of shape [%d, %d, %d], channels first; or send a picture",
            instance->tensor_names[net->inputs[port]], dtype_name(tensor->dtype),
            SHAPE_ARGS(tensor->shape));
    size_t size = is_whole ? net_frame_bytes(net) : tensor_bytes(tensor);
    const char *foreign =
        input->picture.data.size == size ? NULL : picture_foreign_format(input->picture.data);
    if (foreign)
        return fail(err, ERR_INVALID_ARGUMENT, "this is %s; convert it to JPEG or PNG", foreign);
    return input->picture.data.size == size ||
           fail(err, ERR_INVALID_ARGUMENT,
                "the raw frame has %zu bytes, and \"%s\" takes %zu (" SHAPE_FORMAT
                "%s); send planar CHW bytes without padding, or a picture",
                input->picture.data.size, instance->version->name, size, SHAPE_ARGS(tensor->shape),
                size > tensor_bytes(tensor) ? " and further inputs" : "");
}

static bool fail_naming_inputs(const struct instance *instance, struct error *err)
{
    struct buffer known = {0};
    for (int i = 0; i < instance->net->input_count; i++)
        buffer_printf(&known, "%s\"%s\"", i ? ", " : "",
                      instance->tensor_names[instance->net->inputs[i]]);
    error_set(err, ERR_INVALID_ARGUMENT, "%s; it has %s", err->message, buffer_text(&known));
    buffer_free(&known);
    return false;
}

static int port_named(const struct instance *instance, const char *name)
{
    int port = instance->net->input_count - 1;
    while (port >= 0 && strcmp(instance->tensor_names[instance->net->inputs[port]], name) != 0)
        port--;
    return port;
}

static bool is_raw_for(const struct frame_input *input, size_t size)
{
    return input->is_raw || (input->may_be_raw && input->picture.data.size == size);
}

bool input_set_order(const struct input_set *set, const struct instance *instance,
                     struct input_order *order, struct error *err)
{
    const struct net *net = instance->net;
    struct frame_input *first = &set->items[0];
    *order = (struct input_order){0};
    if (!first->name && is_raw_for(first, net_frame_bytes(net))) {
        *order = (struct input_order){{first}, {true}, first->picture.data.data};
        return check_raw(first, instance, 0, true, err);
    }
    if (set->count != net->input_count) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "the request has %d inputs, and the model takes %d, each by its name", set->count,
                  net->input_count);
        return fail_naming_inputs(instance, err);
    }
    for (struct frame_input *input = first; input < first + set->count; input++) {
        int port = input->name ? port_named(instance, input->name) : 0;
        if (port < 0) {
            error_set(err, ERR_INVALID_ARGUMENT, "the model has no input \"%.100s\"", input->name);
            return fail_naming_inputs(instance, err);
        }
        if (order->items[port])
            return fail(err, ERR_INVALID_ARGUMENT, "input \"%s\" is given twice", input->name);
        order->is_raw[port] = is_raw_for(input, tensor_bytes(&net->tensors[net->inputs[port]]));
        if (order->is_raw[port] && !check_raw(input, instance, port, false, err))
            return false;
        order->items[port] = input;
    }
    if (set->count == 1 && order->is_raw[0])
        order->whole_frame = first->picture.data.data;
    return true;
}

static bool decode(const struct input_set *set, const struct picture *picture, struct pool *pool,
                   size_t *reserved, struct raster *raster, struct error *err)
{
    struct budget *budget = &set->service->budget;
    const struct limits *limits = set->service->limits;
    struct picture_limits allowed = {(uint64_t)limits->max_pixels, limits->max_scans,
                                     "--max-pixels", "--max-scans"};
    struct picture_size size;
    if (!picture_measure(picture, allowed, &size, err) ||
        !budget_fits_beside_models(budget, set->held_bytes + size.decode_bytes,
                                   "decoding the picture", err) ||
        !budget_take(budget, size.decode_bytes, "decoding the picture", err))
        return false;
    *reserved += (size_t)size.decode_bytes;
    return picture_raster(pool, picture, allowed, raster, err);
}

static bool decode_once(struct input_set *set, struct frame_input *input, struct raster *raster,
                        struct error *err)
{
    pthread_mutex_lock(&set->lock);
    bool ok = input->decoded ||
              decode(set, &input->picture, &set->pool, &set->reserved, &input->raster, err);
    input->decoded = ok;
    *raster = input->raster;
    pthread_mutex_unlock(&set->lock);
    return ok;
}

/*
 * A kept picture waits for the slowest model of its call, and many calls may wait. With half of the
 * frames' memory in use, a model that takes the whole picture decodes it for itself instead.
 */
static bool shares_decoding(const struct input_set *set, const struct frame_input *input,
                            const struct picture_rect *part)
{
    const struct budget *budget = &set->service->budget;
    size_t for_frames = budget->limit - MIN(budget->models, budget->limit);
    return set->keeps_decoded && (part || input->decoded || budget_left(budget) > for_frames / 2);
}

bool input_set_convert(struct input_set *set, const struct input_order *order,
                       const struct instance *instance, const struct picture_rect *part,
                       uint8_t *frame, struct picture_region *region, struct error *err)
{
    const struct net *net = instance->net;
    bool ok = true;
    for (int port = 0; ok && port < net->input_count;
         frame += tensor_bytes(&net->tensors[net->inputs[port++]])) {
        struct frame_input *input = order->items[port];
        if (order->is_raw[port]) {
            memcpy(frame, input->picture.data.data, input->picture.data.size);
            continue;
        }
        struct pool scratch = {0};
        size_t reserved = 0;
        struct raster raster;
        ok = (shares_decoding(set, input, part)
                  ? decode_once(set, input, &raster, err)
                  : decode(set, &input->picture, &scratch, &reserved, &raster, err)) &&
             meta_make_input(&scratch, &instance->meta, net, port, &raster, part, frame,
                             port ? NULL : region, err);
        pool_free(&scratch);
        budget_give(&set->service->budget, reserved);
    }
    return ok;
}
