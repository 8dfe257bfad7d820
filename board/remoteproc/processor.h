/*
 * One remote processor and the cores behind it: requests, replies and who may ask when.
 *
 * Three kinds of thread meet here. A caller takes a core's turn, sends a request and waits. The
 * receiver hands it the reply. The supervisor (supervisor.c) restarts whatever has failed.
 */
#pragma once

#include <pthread.h>

#include "board/remoteproc/allocator.h"
#include "board/remoteproc/endpoint.h"
#include "board/retry.h"

#define LONGEST_BACKOFF_NS (5 * NS_PER_S)

struct remote_core {
    struct processor *processor;
    uint32_t index; /* in the processor's HELLO */
    int id;         /* in the backend; -1 if it is not used */
    char name[80];

    /* Guarded by the processor's lock. */
    pthread_cond_t changed;
    uint32_t next_ticket, serving;
    struct core_status status;
    bool failed; /* and not yet restarted */
    struct error failure;
    int failures; /* in a row */
    uint64_t retry_at_ns, heard_at_ns;
    struct wire_header asked; /* its sequence is 0 when no reply is awaited */
    uint32_t abandoned;       /* a request whose reply may yet come */
    bool answered;
    struct wire_reply reply;

    /* These belong to whoever has the turn. */
    struct remote_group *pinned; /* a failed core may touch its memory until it is stopped */
    struct block trace_block;    /* a result that outgrew its group's room; pinned likewise */
    struct wire_slot slots[NET_MAX_TENSORS];
    uint8_t report[NET_MAX_LAYERS * sizeof(struct wire_sample) + NET_MAX_TENSORS * sizeof(int32_t)];
};

struct processor {
    struct rproc rproc;
    const char *firmware;
    const struct remoteproc_options *options;
    struct wire_hello hello; /* from its first boot, and fixed from then on */
    struct remote_core *cores[WIRE_MAX_CORES];
    uint32_t core_count; /* 1 until then */

    pthread_mutex_t lock;
    pthread_cond_t wake; /* wakes the supervisor */
    bool failed, closing;
    int failures; /* in a row */
    uint32_t sequence;

    pthread_mutex_t endpoint_lock;
    struct rpmsg_endpoint endpoint;
    pthread_t receiver;
    bool has_receiver;
    atomic_bool stop_receiving;
};

/* These two make and undo the locks. A processor starts with no cores. */
void processor_init(struct processor *processor);
void processor_destroy(struct processor *processor);

bool processor_add_core(struct processor *processor, struct pool *pool, struct error *err);

/* Opens the endpoint and starts its receiver, and the reverse. Only the supervisor calls these. */
bool processor_connect(struct processor *processor, struct error *err);
void processor_disconnect(struct processor *processor);

/* Ends every wait and has the supervisor restart the processor. */
void processor_fail(struct processor *processor, const struct error *why);

/* Fails the processor unless the kernel says that it runs. A crash does not end a read. */
void processor_check_state(struct processor *processor);

struct core_status remote_core_status(struct remote_core *core);

/* A core serves one caller at a time, in the order of their asking. */
void remote_core_take_turn(struct remote_core *core);
void remote_core_end_turn(struct remote_core *core);

/* Takes the turn only of a core that is ready. */
bool remote_core_take_ready_turn(struct remote_core *core, struct error *err);

/*
 * With the turn: sends a request, of whose header only the type need be set, and waits for
 * `work_ns` and the core timeout. If it returns false the core has failed. A reply may be a
 * refusal.
 */
bool remote_core_call(struct remote_core *core, struct wire_request *request, uint64_t work_ns,
                      struct wire_reply *reply, struct error *err);

/* It has done real work, so its next failure is the first in a row. */
void remote_core_note_success(struct remote_core *core);

/* With the turn: the core has failed as `err` says, which gains its name. Returns false. */
bool remote_core_fail(struct remote_core *core, struct error *err);

/* The same for a refusal that a working core would not give. */
bool remote_core_fail_by_refusal(struct remote_core *core, const struct wire_reply *reply,
                                 struct error *err);
