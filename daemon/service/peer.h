/* One connection of any transport, and the limit on how many there may be. */
#pragma once

#include "daemon/service/service.h"

/* It must outlive its calls and charges. */
struct peer {
    struct service *service;
    uint64_t id;
    bool trusted;           /* the last token that it showed was good, or none is needed */
    bool surplus;           /* past --max-connections, and kept only to be told so */
    bool is_local;          /* on ipc://, so it may use shared memory */
    size_t held;            /* the sum of its charges */
    size_t largest_request; /* so far, while it was trusted */
    int call_count, memory_count;
    void (*evict)(struct peer *peer, const char *why);
    struct list_node node;
    uint64_t opened_ns;
};

enum {
    PEER_PROGRESS_BYTES = 16384, /* a request that brings less within --slow-seconds has stalled */
    PEER_LINGER_MS = 2000,       /* for a client to read its last answer */
    PEER_MAX_SURPLUS = 32,       /* that may stay a moment, to be told why they are refused */
};

/*
 * `evict` closes the connection and runs peer_close. At --max-connections it is called for the
 * oldest peer that has had time to show a token and has not, so that clients without a token cannot
 * keep the others out. With too many surplus peers it is called at once, for this one.
 */
void peer_open(struct peer *peer, struct service *service,
               void (*evict)(struct peer *peer, const char *why));

/* Cancels its calls and closes its shared memory. `why` goes to the log. */
void peer_close(struct peer *peer, const char *why);

/* The answer for a surplus peer. Returns false. */
bool peer_fail_surplus(const struct peer *peer, struct error *err);
