#include "daemon/system/stream.h"

#include <sys/socket.h>

static void init(union stream *stream, uv_loop_t *loop, bool ipc)
{
    if (ipc)
        uv_pipe_init(loop, &stream->pipe, 0);
    else
        uv_tcp_init(loop, &stream->tcp);
}

bool stream_listeners_open(struct stream_listeners *listeners, uv_loop_t *loop,
                           struct sockets *sockets, uv_connection_cb on_client, void *owner,
                           struct error *err)
{
    while (listeners->count < sockets->count) {
        struct listening_socket *socket = &sockets->items[listeners->count];
        union stream *listener = &listeners->items[listeners->count++];
        bool ipc = socket->url.scheme == URL_IPC;
        init(listener, loop, ipc);
        listener->handle.data = owner;
        int status = ipc ? uv_pipe_open(&listener->pipe, socket->fd)
                         : uv_tcp_open(&listener->tcp, socket->fd);
        if (status == 0) {
            socket->fd = -1;
            status = uv_listen(&listener->stream, SOMAXCONN, on_client);
        }
        if (status != 0)
            return fail_errno(err, -status, "cannot listen on %s", url_format(&socket->url).text);
    }
    return true;
}

void stream_listeners_close(struct stream_listeners *listeners)
{
    while (listeners->count > 0)
        uv_close(&listeners->items[--listeners->count].handle, NULL);
}

bool stream_accept(union stream *client, uv_stream_t *listener)
{
    init(client, listener->loop, listener->type == UV_NAMED_PIPE);
    if (uv_accept(listener, &client->stream) != 0)
        return false;
    if (!stream_is_ipc(client)) {
        uv_tcp_nodelay(&client->tcp, 1);
        uv_tcp_keepalive(&client->tcp, 1, SOCKET_KEEPALIVE_SECONDS);
    }
    return true;
}
