#include "daemon/system/stream.h"

#include <stdlib.h>
#include <sys/socket.h>

static void init(union stream *stream, uv_loop_t *loop, bool ipc)
{
    if (ipc)
        uv_pipe_init(loop, &stream->pipe, 0);
    else
        uv_tcp_init(loop, &stream->tcp);
}

bool stream_listen(union stream *listener, uv_loop_t *loop, struct listening_socket *socket,
                   uv_connection_cb on_client, struct error *err)
{
    bool ipc = socket->url.scheme == URL_IPC;
    init(listener, loop, ipc);
    int status =
        ipc ? uv_pipe_open(&listener->pipe, socket->fd) : uv_tcp_open(&listener->tcp, socket->fd);
    if (status == 0) {
        socket->fd = -1;
        status = uv_listen(&listener->stream, SOMAXCONN, on_client);
    }
    return status == 0 ||
           fail_errno(err, -status, "cannot listen on %s", url_format(&socket->url).text);
}

void *stream_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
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
