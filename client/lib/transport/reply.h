/* A decoded answer. The results that are made from it point into it, and each holds a reference. */
#pragma once

#include <stdatomic.h>

#include "client/lib/transport/req_socket.h"
#include "proto/message.h"

struct reply {
    struct req_message message;
    struct document document;
    const msgpack_object *result; /* a map */
    atomic_int references;
};

/* Why a call has no reply. */
struct failure {
    struct error error;
    bool from_daemon;
    enum error_reason reason;
};

/* Takes over the message. Returns NULL for an answer that is an error or makes no sense. */
struct reply *reply_read(struct req_message *message, struct failure *failure);

/* Reads an error that lies inside a result. */
void reply_read_failure(const msgpack_object *error, struct failure *failure);

/* Rewords a decoding error, since it is no fault of the caller's. */
void reply_blame(struct error *err);

/* Drops a reference. Takes NULL. */
void reply_release(struct reply *reply);
