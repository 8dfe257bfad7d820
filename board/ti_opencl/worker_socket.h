/*
 * What the daemon and a worker say to each other, over a socket that is the worker's standard
 * input. Both come from one build, so structs are sent as they lie in memory.
 */
#pragma once

#include "board/ti_opencl/ti_opencl.h"

enum ti_request_type {
    TI_QUERY, /* loads the runtime; always the first */
    TI_CLAIM, /* takes a core and allocates its heaps */
    TI_LOAD,  /* followed by net.bin in the new layout and by param.bin */
    TI_RUN,   /* followed by the ports, then the inputs' elements */
};

/* TI's quantHistoryParam1 and 2 and quantMargin, in percent. */
struct ti_history {
    int32_t early, late, margin;
};

#define TI_USUAL_HISTORY ((struct ti_history){20, 5, 0})

struct ti_claim {
    enum core_kind kind;
    int index; /* among the cores of that kind */
    uint32_t param_heap, network_heap;
};

struct ti_load {
    int32_t group_id;
    uint32_t layer_count, param_bytes;
    struct ti_history history;
    bool trace; /* gives every tensor memory of its own, so that all can be read afterwards */
};

struct ti_request {
    enum ti_request_type type;
    uint32_t timeout_s; /* after this the worker ends itself, in case the daemon is gone */
    union {
        struct ti_claim claim;
        struct ti_load load;
        uint32_t port_count;
    };
};

enum ti_port_role { TI_INPUT, TI_OUTPUT, TI_TRACED };

/* A tensor that goes to the core or comes from it. */
struct ti_port {
    enum ti_port_role role;
    int32_t id, file_layer; /* its dataId and its producer in the file that the core has */
    int32_t layer;          /* its producer in the user's network */
    uint32_t bytes;
    int32_t q; /* of an input */
};

/* A run's reply is followed by a Q and the elements of each port that is not an input. */
struct ti_reply {
    /* ERR_NONE on success. ERR_UNAVAILABLE calls for a new worker. */
    struct error error;
    union {
        struct ti_inventory inventory;
        uint64_t run_ns;
    };
};

struct worker_socket {
    int socket;
    uint64_t deadline_ns; /* UINT64_MAX for none */
};

/* Both fail with ERR_DEADLINE_EXCEEDED, or with ERR_UNAVAILABLE once the other side has gone. */
bool worker_socket_send(struct worker_socket connection, const void *data, size_t size,
                        struct error *err);
bool worker_socket_receive(struct worker_socket connection, void *data, size_t size,
                           struct error *err);
