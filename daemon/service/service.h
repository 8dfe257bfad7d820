/*
 * What every transport serves: the methods, with their access rules and limits.
 *
 * A transport opens a `peer` for each connection, charges it for the bytes of each request as they
 * arrive, and makes a `call` (call.h) of each whole one. All of it happens on the loop's thread.
 */
#pragma once

#include "daemon/loop/list.h"
#include "daemon/service/token_reload.h"
#include "daemon/store/store.h"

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
    struct list_node evictable; /* peers, oldest first */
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

/* One connection. It must outlive its calls and charges. */
struct peer {
    struct service *service;
    uint64_t id;
    bool trusted;  /* the last token that it showed was good, or none is needed */
    bool surplus;  /* past --max-connections, and kept only to be told so */
    bool is_local; /* on ipc://, so it may use shared memory */
    size_t held;   /* the sum of its charges */
    int call_count, memory_count;

    void (*evict)(struct peer *peer, const char *why); /* may be NULL; runs peer_close */
    struct list_node link;
    uint64_t opened_ns;
};

enum {
    PEER_PROGRESS_BYTES = 16384, /* a request that brings less within --slow-seconds has stalled */
    PEER_LINGER_MS = 2000,       /* for a client to read its last answer */
};

/* Peers past --max-connections that may stay a moment, to be told why they are refused. */
enum { SURPLUS_CONNECTIONS = 32 };

/*
 * Call it before peer_open. At --max-connections it evicts the oldest peer of any transport that
 * has had time to show a token and has not, so that clients without a token cannot keep those with
 * tokens out.
 */
void service_make_room(struct service *service);

void peer_open(struct peer *peer, struct service *service);
void peer_allow_eviction(struct peer *peer, void (*evict)(struct peer *peer, const char *why));

/* The answer for a surplus peer. */
void service_refuse_connection(const struct service *service, struct error *err);
void peer_close(struct peer *peer);
/* The bytes that its calls and shared memory may hold between them. */
size_t peer_share(const struct peer *peer);

/* Memory that one request makes the daemon hold. A zeroed charge is none. */
struct charge {
    size_t bytes;
    size_t anonymous; /* the part that also counts against --max-anonymous */
};

/*
 * Asks for `bytes` more for `what`. One peer's requests may take a quarter of the budget, or one
 * request up to half, so that a client that floods or never reads cannot starve the others.
 */
bool charge_take(struct peer *peer, struct charge *charge, uint64_t bytes, const char *what,
                 struct error *err);

/* Counts memory that is held already. */
void charge_add(struct peer *peer, struct charge *charge, size_t bytes);

/* Ends the part against --max-anonymous, once the request's token has been looked at. */
void charge_identify(struct peer *peer, struct charge *charge);

void charge_clear(struct peer *peer, struct charge *charge);

/* Fails with ERR_TOO_LARGE past --max-request. */
bool service_check_request_size(const struct service *service, uint64_t bytes, struct error *err);
