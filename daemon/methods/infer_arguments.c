#include "base/clock.h"
#include "base/rng.h"
#include "base/text.h"
#include "daemon/methods/inference.h"

enum { LONGEST_DEADLINE_MS = INT32_MAX };

static bool check_raw_size(const struct instance *instance, size_t size, struct error *err)
{
    const struct net *net = instance->net;
    if (size == net_frame_bytes(net))
        return true;
    return fail(err, ERR_INVALID_ARGUMENT,
                "the raw frame has %zu bytes, and \"%s\" takes %zu (" SHAPE_FORMAT
                "%s); send planar CHW bytes without padding, or a picture",
                size, instance->version->name, net_frame_bytes(net),
                SHAPE_ARGS(net->tensors[net->inputs[0]].shape),
                net->input_count > 1 ? " and further inputs" : "");
}

static bool read_input_fields(struct inference *inference, const msgpack_object *input,
                              struct error *err)
{
    struct picture *picture = &inference->picture;
    if (!map_check_keys(input, "format data width height", err))
        return false;
    const char *format = read_text(&inference->call->pool, input, "format", err);
    if (!format || !read_bytes(input, "data", &picture->data, err))
        return false;
    inference->is_picture = !value_is_text(map_find(input, "format"), "raw");
    if (!inference->is_picture)
        return true;
    if (!picture_format_named(format, &picture->format, err))
        return fail(err, ERR_INVALID_ARGUMENT, "%s, or raw", err->message);
    return !picture_format_is_frame(picture->format) ||
           (read_int(input, "width", 1, INT64_MAX, &picture->width, err) &&
            read_int(input, "height", 1, INT64_MAX, &picture->height, err));
}

static bool read_input(struct inference *inference, struct error *err)
{
    const msgpack_object *input = read_map(inference->call->arguments, "input", err);
    if (!input)
        return false;
    if (!read_input_fields(inference, input, err))
        return fail_within(err, "input");
    if (inference->is_picture)
        return true;
    inference->frame.input = inference->picture.data.data;
    return check_raw_size(inference->call->instance, inference->picture.data.size, err);
}

static bool read_deadline(struct inference *inference, struct error *err)
{
    const struct call *call = inference->call;
    double ms = call->service->limits->default_deadline_ms;
    if (map_find(call->arguments, "deadline_ms") &&
        !read_real(call->arguments, "deadline_ms", &ms, err))
        return false;
    if (ms < 0)
        return fail(err, ERR_INVALID_ARGUMENT, "\"deadline_ms\" must be 0 or more, not %g", ms);
    inference->frame.deadline_ns =
        call->arrived_ns + (uint64_t)(MIN(ms, LONGEST_DEADLINE_MS) * NS_PER_MS);
    return true;
}

static bool read_traced_layers(const msgpack_object *trace, const struct net *net,
                               struct layer_set *layers, struct error *err)
{
    if (trace->type == MSGPACK_OBJECT_BOOLEAN) {
        for (int i = 0; trace->via.boolean && i < net->layer_count; i++)
            layer_set_add(layers, i);
        return true;
    }
    if (trace->type != MSGPACK_OBJECT_ARRAY)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"trace\" must be true or a list of layer indexes, not %s",
                    value_type_name(trace));
    for (uint32_t i = 0; i < trace->via.array.size; i++) {
        int32_t layer;
        if (!read_int32(&trace->via.array.ptr[i], NULL, 0, net->layer_count - 1, &layer, err))
            return fail_within(err, "\"trace\" lists layers");
        layer_set_add(layers, layer);
    }
    return true;
}

static bool read_trace(struct inference *inference, uint64_t *bytes, struct error *err)
{
    const struct call *call = inference->call;
    const struct net *net = call->instance->net;
    const msgpack_object *trace = map_find(call->arguments, "trace");
    *bytes = 0;
    if (!trace)
        return true;
    if (!read_traced_layers(trace, net, &inference->trace, err))
        return false;
    FOR_EACH_LAYER (layer, &inference->trace)
        if (net->layers[layer].type != LAYER_DATA)
            layer_set_add(&inference->frame.trace, layer);
    *bytes = frame_trace_bytes(net, &inference->frame.trace);
    if (*bytes > call->service->limits->max_trace)
        return fail(err, ERR_TOO_LARGE,
                    "the trace would have %s, and the limit is %s; name fewer layers or raise "
                    "--max-trace",
                    text_of_size(*bytes).text, text_of_size(call->service->limits->max_trace).text);
    return true;
}

static uint64_t mix_in(uint64_t key, const char *text)
{
    do
        key = rng_next(&(struct rng){key ^ (uint8_t)*text});
    while (*text++);
    return key;
}

static bool read_latest(struct inference *inference, struct error *err)
{
    struct call *call = inference->call;
    const msgpack_object *latest = map_find(call->arguments, "latest");
    if (!latest || (latest->type == MSGPACK_OBJECT_BOOLEAN && !latest->via.boolean))
        return true;
    uint64_t camera = rng_next(&(struct rng){call->peer->id});
    if (latest->type != MSGPACK_OBJECT_BOOLEAN) {
        const char *name = read_text(&call->pool, call->arguments, "latest", err);
        if (!name)
            return false;
        camera = mix_in(0, name);
    }
    inference->frame.live_key = mix_in(camera, call->instance->version->name) | 1;
    return true;
}

static bool read_core(struct inference *inference, struct error *err)
{
    const struct call *call = inference->call;
    int last = scheduler_core_count(call->service->options.scheduler) - 1;
    inference->frame.pinned = map_find(call->arguments, "core");
    return !inference->frame.pinned ||
           read_int32(call->arguments, "core", 0, last, &inference->frame.core, err);
}

bool inference_read(struct inference *inference, struct error *err)
{
    struct call *call = inference->call;
    uint64_t bytes;
    if (!read_input(inference, err) || !read_deadline(inference, err) ||
        !read_latest(inference, err) || !read_core(inference, err) ||
        !read_trace(inference, &bytes, err))
        return false;
    bytes += call->instance->output_bytes;
    if (inference->is_picture)
        bytes += net_frame_bytes(call->instance->net);
    return charge_take(call->peer, &call->charge, bytes, "the frame with its results", err);
}
