/* The handle behind the public API, and making one call. */
#pragma once

#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"
#include "client/lib/transport/health.h"

struct tidld {
    struct pool pool;
    struct tidld_options options; /* with its own copy of the token */
    struct timeout timeout;
    struct channel channel; /* to all servers */
    struct health health;
    uint32_t last_id;

    /*
     * The client's clock follows the real one but skips long gaps, when the caller was busy or
     * stopped. Answers are not read then, so the time must not count against a daemon.
     */
    uint64_t now, real_ns;

    struct pending_request *oldest, *newest; /* frames in flight */
    size_t flight_count;
};

/* Opens a request's arguments, for the caller to write. */
void client_begin(struct tidld *client, struct call *call, const char *method);

/* Closes the arguments and starts the call. On failure the call is cleared. */
bool client_start(struct tidld *client, struct call *call, struct error *err);

/* As tidld_wait, for any call that was started. With a NULL call it is never true. */
bool client_wait(struct tidld *client, const struct call *call, int descriptor, int timeout_ms);

/* Waits for a started call, clears it, and returns its result decoded as `record`. */
void *client_finish(struct tidld *client, struct call *call, const struct record *record,
                    struct tidld_error *error);

/* client_start and client_finish: any one server answers. */
void *client_ask(struct tidld *client, struct call *call, const struct record *record,
                 struct tidld_error *error);

/* Makes a change on a client with one server, and returns its result. */
typedef void *change_function(struct tidld *client, const void *arguments,
                              struct tidld_error *error);

/* Makes it on each server in turn, stopping at the first failure. */
void *client_change(struct tidld *client, change_function *change, const void *arguments,
                    struct tidld_error *error);

/* Copies a caller's struct from any release into ours. `given` may be NULL. */
bool client_adopt(void *own, size_t own_size, const void *given, size_t size, struct error *err);

/* Frees the frames in flight. */
void flights_drop(struct tidld *client);
