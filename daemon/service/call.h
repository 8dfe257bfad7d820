/*
 * One call of a method, whichever transport brought it. A method takes a C struct and gives one.
 *
 * The transport embeds a zeroed call in a struct of its own, and runs call_init and call_authorise.
 * It fills the arguments, with call_read_arguments or by hand, and runs call_start; or call_finish
 * if any of that failed. `done` comes exactly once, perhaps before either returns. The transport
 * then encodes `error` or `result`, and runs call_release.
 */
#pragma once

#include "daemon/codec/encoder.h"
#include "daemon/codec/fields.h"
#include "daemon/service/charge.h"
#include "proto/message.h"

struct call {
    struct service *service;
    struct peer *peer;
    void (*done)(struct call *call);
    uint64_t arrived_ns;
    struct list_node node;

    /* The transport may hand these over, to be freed with the call. */
    void *request; /* from malloc: the bytes that the arguments point into */
    struct document document;
    struct charge charge;

    /* For the method. */
    const struct method *method; /* NULL if the call was refused before one was found */
    void *arguments;             /* the method's struct */
    enum role role;
    bool cancelled;
    struct pool pool;
    void (*cancel)(struct call *call);  /* may be NULL; makes call_finish come soon */
    void (*cleanup)(struct call *call); /* may be NULL; drops the references that `result` holds */

    /* From the method. */
    struct error error; /* ERR_NONE if it succeeded */
    enum error_reason reason;
    void *result; /* the method's struct, which any one thread may read until the release */
    uint64_t result_bytes; /* of tensors and masks in it, for budgeting their copies */
    int descriptor;        /* if above 0, it goes to the client with the answer */
};

struct method {
    const char *name;
    enum role role;
    const struct field *fields; /* of its arguments; may be NULL */
    size_t arguments_size, result_size;
    /* Fills `result` and runs call_finish, now or later. It must not block. */
    void (*start)(struct call *call);
    /* Writes the result's fields into the open map, on any thread. May be NULL. */
    void (*encode)(const void *result, struct encoder *out);
};

void call_init(struct call *call, struct peer *peer, void (*done)(struct call *call));

/* Finds the method, and checks the token and the role. It may be repeated. */
bool call_authorise(struct call *call, struct bytes method, struct bytes token);

/* The method's arguments, zeroed at first. NULL without memory. Any thread may call these two. */
void *call_arguments(struct call *call);
bool call_read_arguments(struct call *call, struct wire_value map);

void call_start(struct call *call);

/* Ends it with `result`, or with `error` if not `ok`. The call may be gone when this returns. */
void call_finish(struct call *call, bool ok);

/* Writes the result of a call that succeeded, as a map. */
void call_encode(const struct call *call, struct encoder *out);

/* Frees the request and the result early, once the answer borrows nothing from them. */
void call_clear(struct call *call);
void call_release(struct call *call);

/* Cancels the calls of a peer that left, or with NULL of every peer. `done` comes later. */
void calls_cancel(struct service *service, const struct peer *peer);

/* For a method: fails with ERR_UNAUTHORIZED unless the caller has the role that `what` needs. */
bool call_require(struct call *call, enum role role, const char *what);

#define CALL_NEW(call, type, count) POOL_NEW(&(call)->pool, type, count, &(call)->error)
