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

/* A zeroed set may be closed. */
struct stream_listeners {
    union stream items[SOCKETS_MAX];
    int count;
};

/* Takes over the sockets' descriptors. `owner` is each listener's `data`. Close them even after a
 * failure. */
bool stream_listeners_open(struct stream_listeners *listeners, uv_loop_t *loop,
                           struct sockets *sockets, uv_connection_cb on_client, void *owner,
                           struct error *err);
void stream_listeners_close(struct stream_listeners *listeners);

/* The caller closes the stream even after a failure. */
bool stream_accept(union stream *client, uv_stream_t *listener);

static inline bool stream_is_ipc(const union stream *stream)
{
    return stream->handle.type == UV_NAMED_PIPE;
}
