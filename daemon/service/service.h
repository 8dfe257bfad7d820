/*
 * What every transport serves: the methods, with their access rules and limits.
 *
 * A transport opens a peer (peer.h) for each connection, charges it for the bytes of each request
 * as they arrive (charge.h), and makes a call (call.h) of each whole one, all on the loop's thread.
 */
#pragma once

#include "daemon/loop/list.h"
#include "daemon/service/token_reload.h"
#include "daemon/store/store.h"
#include "proto/message.h"

/* Everything here outlives the service. */
struct service_options {
    struct limits limits;
    const char *store_folder; /* may be NULL */
    const char *tokens_path;  /* NULL makes everyone an admin */
    struct backend *backend;
    const struct isa *isa;
    struct scheduler *scheduler;
    struct mailbox *mailbox;
    const struct method *const *methods; /* ends in NULL */
};

enum { SERVICE_MAX_METHODS = 20, SERVICE_ID_BYTES = 16 };

/* By a method's row and the error code. The row after the last method's is for calls that named no
 * known method. */
struct call_counts {
    uint64_t counts[SERVICE_MAX_METHODS + 1][ERROR_CODE_COUNT];
};

struct service {
    struct service_options options;
    const struct limits *limits;
    struct budget budget;
    struct tokens tokens;
    struct token_reload reload;
    char id[2 * SERVICE_ID_BYTES + 1];
    struct store *store;
    uint64_t started_ns;
    bool draining; /* new calls are refused */

    struct list_node calls;      /* from call_init to call_release */
    struct list_node watchers;   /* calls of camera.watch that wait */
    struct list_node memories;   /* blocks shared with clients */
    struct publisher *publisher; /* NULL without --publish */
    struct {
        uint64_t submitted;
        int unfinished;
    } live_frames;
    struct {
        bool running;
        uint64_t rest_until_ns;
    } shadow;
    int preparing_count; /* calls that wait for a version to be prepared */
    int peer_count, surplus_count;
    struct list_node peers; /* oldest first */
    uint64_t peers_opened, calls_started;
    struct call_counts calls_ended;
    size_t anonymous_bytes;
};

/* Blocks while the stored models are prepared. Call service_close even after a failure. */
bool service_open(struct service *service, const struct service_options *options,
                  struct error *err);

/* Blocks. Every call must have been released. */
void service_close(struct service *service);

enum role service_role(const struct service *service, struct bytes token);

/* Fails with ERR_TOO_LARGE past --max-request. */
bool service_check_request_size(const struct service *service, uint64_t bytes, struct error *err);

/* REASON_STOPPING if a stop is the cause of the error, and else REASON_NONE. */
static inline enum error_reason service_reason(const struct service *service,
                                               const struct error *error)
{
    return error->code == ERR_UNAVAILABLE && service->draining ? REASON_STOPPING : REASON_NONE;
}
