/* One HTTP client as a peer of the service, and its time limits. */
#include "daemon/http/connection.h"

#include <limits.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/heap.h"
#include "daemon/http/refusal.h"
#include "daemon/stopping.h"

enum {
    HANGUPS_AT_ONCE = 64,
    ANONYMOUS_BYTES = 20 * 1024, /* the library's block, its record and ours, and an exchange */
    FEWEST_ANONYMOUS = 128,      /* so that clients who come together can all show their tokens */
};

/* SIOCINQ for input that the library has not read, SIOCOUTQ for output that has not arrived. */
static bool is_queued(const struct http_connection *connection, unsigned long queue)
{
    int bytes;
    return ioctl(connection->fd, queue, &bytes) == 0 && bytes > 0;
}

static void end_peer(struct http_connection *connection, const char *why)
{
    if (connection->closing)
        return;
    connection->closing = true;
    peer_close(&connection->peer, why);
}

/* The library has no call for this, but sees the socket end and tidies up. */
void http_connection_close(struct http_connection *connection, const char *why)
{
    end_peer(connection, why);
    shutdown(connection->fd, SHUT_RDWR);
}

static void evict(struct peer *peer, const char *why)
{
    http_connection_close(CONTAINER_OF(peer, struct http_connection, peer), why);
}

/*
 * The library gives each connection its block at once, so those without a token are held to as many
 * as fit in --max-anonymous. The oldest goes, or they could keep clients with tokens out.
 */
static void limit_anonymous(struct http_server *server)
{
    const struct service *service = server->service;
    size_t most = MAX(service->limits->max_anonymous / ANONYMOUS_BYTES, FEWEST_ANONYMOUS);
    if (!service->options.tokens_path ||
        (size_t)service->peer_count + (size_t)service->surplus_count < most)
        return;
    size_t count = 0;
    for (struct list_node *at = server->connections.previous; at != &server->connections;
         at = at->previous) {
        struct http_connection *connection = CONTAINER_OF(at, struct http_connection, node);
        if (!connection->closing && !connection->peer.trusted && ++count >= most)
            http_connection_close(connection, "it showed no token, and --max-anonymous is used up");
    }
}

static struct http_connection *open_connection(struct http_server *server,
                                               struct MHD_Connection *library)
{
    int fd = MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    limit_anonymous(server);

    struct http_connection *connection = HEAP_NEW(struct http_connection);
    *connection = (struct http_connection){server, library, fd};
    list_append(&server->connections, &connection->node);
    peer_open(&connection->peer, server->service, evict);
    http_connection_enter(connection, HTTP_WAITING);
    struct epoll_event hangup = {EPOLLRDHUP | EPOLLONESHOT, {connection}};
    if (epoll_ctl(server->hangups, EPOLL_CTL_ADD, fd, &hangup) != 0)
        http_connection_close(connection, "it cannot be watched");
    return connection;
}

void http_connection_notify(void *context, struct MHD_Connection *library, void **own,
                            enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct http_connection *connection = *own;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = open_connection(server, library);
        return;
    }
    epoll_ctl(server->hangups, EPOLL_CTL_DEL, connection->fd, NULL);
    bool lingers =
        !connection->closing && (connection->left_unread || is_queued(connection, SIOCINQ));
    end_peer(connection, "it has ended");
    if (lingers)
        linger_start(server, connection->fd);
    list_remove(&connection->node);
    free(connection);
}

void http_connection_enter(struct http_connection *connection, enum http_phase phase)
{
    if (connection->phase == HTTP_INTERRUPTED)
        return;
    /* Only the library sees whether a reply is being taken. It counts milliseconds in 32 bits. */
    unsigned seconds =
        MIN((unsigned)connection->peer.service->limits->slow_seconds, UINT_MAX / 1000);
    if (phase == HTTP_SENDING || connection->phase == HTTP_SENDING)
        MHD_set_connection_option(connection->library, MHD_CONNECTION_OPTION_TIMEOUT,
                                  phase == HTTP_SENDING ? seconds : 0);
    connection->phase = phase;
    connection->since_ms = uv_now(connection->server->loop);
    connection->since_bytes = 0;
}

void http_connection_interrupt(struct http_connection *connection, unsigned status,
                               const struct error *error)
{
    refusal_send(connection->fd, status, error, service_reason(connection->peer.service, error));
    connection->left_unread = true;
    http_connection_enter(connection, HTTP_INTERRUPTED);
}

void http_connection_received(struct http_connection *connection, size_t size)
{
    connection->since_bytes += size;
    if (connection->since_bytes >= PEER_PROGRESS_BYTES)
        http_connection_enter(connection, HTTP_RECEIVING);
}

/* The library does not watch a suspended connection, and misses an end that comes with data. */
static void note_hangups(struct http_server *server)
{
    struct epoll_event events[HANGUPS_AT_ONCE];
    for (int count; (count = epoll_wait(server->hangups, events, COUNT_OF(events), 0)) > 0;)
        for (int i = 0; i < count; i++)
            ((struct http_connection *)events[i].data.ptr)->input_ended = true;
}

static bool is_quiet_for(const struct http_connection *connection, uint64_t ms)
{
    return uv_now(connection->server->loop) - connection->since_ms > ms;
}

static bool is_slow(const struct http_connection *connection)
{
    return is_quiet_for(connection,
                        (uint64_t)connection->peer.service->limits->slow_seconds * 1000);
}

static const char *reason_to_close(const struct http_connection *connection)
{
    const struct service *service = connection->peer.service;
    enum http_phase phase = connection->phase;
    if (phase == HTTP_SENDING)
        return NULL;
    if (connection->input_ended && (phase == HTTP_WORKING || !is_queued(connection, SIOCINQ)))
        return "the client left";
    if (phase == HTTP_WORKING || phase == HTTP_RECEIVING)
        return NULL;
    if (phase == HTTP_INTERRUPTED)
        return is_quiet_for(connection, PEER_LINGER_MS) ? "its request was refused" : NULL;
    if (connection->peer.surplus && is_quiet_for(connection, PEER_LINGER_MS))
        return "it is past --max-connections";
    if (service->draining && !is_queued(connection, SIOCOUTQ))
        return STOPPING;
    if (is_slow(connection) && !(phase == HTTP_IDLE && connection->peer.trusted))
        return "it made no whole request, or none with a token, for --slow-seconds";
    uint64_t idle_ms = (uint64_t)service->limits->idle_seconds * 1000;
    return idle_ms && is_quiet_for(connection, idle_ms) ? "it was unused for --idle-seconds" : NULL;
}

static void check_body(struct http_connection *connection)
{
    const struct service *service = connection->peer.service;
    struct error error;
    if (service->draining) {
        fail_stopping(&error);
        http_connection_interrupt(connection, MHD_HTTP_SERVICE_UNAVAILABLE, &error);
    } else if (is_slow(connection)) {
        error_set(
            &error, ERR_DEADLINE_EXCEEDED,
            "the body brought less than %d KB in %d s; send it faster, or raise --slow-seconds",
            PEER_PROGRESS_BYTES / 1024, service->limits->slow_seconds);
        http_connection_interrupt(connection, MHD_HTTP_REQUEST_TIMEOUT, &error);
    }
}

/* A connection is freed only while the library runs, never within these calls. */
void http_connections_tick(struct http_server *server)
{
    note_hangups(server);
    for (struct list_node *at = server->connections.next; at != &server->connections;
         at = at->next) {
        struct http_connection *connection = CONTAINER_OF(at, struct http_connection, node);
        if (connection->closing)
            continue;
        const char *reason = reason_to_close(connection);
        if (reason)
            http_connection_close(connection, reason);
        else if (connection->phase == HTTP_RECEIVING)
            check_body(connection);
    }
}
