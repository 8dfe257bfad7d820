/* One HTTP client as a peer of the service, and its time limits. */
#include "daemon/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/service/call.h"

static void end_peer(struct http_connection *connection, const char *why)
{
    if (connection->closing)
        return;
    log_debug("connection %llu: closed: %s", (unsigned long long)connection->peer.id, why);
    connection->closing = true;
    peer_close(&connection->peer);
    if (connection->peer.call_count > 0)
        calls_cancel(connection->peer.service, &connection->peer);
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

void http_connection_accept(struct http_server *server, int fd, const struct sockaddr *address,
                            socklen_t size)
{
    struct service *service = server->service;
    service_make_room(service);
    bool far_past_limit = service->peer_count >= service->limits->max_connections &&
                          service->surplus_count >= SURPLUS_CONNECTIONS;
    server->accepted = far_past_limit ? NULL : malloc(sizeof *server->accepted);
    if (!server->accepted) {
        close(fd);
        return;
    }
    *server->accepted = (struct http_connection){server, .fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PEER_KEEPALIVE_SECONDS}, sizeof(int));
    MHD_add_connection(server->library, fd, address, size); /* closes it if it fails */
    free(server->accepted);
    server->accepted = NULL;
}

void http_connection_notify(void *context, struct MHD_Connection *library, void **own,
                            enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct http_connection *connection = *own;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        connection = *own = server->accepted;
        server->accepted = NULL;
        connection->library = library;
        list_append(&server->connections, &connection->link);
        peer_open(&connection->peer, server->service);
        peer_allow_eviction(&connection->peer, evict);
        http_connection_enter(connection, HTTP_WAITING);
        return;
    }
    bool lingers = connection->left_unread && !connection->closing;
    end_peer(connection, "it has ended");
    if (lingers)
        linger_start(server, connection->fd);
    list_remove(&connection->link);
    free(connection);
}

void http_connection_enter(struct http_connection *connection, enum http_phase phase)
{
    /* Only the library sees whether a reply is being taken. */
    if (phase == HTTP_SENDING || connection->phase == HTTP_SENDING)
        MHD_set_connection_option(
            connection->library, MHD_CONNECTION_OPTION_TIMEOUT,
            (unsigned)(phase == HTTP_SENDING ? connection->peer.service->limits->slow_seconds : 0));
    connection->phase = phase;
    connection->has_asked |= phase != HTTP_WAITING;
    connection->since_ms = uv_now(connection->server->loop);
    connection->since_bytes = 0;
}

void http_connection_received(struct http_connection *connection, size_t size)
{
    connection->since_bytes += size;
    if (connection->since_bytes >= PEER_PROGRESS_BYTES)
        http_connection_enter(connection, HTTP_RECEIVING);
}

/* The library does not watch a suspended connection, and can miss an end that came with data. */
static bool has_left(const struct http_connection *connection)
{
    struct pollfd socket = {connection->fd, POLLRDHUP};
    int unread = 0;
    return poll(&socket, 1, 0) == 1 && (connection->phase == HTTP_WORKING ||
                                        ioctl(socket.fd, FIONREAD, &unread) != 0 || unread == 0);
}

static const char *reason_to_close(const struct http_connection *connection)
{
    const struct service *service = connection->peer.service;
    const struct limits *limits = service->limits;
    uint64_t quiet_ms = uv_now(connection->server->loop) - connection->since_ms;
    bool slow = quiet_ms > (uint64_t)limits->slow_seconds * 1000;
    if (connection->phase == HTTP_SENDING)
        return NULL;
    if (connection->phase != HTTP_WAITING && has_left(connection))
        return "the client left";
    if (connection->phase == HTTP_WORKING)
        return NULL;
    if (connection->peer.surplus && quiet_ms > PEER_LINGER_MS)
        return "it is past --max-connections";
    if (connection->phase == HTTP_RECEIVING)
        return slow ? "it stalled in a body for --slow-seconds" : NULL;
    if (service->draining)
        return "the daemon is stopping";
    if (slow && !(connection->has_asked && connection->peer.trusted))
        return "it made no request, or none with a token, for --slow-seconds";
    if (limits->idle_seconds && quiet_ms > (uint64_t)limits->idle_seconds * 1000)
        return "it was unused for --idle-seconds";
    return NULL;
}

void http_connection_tick(struct http_connection *connection)
{
    const char *reason = connection->closing ? NULL : reason_to_close(connection);
    if (reason)
        http_connection_close(connection, reason);
}
