/* libuv's streams over TCP and Unix sockets, treated alike. */
#pragma once

#include <uv.h>

#include "daemon/system/sockets.h"

union stream {
    uv_handle_t handle;
    uv_stream_t stream;
    uv_tcp_t tcp;
    uv_pipe_t pipe;
};

/* Takes over the socket's descriptor. The caller closes the stream even after a failure. */
bool stream_listen(union stream *listener, uv_loop_t *loop, struct listening_socket *socket,
                   uv_connection_cb on_client, struct error *err);

/*
 * Zeroed memory for a new client, for free(). Without it the process stops, to be restarted, since
 * a listener whose client is not accepted never offers another.
 */
void *stream_allocate(size_t size);

/* The caller closes the stream even after a failure. */
bool stream_accept(union stream *client, uv_stream_t *listener);

static inline bool stream_is_ipc(const union stream *stream)
{
    return stream->handle.type == UV_NAMED_PIPE;
}
