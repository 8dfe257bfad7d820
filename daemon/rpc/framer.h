/*
 * Cuts a connection's bytes into messages, nanomsg's or bare msgpack's, without any input or
 * output of its own. A large message is read straight into the block that its call then owns. That
 * block grows with what has arrived, so a claimed length costs nothing.
 */
#pragma once

#include "daemon/service/charge.h"
#include "proto/message.h"
#include "proto/sp.h"

enum wire { WIRE_UNKNOWN, WIRE_BARE, WIRE_SP };

/* Starts zeroed but for `peer` and `ipc`. */
struct framer {
    struct peer *peer;
    bool ipc;
    enum wire wire;

    uint8_t *block; /* NULL between messages, so that an idle connection holds nothing */
    size_t capacity;
    size_t start, end; /* of the bytes not yet taken */
    struct charge charge;

    struct scan scan;  /* of a bare message */
    bool discarding;   /* the rest of a refused message */
    uint64_t position; /* in a bare one: the bytes discarded. In nanomsg's: those still to come */
};

enum framer_event {
    FRAMER_MORE,     /* needs more bytes */
    FRAMER_GREETING, /* a nanomsg client waits for ours */
    FRAMER_MESSAGE,
    FRAMER_REFUSED, /* a message that is being discarded, for the reason in the error */
    FRAMER_BROKEN,  /* the next message cannot be found, so the connection is of no more use */
};

/* Whom an answer goes to. */
struct reply_route {
    bool wanted; /* false for a notification, and where the sender cannot be told */
    uint32_t id;
    uint8_t backtrace[SP_BACKTRACE_MAX];
    size_t backtrace_size;
};

/* `block` and its charge pass to the caller, with FRAMER_MESSAGE only. */
struct message {
    struct reply_route route;
    uint8_t *block;
    struct bytes body;
    struct charge charge;
};

/* Where to read to, once framer_next has asked for more; NULL without memory. */
uint8_t *framer_space(struct framer *framer, size_t *size);
void framer_received(struct framer *framer, size_t size);

enum framer_event framer_next(struct framer *framer, struct message *message, struct error *err);

/* Whether part of a message has arrived. */
bool framer_is_midway(const struct framer *framer);

/* Drops what it holds. */
void framer_clear(struct framer *framer);
