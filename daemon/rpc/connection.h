/* One client of the RPC socket. */
#pragma once

#include "daemon/rpc/framer.h"
#include "daemon/system/stream.h"

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_ENDING,    /* takes no more calls, and waits for those it has to be answered */
    CONNECTION_LINGERING, /* has written every answer, and lets the client read it before the socket
                             closes */
    CONNECTION_CLOSING,
    CONNECTION_CLOSED, /* and freed once its last call is done */
};

struct connection;

/* Takes the message over. With a `refusal`, that is the answer. */
typedef void connection_handler(struct connection *connection, struct message *message,
                                const struct error *refusal);

struct connection {
    union stream socket;
    struct list_node node;
    struct peer peer;
    struct framer framer;
    connection_handler *handle_message;
    enum connection_state state;
    bool reading, input_ended, updating;
    uv_shutdown_t shutdown;

    /* Of uv_now(). */
    uint64_t opened_ms, input_progress_ms, output_progress_ms, last_use_ms;
    size_t bytes_since_progress;
    uint64_t bytes_written, bytes_delivered;
};

/* Accepts a client. Its connection stays in the list until it frees itself. */
void connection_accept(uv_stream_t *listener, struct service *service, connection_handler *handler,
                       struct list_node *connections);

/* Applies the time limits. Call it a few times a second. */
void connection_tick(struct connection *connection);

/* Drops its unsent answers, and the frames that still wait. It may be called again. */
void connection_close(struct connection *connection, const char *why);

/* Acts on whatever has changed. The connection may be gone afterwards. */
void connection_update(struct connection *connection);
