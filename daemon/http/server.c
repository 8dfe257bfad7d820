/*
 * Clients are accepted by libuv, as on the RPC socket, and handed to libmicrohttpd. Left to accept
 * them itself, the library would stop for good when descriptors run out, until a connection ends.
 * It has no thread: it runs whenever its epoll descriptor has events, and at each tick.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/http/connection.h"
#include "daemon/stopping.h"

enum {
    CONNECTION_BYTES = 16384, /* hold a request's headers, and each piece of its body in turn */
    TRANSLATOR_THREADS = 2,   /* so that one large body does not hold up the others */
    FRUITLESS_RUNS = 16,
    LATER_MS = 2,
};

static void run_later(uv_timer_t *later);

/*
 * A request that overflows its connection's block, say in a chunk's size line, can leave the
 * library asking to run without end. It must not take a processor until --slow-seconds are over.
 */
static void run_library(struct http_server *server)
{
    uv_idle_stop(&server->soon);
    MHD_run(server->library);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    if (MHD_get_timeout(server->library, &wait_ms) != MHD_YES || wait_ms > 0) {
        server->fruitless_runs = 0;
    } else if (server->fruitless_runs < FRUITLESS_RUNS) {
        server->fruitless_runs++;
        http_wake(server);
    } else {
        uv_timer_start(&server->later, run_later, LATER_MS, 0);
    }
}

static void run_later(uv_timer_t *later)
{
    run_library(later->data);
}

static void run_soon(uv_idle_t *soon)
{
    run_library(soon->data);
}

static void run_on_events(uv_poll_t *events, int status, int which)
{
    (void)status, (void)which;
    run_library(events->data);
}

void http_wake(struct http_server *server)
{
    uv_idle_start(&server->soon, run_soon);
}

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
    union stream *client = stream_allocate(sizeof *client);
    struct sockaddr_storage address;
    int size = sizeof address, fd = -1;
    if (stream_accept(client, listener) &&
        uv_tcp_getpeername(&client->tcp, (struct sockaddr *)&address, &size) == 0 &&
        uv_fileno(&client->handle, &fd) == 0)
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    uv_close(&client->handle, free_handle);
    if (fd < 0)
        return;
    /* Or the kernel would hold megabytes for a client that does not read, and hide a slow one's
     * progress. */
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){PEER_PROGRESS_BYTES}, sizeof(int));
    MHD_add_connection(server->library, fd, (struct sockaddr *)&address,
                       (socklen_t)size); /* closes it if it fails */
    http_wake(server);
}

static void handle_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

static bool start_library(struct http_server *server, struct error *err)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    server->library = MHD_start_daemon(
        flags, 0, NULL, NULL, http_exchange_handle, server, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)INT_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, http_connection_notify, server, MHD_OPTION_NOTIFY_COMPLETED,
        http_exchange_end, server, MHD_OPTION_URI_LOG_CALLBACK, http_exchange_announce, server,
        MHD_OPTION_END);
    if (!server->library)
        return fail(err, ERR_UNAVAILABLE, "cannot start libmicrohttpd");
    int events = MHD_get_daemon_info(server->library, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int status = uv_poll_init(server->loop, &server->events, events);
    if (status != 0)
        return fail_errno(err, -status, "cannot watch libmicrohttpd");
    server->events.data = server;
    server->open_handles++;
    uv_poll_start(&server->events, UV_READABLE, run_on_events);
    return true;
}

static bool start_listener(struct http_server *server, struct listening_socket *socket,
                           struct error *err)
{
    union stream *listener = &server->listeners[server->listener_count++];
    bool listens = stream_listen(listener, server->loop, socket, accept_client, err);
    listener->handle.data = server;
    server->open_handles++;
    if (!listens)
        return false;
    log_info("listening on http%s/", strstr(url_format(&socket->url).text, "://"));
    return true;
}

bool http_open(struct http_server **opened, uv_loop_t *loop, struct service *service,
               struct http_options *options, struct error *err)
{
    *opened = NULL;
    if (options->sockets.count == 0)
        return true;
    struct http_server *server = *opened = malloc(sizeof *server);
    if (!server) {
        error_no_memory(err, sizeof *server);
        return false;
    }
    *server = (struct http_server){service, options->names, loop, .open_handles = 2};
    list_init(&server->connections);
    list_init(&server->lingering);
    uv_idle_init(loop, &server->soon);
    uv_timer_init(loop, &server->later);
    server->soon.data = server->later.data = server;
    server->departures = epoll_create1(EPOLL_CLOEXEC);
    if (server->departures < 0)
        return fail_errno(err, errno, "cannot watch HTTP clients");
    struct mailbox *mailbox = service->options.mailbox;
    if (!start_library(server, err) ||
        !worker_start(&server->readers, mailbox,
                      (struct worker_options){"http-reader", TRANSLATOR_THREADS}, err) ||
        !worker_start(&server->writers, mailbox,
                      (struct worker_options){"http-writer", TRANSLATOR_THREADS}, err))
        return false;
    for (int i = 0; i < options->sockets.count; i++)
        if (!start_listener(server, &options->sockets.items[i], err))
            return false;
    return true;
}

void http_tick(struct http_server *server)
{
    if (!server)
        return;
    http_connections_tick(server);
    linger_tick(server);
    run_library(server);
}

void http_stop_listening(struct http_server *server)
{
    while (server && server->listener_count > 0)
        uv_close(&server->listeners[--server->listener_count].handle, handle_closed);
}

void http_close_connections(struct http_server *server)
{
    if (!server)
        return;
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        http_connection_close(CONTAINER_OF(at, struct http_connection, link), STOPPING);
}

bool http_is_empty(const struct http_server *server)
{
    return !server || (list_is_empty(&server->connections) && list_is_empty(&server->lingering));
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    worker_stop(&server->readers);
    worker_stop(&server->writers);
    http_stop_listening(server);
    if (server->events.data)
        uv_close((uv_handle_t *)&server->events, handle_closed);
    if (server->library)
        MHD_stop_daemon(server->library);
    server->library = NULL;
    if (server->departures >= 0)
        close(server->departures);
    uv_close((uv_handle_t *)&server->later, handle_closed);
    uv_close((uv_handle_t *)&server->soon, handle_closed);
}
