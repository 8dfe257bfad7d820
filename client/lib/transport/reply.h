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

/* The answer to a frame for several models has a part for each. NULL past the last. */
const msgpack_object *reply_part(const struct reply *reply, size_t index);

/* False if the part is a result. */
bool reply_read_failure(const msgpack_object *part, struct failure *failure);

/* Rewords a decoding error, since it is no fault of the caller's. */
void reply_mark_malformed(struct error *err);

/* Drops a reference. Takes NULL. */
void reply_release(struct reply *reply);
