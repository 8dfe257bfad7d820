#include "daemon/limits/limits.h"

#include <limits.h>
#include <sys/resource.h>
#include <uv.h>

#include "engine/image/picture.h"

#define KB ((size_t)1024)
#define MB (1024 * KB)
#define ANY_SIZE ((int64_t)(SIZE_MAX / 2))
#define COUNT(name, field, help, min, max)                                    \
    {                                                                         \
        name, OPTION_INT, offsetof(struct limits, field), "N", help, min, max \
    }
#define SIZE(name, field, help, min, max)                                         \
    {                                                                             \
        name, OPTION_SIZE, offsetof(struct limits, field), "SIZE", help, min, max \
    }

const struct option_spec limit_options[] = {
    SIZE("max-request", max_request, "bytes in one call", KB, 1024 * MB),
    COUNT("max-values", max_values, "msgpack values in one call", 64, 1 << 24),
    SIZE("max-anonymous", max_anonymous,
         "memory for all calls whose token is not known yet, and as much for such HTTP connections",
         0, ANY_SIZE),
    COUNT("max-pixels", max_pixels, "pixels in one picture", 1, INT_MAX),
    COUNT("max-scans", max_scans, "scans in a progressive JPEG", 1, 100000),
    COUNT("max-connections", max_connections, "open connections", 1, 1 << 20),
    COUNT("max-in-flight", max_in_flight, "unanswered calls at which a connection is not read", 1,
          1 << 16),
    COUNT("max-queue", max_queue, "frames that wait for one version", 1, 1 << 16),
    SIZE("max-unsent", max_unsent, "unsent bytes at which a connection is not read", 0, ANY_SIZE),
    COUNT("idle-seconds", idle_seconds, "close a connection unused for so long; 0 for never", 0,
          INT_MAX),
    COUNT("slow-seconds", slow_seconds, "close a connection that stalls in a message for so long",
          1, INT_MAX),
    COUNT("drain-seconds", drain_seconds, "time that waiting frames get after SIGTERM", 0, INT_MAX),
    COUNT("default-deadline-ms", default_deadline_ms, "deadline of a frame that names none", 1,
          INT_MAX),
    SIZE("max-model-memory", max_model_memory, "memory of one prepared version", KB, ANY_SIZE),
    COUNT("max-model-gmacs", max_model_gmacs, "billions of multiply-accumulates in one frame", 1,
          INT_MAX),
    COUNT("max-standby", max_standby,
          "inactive versions of each model that stay prepared while no frames come for them", 0,
          1024),
    SIZE("max-trace", max_trace, "bytes in one frame's trace", 0, 1024 * MB),
    SIZE("max-store", max_store, "bytes of all versions in the store", KB, ANY_SIZE),
    SIZE("max-memory", max_memory,
         "memory for models, calls and pictures together; by default half of what there is", MB,
         ANY_SIZE),
    {0},
};

/* The least of the machine's memory, the control group's and the process's own limits. */
static uint64_t memory_available(void)
{
    uint64_t bytes = MIN(uv_get_total_memory(), (uint64_t)ANY_SIZE);
    uint64_t group = uv_get_constrained_memory();
    if (group > 0)
        bytes = MIN(bytes, group);
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            bytes = MIN(bytes, (uint64_t)limit.rlim_cur);
    }
    return bytes;
}

struct limits limits_default(void)
{
    size_t half = (size_t)(memory_available() / 2 / MB) * MB;
    return (struct limits){
        .max_request = 256 * MB,
        .max_values = 500000,
        .max_anonymous = 16 * MB,
        .max_pixels = PICTURE_DEFAULT_MAX_PIXELS,
        .max_scans = PICTURE_DEFAULT_MAX_SCANS,
        .max_connections = 2048,
        .max_in_flight = 256,
        .max_queue = 128,
        .max_unsent = 64 * MB,
        .idle_seconds = 3600,
        .slow_seconds = 30,
        .drain_seconds = 30,
        .default_deadline_ms = 300000,
        .max_model_memory = 1024 * MB,
        .max_model_gmacs = 500,
        .max_standby = 2,
        .max_trace = 256 * MB,
        .max_store = 1024 * MB,
        .max_memory = half ? half : 128 * MB,
    };
}

struct scan_limits limits_for_scan(const struct limits *limits)
{
    return (struct scan_limits){limits->max_request, (uint32_t)limits->max_values, "--max-values"};
}

int64_t limit_value(const struct limits *limits, const struct option_spec *option)
{
    const void *field = (const char *)limits + option->offset;
    return option->type == OPTION_SIZE ? (int64_t)(*(const size_t *)field) : *(const int *)field;
}
