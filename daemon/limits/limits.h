/* Everything that a client can make grow has a limit here. docs/operations.md explains each. */
#pragma once

#include "base/options.h"
#include "proto/scan.h"

struct limits {
    size_t max_request;
    int max_values;
    size_t max_anonymous;
    int max_pixels, max_scans;
    int max_connections, max_in_flight, max_queue;
    size_t max_unsent;
    int idle_seconds, slow_seconds, drain_seconds;
    int default_deadline_ms;
    size_t max_model_memory;
    int max_model_gmacs, max_standby;
    size_t max_trace, max_store, max_memory;
};

/* Drives the command line, the config file and `info`. Each is an OPTION_INT or an OPTION_SIZE. */
extern const struct option_spec limit_options[];

struct limits limits_default(void);

struct scan_limits limits_for_scan(const struct limits *limits);

int64_t limit_value(const struct limits *limits, const struct option_spec *option);
