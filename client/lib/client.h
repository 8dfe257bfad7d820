/* The handle behind the public API, and making one call. */
#pragma once

#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"
#include "client/lib/transport/health.h"

struct tidld {
    struct pool pool;
    struct tidld_options options; /* with its own copy of the token */
    struct session_limits timeout;
    struct session session; /* to all servers */
    struct health health;
    uint32_t last_id;

    /*
     * The client's clock follows the real one but skips long gaps, when the caller was busy or
     * stopped. Answers are not read then, so the time must not count against a daemon.
     */
    uint64_t now, real_ns;

    struct shared_blocks shared;
    struct buffer spare; /* see payload_make */
    struct pending_frame *oldest, *newest;
    size_t results_due;
    int poller, timer; /* tidld_descriptor's epoll and timerfd, or -1 */

    tidld_observer *observer;
    void *observer_context;
    unsigned rollout_count;
    struct model_check *model_checks;     /* see servers.h */
    struct rollback_note *rollback_notes; /* see switch.c */
};

/* Opens a request's arguments, for the caller to write. */
void client_begin(struct tidld *client, struct client_call *call, const char *method);

/* The same for another form of a call that is begun. */
void client_begin_request(const struct tidld *client, uint32_t id, const char *method,
                          struct writer *request);

/* Closes the arguments and starts the call. On failure the call is cleared. */
bool client_start(struct tidld *client, struct client_call *call, struct error *err);

/* Does all that can be done without waiting. */
void client_work(struct tidld *client);

/* As tidld_wait, for any call that was started. With a NULL call it is never true. */
bool client_wait(struct tidld *client, const struct client_call *call, int descriptor,
                 int timeout_ms);

/* Starts a call, waits for it, clears it, and returns its result. Any one server answers. */
void *client_ask(struct tidld *client, struct client_call *call, const struct record *record,
                 struct tidld_error *error);

/* Decodes `map`, a part of a done call's reply, or reports the call's failure if it has none. */
void *client_result(const struct client_call *call, const msgpack_object *map,
                    const struct record *record, struct tidld_error *error);

/* Has tidld_descriptor become readable when there is next work to do, or at once. */
void client_arm_descriptor(struct tidld *client, bool at_once);

/* Copies a caller's struct from any release into ours. `given` may be NULL. */
bool client_adopt(void *own, size_t own_size, const void *given, size_t size, struct error *err);

/* Frees what tidld_open made, once no frame is in flight. */
void client_free(struct tidld *client);

/* A client of one of the servers, not for frames. With one server it is `client` itself. */
struct tidld *client_open_board(struct tidld *client, int server,
                                const struct tidld_options *options, struct tidld_error *error);
void client_close_board(const struct tidld *client, struct tidld *board);
