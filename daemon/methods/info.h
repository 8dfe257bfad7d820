/* The results of ping and info. */
#pragma once

#include "daemon/service/call.h"

struct ping_result {
    bool has_broken_model; /* whose active version cannot run */
};

/* What only the loop may read. Any thread may read the rest from `service`. */
struct info_result {
    const struct service *service;
    enum role role;
    int connections;
    uint64_t stored_bytes;
    size_t resident_bytes; /* 0 if it cannot be read */
};

struct info_result info_gather(const struct call *call);
