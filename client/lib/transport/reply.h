/* A decoded answer, with the memory of everything that is made from it. */
#pragma once

#include "client/lib/transport/link.h"
#include "proto/message.h"

struct reply {
    struct link_message message;
    struct document document;
    const msgpack_object *result; /* a map */
    struct pool pool;
};

/*
 * Takes over the message. Returns NULL for an answer that is an error, and then sets `from_daemon`,
 * or for one that makes no sense.
 */
struct reply *reply_read(struct link_message *message, bool *from_daemon, struct error *err);

/* Rewords a decoding error, since it is no fault of the caller's. */
void reply_blame(struct error *err);

void reply_free(struct reply *reply);
