/* Sockets that have had their last reply, while the client may still be sending. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "daemon/http/connection.h"

enum { DISCARD_BYTES = 16384, DISCARDS_AT_ONCE = 64 };

struct lingering {
    uv_poll_t poll;
    int fd;
    struct list_node node;
    struct peer peer; /* so that it counts against --max-connections */
    uint64_t started_ms, heard_ms;
};

static void closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void end(struct peer *peer, const char *why)
{
    struct lingering *lingering = CONTAINER_OF(peer, struct lingering, peer);
    list_remove(&lingering->node);
    peer_close(peer, why);
    uv_close((uv_handle_t *)&lingering->poll, closed);
    close(lingering->fd);
}

static void discard(uv_poll_t *poll, int status, int which)
{
    (void)which;
    struct lingering *lingering = poll->data;
    uint8_t bytes[DISCARD_BYTES];
    ssize_t size = 1;
    for (int i = 0; i < DISCARDS_AT_ONCE && size > 0; i++)
        size = recv(lingering->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    lingering->heard_ms = uv_now(poll->loop);
    if (status != 0 || size == 0 || (size < 0 && errno != EAGAIN))
        end(&lingering->peer, "the client left");
}

void linger_start(struct http_server *server, int fd)
{
    struct lingering *lingering = HEAP_NEW(struct lingering);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || uv_poll_init(server->loop, &lingering->poll, copy) != 0) {
        if (copy >= 0)
            close(copy);
        free(lingering);
        return;
    }
    lingering->poll.data = lingering;
    lingering->fd = copy;
    lingering->started_ms = lingering->heard_ms = uv_now(server->loop);
    list_append(&server->lingering, &lingering->node);
    uv_poll_start(&lingering->poll, UV_READABLE, discard);
    peer_open(&lingering->peer, server->service, end);
}

void linger_tick(struct http_server *server)
{
    uint64_t now = uv_now(server->loop);
    for (struct list_node *at = server->lingering.next; at != &server->lingering;) {
        struct lingering *lingering = CONTAINER_OF(at, struct lingering, node);
        at = at->next;
        bool hurried = server->service->draining || lingering->peer.surplus;
        uint64_t most_ms =
            hurried ? PEER_LINGER_MS : (uint64_t)server->service->limits->slow_seconds * 1000;
        if (now - lingering->heard_ms > PEER_LINGER_MS || now - lingering->started_ms > most_ms)
            end(&lingering->peer, "it has had time to read its refusal");
    }
}
