/* What the loop knows of the daemon at one moment, for a reply that another thread writes. */
#pragma once

#include "daemon/http/request.h"

struct surveyed_version {
    char name[MODEL_NAME_MAX + 1];
    int number;
    bool active;
    struct instance *instance;          /* a reference; NULL unless it is prepared */
    const struct stats_snapshot *stats; /* if it is prepared, after survey_read_stats */
};

/* The call's `state` after survey_start. With a model in the path it has that version alone. */
struct survey {
    struct surveyed_version *versions;
    int version_count;
    int connections, damaged;
    uint64_t stored_bytes;
    size_t resident_bytes; /* 0 if it cannot be read */
    struct call_counts calls;
};

/* On any thread. */
bool survey_read_stats(struct http_request *request, struct error *err);
