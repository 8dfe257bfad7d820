/* ping and info. */
#include <string.h>

#include "base/clock.h"
#include "daemon/methods/methods.h"
#include "proto/message.h"

void method_ping(struct call *call)
{
    call_finish(call, true);
}

static void write_backend(const struct service *service, struct writer *out)
{
    struct backend *backend = service->options.backend;
    const struct backend_capabilities *can = &backend->capabilities;
    write_text(out, "backend", backend->name);
    write_text(out, "backend_note", backend->note[0] ? backend->note : NULL);
    write_text(out, "isa", service->options.isa->name);
    write_map(out, "capabilities");
    write_bool(out, "simulated", can->simulated);
    write_bool(out, "frame_range", can->frame_range);
    write_bool(out, "layer_samples", can->layer_samples);
    write_bool(out, "trace", can->trace);
    write_bool(out, "independent_frames", can->independent_frames);
    write_bool(out, "one_group_per_core", can->one_group_per_core);
    write_end(out);

    if (!backend->ops->shared_memory) {
        write_nil(out, "shared_memory");
        return;
    }
    struct shared_memory shared = backend->ops->shared_memory(backend);
    write_map(out, "shared_memory");
    write_int(out, "size", (int64_t)shared.size);
    write_int(out, "used", (int64_t)shared.used);
    write_end(out);
}

static void write_cores(struct scheduler *scheduler, struct writer *out)
{
    write_array(out, "cores");
    for (int id = 0; id < scheduler_core_count(scheduler); id++) {
        struct core_report core = scheduler_core_report(scheduler, id);
        write_map(out, NULL);
        write_int(out, "id", id);
        write_text(out, "kind", core_kind_name(core.kind));
        write_text(out, "state", core_state_name(core.status.state));
        write_int(out, "restarts", core.status.restarts);
        write_int(out, "runs", (int64_t)core.runs);
        write_int(out, "failures", (int64_t)core.failures);
        write_real(out, "busy_us", us_of_ns(core.busy_ns));
        write_int(out, "waiting", core.waiting);
        write_end(out);
    }
    write_end(out);
}

/* A limit's key is its option's name, as max_request_bytes for --max-request. */
static void write_limits(const struct limits *limits, struct writer *out)
{
    write_map(out, "limits");
    for (const struct option_spec *option = limit_options; option->name; option++) {
        char key[64];
        snprintf(key, sizeof key, "%s%s", option->name,
                 option->type == OPTION_SIZE ? "_bytes" : "");
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        write_int(out, key, limit_value(limits, option));
    }
    write_int(out, "max_depth", SCAN_MAX_DEPTH);
    write_end(out);
}

static void write_usage(const struct service *service, struct writer *out)
{
    size_t resident;
    if (uv_resident_set_memory(&resident) != 0)
        resident = 0;
    write_real(out, "uptime_us", us_of_ns(clock_ns() - service->started_ns));
    write_int(out, "connections", service->peer_count);
    write_map(out, "memory");
    write_int(out, "used_bytes", (int64_t)service->budget.used);
    write_int_or_nil(out, "resident_bytes", (int64_t)resident);
    write_end(out);

    if (!service->options.store_folder) {
        write_nil(out, "store");
        return;
    }
    write_map(out, "store");
    write_int(out, "used_bytes", (int64_t)service->store->stored_bytes);
    write_int(out, "damaged", service->store->disk.damaged);
    write_end(out);
}

void method_info(struct call *call)
{
    const struct service *service = call->service;
    struct writer *out = &call->result;
    write_text(out, "version", TIDLD_VERSION);
    write_int(out, "protocol", PROTOCOL_VERSION);
    write_backend(service, out);
    write_cores(service->options.scheduler, out);
    write_limits(service->limits, out);
    write_usage(service, out);
    write_text(out, "role", role_name(call->role));
    call_finish(call, true);
}
