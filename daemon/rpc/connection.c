/*
 * Every event only records what happened and then calls connection_update, which alone decides
 * whether to take more messages, read, pause or close.
 */
#include "daemon/rpc/connection.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/heap.h"
#include "base/log.h"

static uint64_t now_ms(const struct connection *connection)
{
    return uv_now(connection->socket.handle.loop);
}

static size_t unsent_bytes(const struct connection *connection)
{
    return uv_stream_get_write_queue_size(&connection->socket.stream);
}

/* What the kernel has taken and the client has not. */
static size_t undelivered_bytes(const struct connection *connection)
{
    int fd, bytes;
    if (uv_fileno(&connection->socket.handle, &fd) != 0 || ioctl(fd, SIOCOUTQ, &bytes) != 0)
        return 0;
    return (size_t)bytes;
}

static void closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    connection->state = CONNECTION_CLOSED;
    connection_update(connection);
}

void connection_close(struct connection *connection, const char *why)
{
    if (connection->state >= CONNECTION_CLOSING)
        return;
    connection->state = CONNECTION_CLOSING;
    peer_close(&connection->peer, why);
    uv_close(&connection->socket.handle, closed);
}

static void lend_space(uv_handle_t *handle, size_t suggested, uv_buf_t *space)
{
    (void)suggested;
    struct connection *connection = handle->data;
    space->base = (char *)framer_space(&connection->framer, &space->len);
}

static void received(uv_stream_t *stream, ssize_t size, const uv_buf_t *space)
{
    (void)space;
    struct connection *connection = stream->data;
    if (size > 0) {
        if (!framer_is_midway(&connection->framer) ||
            (connection->bytes_since_progress += (size_t)size) >= PEER_PROGRESS_BYTES) {
            connection->bytes_since_progress = 0;
            connection->input_progress_ms = now_ms(connection);
        }
        framer_received(&connection->framer, (size_t)size);
    } else if (size == UV_EOF && connection->framer.wire == WIRE_BARE) {
        connection->input_ended = true; /* it may still be listening, as netcat does */
    } else if (size < 0) {
        connection_close(connection, size == UV_EOF ? "the client left" : uv_strerror((int)size));
    }
    connection_update(connection);
}

/* Back-pressure: a client that does not take its answers is not read either. */
static bool has_room(const struct connection *connection)
{
    const struct service *service = connection->peer.service;
    bool privileged = connection->peer.trusted && budget_left(&service->budget) > 0;
    return connection->peer.call_count < service->limits->max_in_flight &&
           unsent_bytes(connection) <= (privileged ? service->limits->max_unsent : 0);
}

/* Returns false once the framer needs more bytes. */
static bool take_message(struct connection *connection)
{
    struct message message;
    struct error err;
    enum framer_event event = framer_next(&connection->framer, &message, &err);
    if (event == FRAMER_MORE)
        return false;
    connection->input_progress_ms = connection->last_use_ms = now_ms(connection);
    if (event == FRAMER_GREETING) {
        /* Nothing has been written before, so the socket has room. */
        uv_buf_t greeting = {(char *)sp_reply_greeting, SP_GREETING_SIZE};
        if (uv_try_write(&connection->socket.stream, &greeting, 1) != SP_GREETING_SIZE)
            connection_close(connection, "cannot greet");
        return true;
    }
    if (event == FRAMER_BROKEN || connection->peer.surplus)
        connection->state = CONNECTION_ENDING;
    if (connection->peer.surplus)
        peer_fail_surplus(&connection->peer, &err);
    if (event == FRAMER_BROKEN)
        log_debug("connection %llu: %s", (unsigned long long)connection->peer.id, err.message);
    connection->handle_message(connection, &message,
                               event == FRAMER_MESSAGE && !connection->peer.surplus ? NULL : &err);
    return true;
}

static void set_reading(struct connection *connection, bool reading)
{
    if (reading == connection->reading)
        return;
    connection->reading = reading;
    connection->input_progress_ms = now_ms(connection);
    if (!reading)
        uv_read_stop(&connection->socket.stream);
    else if (uv_read_start(&connection->socket.stream, lend_space, received) != 0)
        connection_close(connection, "cannot read");
}

/* Closing a socket with unread input resets it, and the client would lose its last answers. */
static void end_output(struct connection *connection)
{
    connection->state = CONNECTION_LINGERING;
    connection->last_use_ms = now_ms(connection);
    bool may_be_lost = connection->bytes_written > 0 &&
                       (!connection->peer.service->draining || undelivered_bytes(connection) > 0);
    if (connection->input_ended || !may_be_lost ||
        uv_shutdown(&connection->shutdown, &connection->socket.stream, NULL) != 0)
        connection_close(connection, "it has ended");
}

void connection_update(struct connection *connection)
{
    if (connection->updating)
        return;
    connection->updating = true;
    bool wants_bytes = false;
    while (!wants_bytes && connection->state == CONNECTION_OPEN && has_room(connection))
        wants_bytes = !take_message(connection);
    connection->updating = false;

    bool answered = connection->peer.call_count == 0;
    if (connection->state == CONNECTION_OPEN && ((wants_bytes && connection->input_ended) ||
                                                 (answered && connection->peer.service->draining)))
        connection->state = CONNECTION_ENDING;
    if (connection->state != CONNECTION_OPEN)
        framer_clear(&connection->framer);
    if (connection->state == CONNECTION_ENDING && answered)
        end_output(connection);
    if (connection->state == CONNECTION_LINGERING && connection->input_ended)
        connection_close(connection, "it has ended");

    if (connection->state < CONNECTION_CLOSING) {
        set_reading(connection, !connection->input_ended &&
                                    (wants_bytes || connection->state != CONNECTION_OPEN));
    } else if (connection->state == CONNECTION_CLOSED && answered) {
        list_remove(&connection->node);
        free(connection);
    }
}

/* The name of the time limit that it has passed, or NULL. */
static const char *overdue(struct connection *connection)
{
    const struct limits *limits = connection->peer.service->limits;
    uint64_t now = now_ms(connection), slow_ms = (uint64_t)limits->slow_seconds * 1000;

    size_t unsent = unsent_bytes(connection);
    uint64_t delivered =
        unsent ? connection->bytes_written - unsent - undelivered_bytes(connection) : 0;
    if (unsent == 0 || delivered != connection->bytes_delivered)
        connection->output_progress_ms = now;
    connection->bytes_delivered = delivered;
    if (connection->peer.call_count > 0 || connection->peer.memory_count > 0)
        connection->last_use_ms = now;

    if (now - connection->output_progress_ms > slow_ms)
        return "it read no answer for --slow-seconds";
    if (connection->reading && now - connection->input_progress_ms > slow_ms &&
        (framer_is_midway(&connection->framer) || connection->framer.wire == WIRE_UNKNOWN))
        return "it stalled in a call, or before its first, for --slow-seconds";
    if (limits->idle_seconds &&
        now - connection->last_use_ms > (uint64_t)limits->idle_seconds * 1000)
        return "it was unused for --idle-seconds";
    return NULL;
}

void connection_tick(struct connection *connection)
{
    if (connection->state >= CONNECTION_CLOSING)
        return;
    uint64_t now = now_ms(connection);
    const char *limit = overdue(connection);
    if (limit) {
        connection_close(connection, limit);
    } else if (connection->peer.surplus && now - connection->opened_ms > PEER_LINGER_MS) {
        connection_close(connection, "it is past --max-connections");
    } else if (connection->state == CONNECTION_LINGERING &&
               (now - connection->last_use_ms > PEER_LINGER_MS ||
                (connection->peer.service->draining && undelivered_bytes(connection) == 0))) {
        connection_close(connection, "it has ended");
    } else if (connection->peer.service->draining || !connection->reading) {
        connection_update(connection);
    }
}

static void evict(struct peer *peer, const char *why)
{
    connection_close(CONTAINER_OF(peer, struct connection, peer), why);
}

void connection_accept(uv_stream_t *listener, struct service *service, connection_handler *handler,
                       struct list_node *connections)
{
    struct connection *connection = HEAP_NEW(struct connection);
    bool accepted = stream_accept(&connection->socket, listener);
    bool ipc = stream_is_ipc(&connection->socket);
    connection->socket.handle.data = connection;
    connection->handle_message = handler;
    connection->framer = (struct framer){&connection->peer, ipc};
    connection->opened_ms = connection->last_use_ms = connection->output_progress_ms =
        now_ms(connection);
    list_append(connections, &connection->node);
    peer_open(&connection->peer, service, evict);
    connection->peer.is_local = ipc;
    if (!accepted)
        connection_close(connection, "cannot accept");
    connection_update(connection);
}
