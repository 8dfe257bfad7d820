/*
 * Clients are accepted by libuv, as on the RPC socket, and handed to libmicrohttpd. Left to accept
 * them itself, the library would stop for good when descriptors run out, until a connection ends.

 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "daemon/http/connection.h"
#include "daemon/stopping.h"

enum {
    CONNECTION_BYTES = 16384, /* hold a request's headers, and each piece of its body in turn */
    CODEC_THREADS = 2,        /* so that one large body does not hold up the others */

};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* libuv closes the descriptor that it accepted, so the library gets a copy. */
static void accept_client(uv_stream_t *listener, int status)
{
    struct http_server *server = listener->data;
    if (status != 0)
        return;
    union stream *client = HEAP_NEW(union stream);
    struct sockaddr_storage address;
    int size = sizeof address, fd = -1;
    if (stream_accept(client, listener) &&
        uv_tcp_getpeername(&client->tcp, (struct sockaddr *)&address, &size) == 0 &&
        uv_fileno(&client->handle, &fd) == 0)
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    uv_close(&client->handle, free_handle);
    if (fd < 0)
        return;
    /* Without this the kernel takes megabytes for a client, which hides whether it is reading. */
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){PEER_PROGRESS_BYTES}, sizeof(int));
    /* The library closes the descriptor if this fails. */
    MHD_add_connection(server->driver.library, fd, (struct sockaddr *)&address, (socklen_t)size);
    http_driver_wake(&server->driver);
}

static struct MHD_Daemon *start_library(struct http_server *server)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    return MHD_start_daemon(
        flags, 0, NULL, NULL, http_exchange_handle, server, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)INT_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, http_connection_notify, server, MHD_OPTION_NOTIFY_COMPLETED,
        http_exchange_end, server, MHD_OPTION_URI_LOG_CALLBACK, http_exchange_announce, server,
        MHD_OPTION_END);
}

bool http_open(struct pool *pool, struct http_server **opened, uv_loop_t *loop,
               struct service *service, struct http_options *options, struct error *err)
{
    *opened = NULL;
    if (options->sockets.count == 0)
        return true;
    struct http_server *server = *opened = POOL_NEW(pool, struct http_server, 1, err);
    if (!server)
        return false;
    *server = (struct http_server){service, options->names, loop};
    list_init(&server->connections);
    list_init(&server->lingering);
    server->hangups = epoll_create1(EPOLL_CLOEXEC);
    if (server->hangups < 0)
        return fail_errno(err, errno, "cannot watch HTTP clients");
    struct mailbox *mailbox = service->options.mailbox;
    if (!http_driver_open(&server->driver, loop, start_library(server), err) ||
        !worker_start(&server->parsers, mailbox,
                      (struct worker_options){"http-parser", CODEC_THREADS}, err) ||
        !worker_start(&server->encoders, mailbox,
                      (struct worker_options){"http-encoder", CODEC_THREADS}, err) ||
        !stream_listeners_open(&server->listeners, loop, &options->sockets, accept_client, server,
                               err))
        return false;
    for (int i = 0; i < options->sockets.count; i++)
        log_info("listening on http%s/",
                 strstr(url_format(&options->sockets.items[i].url).text, "://"));
    return true;
}

void http_tick(struct http_server *server)
{
    if (!server)
        return;
    http_connections_tick(server);
    linger_tick(server);
    http_driver_run(&server->driver);
}

void http_stop_listening(struct http_server *server)
{
    if (server)
        stream_listeners_close(&server->listeners);
}

void http_close_connections(struct http_server *server)
{
    if (!server)
        return;
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        http_connection_close(CONTAINER_OF(at, struct http_connection, node), STOPPING);
}

bool http_is_empty(const struct http_server *server)
{
    return !server || (list_is_empty(&server->connections) && list_is_empty(&server->lingering));
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    worker_stop(&server->parsers);
    worker_stop(&server->encoders);
    http_stop_listening(server);
    http_driver_close(&server->driver);
    if (server->hangups >= 0)
        close(server->hangups);
}
