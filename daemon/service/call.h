/*
 * One call of a method, whichever transport brought it.
 *
 * The transport embeds a zeroed call in a struct of its own and runs call_init, then call_start or
 * call_finish. `done` comes exactly once, perhaps before either returns. The transport sends
 * `error` or `result`, and runs call_release when those bytes are out.
 */
#pragma once

#include "daemon/service/service.h"
#include "proto/reader.h"

struct call {
    struct service *service;
    struct peer *peer;
    void (*done)(struct call *call);
    uint64_t arrived_ns;
    struct list_node link;

    /* The transport may hand these over before call_start, to be freed with the call. */
    void *request; /* from malloc: the bytes that the arguments point into */
    struct document document;
    struct charge charge;

    /* For a transport that translates. */
    void (*start_instead)(struct call *call); /* runs under the method's name and role */
    bool keeps_inputs; /* `pool`, `state` and `instance` last until call_release */

    /* For the method. */
    const struct method *method; /* NULL if the call was refused before one was found */
    const msgpack_object *arguments;
    enum role role;
    bool cancelled;
    struct pool pool;
    struct instance *instance; /* a reference, released with the call */
    void *state;
    void (*cancel)(struct call *call); /* may be NULL; hurries call_finish along */
    void (*cleanup)(
        struct call *call); /* may be NULL; runs once the result needs `state` no more */

    /* The outcome. The result is a map, which may lend tensors: see writer_piece. */
    struct error error; /* ERR_NONE if it succeeded */
    struct writer result;
};

struct method {
    const char *name;
    enum role role;
    const char *arguments; /* their names, for map_check_keys */
    /* Writes fields into `result` and runs call_finish, now or later. It must not block. */
    void (*start)(struct call *call);
};

void call_init(struct call *call, struct peer *peer, void (*done)(struct call *call));

/* Checks the token and the role, so that a transport can refuse a call before its body comes. */
bool call_authorise(struct call *call, struct bytes method, struct bytes token);

/* Checks the token, the role and the arguments' names, and starts the method. */
void call_start(struct call *call, struct bytes method, const msgpack_object *arguments,
                struct bytes token);

/* Ends it with `result`, or with `error` if not `ok`. The call may be gone when this returns. */
void call_finish(struct call *call, bool ok);

void call_release(struct call *call);

/* Hurries along the calls of a peer that left, or with NULL of every peer. `done` comes later. */
void calls_cancel(struct service *service, const struct peer *peer);

/* For a method: fails with ERR_UNAUTHORIZED unless the caller has the role that `what` needs. */
bool call_require(struct call *call, enum role role, const char *what);

/* For a method: zeroed memory as `state`. */
#define CALL_STATE(call, type) \
    ((type *)((call)->state = POOL_NEW(&(call)->pool, type, 1, &(call)->error)))
