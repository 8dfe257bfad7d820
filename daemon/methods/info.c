#include "daemon/methods/info.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/methods/methods.h"

static void start_ping(struct call *call)
{
    struct ping_result *result = call->result;
    for (const struct model *model = call->service->store->models; model; model = model->next)
        result->has_broken_model |= model->active && !model->active->instance;
    call_finish(call, true);
}

const struct method method_ping = {"ping", ROLE_NONE, .result_size = sizeof(struct ping_result),
                                   start_ping};

static void encode_backend(const struct service *service, struct encoder *out)
{
    struct backend *backend = service->options.backend;
    const struct backend_capabilities *can = &backend->capabilities;
    encode_text(out, "backend", backend->name);
    encode_text(out, "backend_note", backend->note[0] ? backend->note : NULL);
    encode_text(out, "isa", service->options.isa->name);
    encode_map(out, "capabilities");
    encode_bool(out, "simulated", can->simulated);
    encode_bool(out, "frame_range", can->frame_range);
    encode_bool(out, "layer_samples", can->layer_samples);
    encode_bool(out, "trace", can->trace);
    encode_bool(out, "independent_frames", can->independent_frames);
    encode_bool(out, "one_group_per_core", can->one_group_per_core);
    encode_end(out);

    if (!backend->ops->shared_memory) {
        encode_nil(out, "shared_memory");
        return;
    }
    struct shared_memory shared = backend->ops->shared_memory(backend);
    encode_map(out, "shared_memory");
    encode_int(out, "size", (int64_t)shared.size);
    encode_int(out, "used", (int64_t)shared.used);
    encode_end(out);
}

static void encode_cores(struct scheduler *scheduler, struct encoder *out)
{
    encode_array(out, "cores");
    for (int id = 0; id < scheduler_core_count(scheduler); id++) {
        struct core_report core = scheduler_core_report(scheduler, id);
        encode_map(out, NULL);
        encode_int(out, "id", id);
        encode_text(out, "kind", core_kind_name(core.kind));
        encode_text(out, "state", core_state_name(core.status.state));
        encode_int(out, "restarts", core.status.restarts);
        encode_int(out, "runs", (int64_t)core.runs);
        encode_int(out, "failures", (int64_t)core.failures);
        encode_real(out, "busy_us", us_of_ns(core.busy_ns));
        encode_int(out, "waiting", core.waiting);
        encode_end(out);
    }
    encode_end(out);

    int threads;
    struct core_report decoders = scheduler_decoder_report(scheduler, &threads);
    encode_map(out, "decoders");
    encode_int(out, "threads", threads);
    encode_int(out, "waiting", decoders.waiting);
    encode_int(out, "runs", (int64_t)decoders.runs);
    encode_real(out, "busy_us", us_of_ns(decoders.busy_ns));
    encode_end(out);
}

/* A limit's key is its option's name, as max_request_bytes for --max-request. */
static void encode_limits(const struct limits *limits, struct encoder *out)
{
    encode_map(out, "limits");
    for (const struct option_spec *option = limit_options; option->name; option++) {
        char key[64];
        snprintf(key, sizeof key, "%s%s", option->name,
                 option->type == OPTION_SIZE ? "_bytes" : "");
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        encode_int(out, key, limit_value(limits, option));
    }
    encode_int(out, "max_depth", SCAN_MAX_DEPTH);
    encode_end(out);
}

static void encode_usage(const struct info_result *result, struct encoder *out)
{
    const struct service *service = result->service;
    encode_real(out, "uptime_us", us_of_ns(clock_ns() - service->started_ns));
    encode_int(out, "connections", result->connections);
    encode_map(out, "memory");
    encode_int(out, "used_bytes", (int64_t)service->budget.used);
    encode_int_or_nil(out, "resident_bytes", (int64_t)result->resident_bytes);
    encode_end(out);

    if (!service->options.store_folder) {
        encode_nil(out, "store");
        return;
    }
    encode_map(out, "store");
    encode_int(out, "used_bytes", (int64_t)result->stored_bytes);
    encode_int(out, "damaged", service->store->disk.damaged);
    encode_end(out);
}

static void encode_info(const void *data, struct encoder *out)
{
    const struct info_result *result = data;
    const struct service *service = result->service;
    encode_text(out, "version", TIDLD_VERSION);
    encode_int(out, "protocol", PROTOCOL_VERSION);
    encode_text(out, "id", service->id);
    encode_backend(service, out);
    encode_cores(service->options.scheduler, out);
    encode_limits(service->limits, out);
    encode_usage(result, out);
    encode_text(out, "role", role_name(result->role));
}

struct info_result info_gather(const struct call *call)
{
    const struct service *service = call->service;
    struct info_result result = {service, call->role, service->peer_count,
                                 service->store->stored_bytes};
    if (uv_resident_set_memory(&result.resident_bytes) != 0)
        result.resident_bytes = 0;
    return result;
}

static void start_info(struct call *call)
{
    *(struct info_result *)call->result = info_gather(call);
    call_finish(call, true);
}

const struct method method_info = {"info", ROLE_INFER, .result_size = sizeof(struct info_result),
                                   start_info, encode_info};
