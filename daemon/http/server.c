/*
 * The daemon accepts clients itself, so that they count against the same limits as those of the RPC
 * socket, and hands them to libmicrohttpd. The library has no thread: it runs whenever its epoll
 * descriptor has events, and at each tick.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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
    ACCEPTS_AT_ONCE = 32,
    FRUITLESS_RUNS = 16,
    LATER_MS = 2,
};

/*
 * Without this flag, libmicrohttpd 1.0 takes a connection up only at its next run, and not within
 * MHD_add_connection. Older releases ignore it, and an upgrade may put 1.0 under a program built
 * for them.
 */
#if MHD_VERSION < 0x00097707
#define MHD_USE_NO_THREAD_SAFETY (1U << 19)
#endif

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

static void keep_spare(struct http_server *server)
{
    if (server->spare < 0)
        server->spare = fcntl(server->departures, F_DUPFD_CLOEXEC, 0);
}

/* So that a client who cannot be served is not left waiting. False if there was none. */
static bool turn_away(struct http_server *server, int listener)
{
    if (server->spare < 0)
        return false;
    close(server->spare);
    server->spare = -1;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC), problem = errno;
    if (fd >= 0)
        close(fd);
    keep_spare(server);
    errno = problem;
    return fd >= 0;
}

/* False, with errno, if no client was taken from the queue. */
static bool accept_client(struct http_server *server, int listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd = accept4(listener, (struct sockaddr *)&address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE ? turn_away(server, listener)
                                                  : errno == ECONNABORTED;
    http_connection_accept(server, fd, (struct sockaddr *)&address, size);
    return true;
}

static void accept_clients(uv_poll_t *poll, int status, int which)
{
    (void)status, (void)which;
    int listener = CONTAINER_OF(poll, struct http_listener, poll)->fd, count = 0;
    while (count < ACCEPTS_AT_ONCE && accept_client(poll->data, listener))
        count++;
    if (count < ACCEPTS_AT_ONCE && errno != EAGAIN) {
        log_debug("cannot accept a connection: %s", strerror(errno));
        uv_poll_stop(poll); /* until the next tick, or it would spin */
    }
}

static void handle_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

static bool watch(struct http_server *server, uv_poll_t *poll, int fd, uv_poll_cb ready,
                  struct error *err)
{
    int status = uv_poll_init(server->loop, poll, fd);
    if (status != 0)
        return fail_errno(err, -status, "cannot watch an HTTP socket");
    poll->data = server;
    server->open_handles++;
    uv_poll_start(poll, UV_READABLE, ready);
    return true;
}

static bool start_library(struct http_server *server, struct error *err)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET |
                     MHD_USE_NO_THREAD_SAFETY;
    server->library = MHD_start_daemon(
        flags, 0, NULL, NULL, http_exchange_handle, server, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)INT_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, http_connection_notify, server, MHD_OPTION_NOTIFY_COMPLETED,
        http_exchange_end, server, MHD_OPTION_URI_LOG_CALLBACK, http_exchange_announce, server,
        MHD_OPTION_END);
    if (!server->library)
        return fail(err, ERR_UNAVAILABLE, "cannot start libmicrohttpd");
    int events = MHD_get_daemon_info(server->library, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    return watch(server, &server->events, events, run_on_events, err);
}

static bool start_listener(struct http_server *server, struct listening_socket *socket,
                           struct error *err)
{
    struct http_listener *listener = &server->listeners[server->listener_count];
    if (!watch(server, &listener->poll, socket->fd, accept_clients, err))
        return false;
    server->listener_count++;
    listener->fd = socket->fd;
    socket->fd = -1;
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
    *server = (struct http_server){service, options->names, loop, .spare = -1, .open_handles = 2};
    list_init(&server->connections);
    list_init(&server->lingering);
    uv_idle_init(loop, &server->soon);
    uv_timer_init(loop, &server->later);
    server->soon.data = server->later.data = server;
    server->departures = epoll_create1(EPOLL_CLOEXEC);
    if (server->departures < 0)
        return fail_errno(err, errno, "cannot watch HTTP clients");
    keep_spare(server);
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
    keep_spare(server);
    linger_tick(server);
    for (int i = 0; i < server->listener_count; i++)
        if (!uv_is_active((uv_handle_t *)&server->listeners[i].poll))
            uv_poll_start(&server->listeners[i].poll, UV_READABLE, accept_clients);
    run_library(server);
}

void http_stop_listening(struct http_server *server)
{
    while (server && server->listener_count > 0) {
        struct http_listener *listener = &server->listeners[--server->listener_count];
        uv_close((uv_handle_t *)&listener->poll, handle_closed);
        close(listener->fd);
    }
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
    if (server->departures >= 0)
        close(server->departures);
    if (server->spare >= 0)
        close(server->spare);
    uv_close((uv_handle_t *)&server->later, handle_closed);
    uv_close((uv_handle_t *)&server->soon, handle_closed);
}
