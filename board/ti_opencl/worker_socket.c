#include "board/ti_opencl/worker_socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

/* Decides what follows a transfer that moved nothing: true to try again. */
static bool wait_to_retry(struct worker_socket connection, ssize_t result, short event,
                          struct error *err)
{
    if (result == 0 || (errno != EAGAIN && errno != EINTR))
        return fail(err, ERR_UNAVAILABLE, "the worker ended");
    uint64_t now = clock_ns();
    if (now >= connection.deadline_ns)
        return fail(err, ERR_DEADLINE_EXCEEDED, "the worker did not answer in time");
    uint64_t wait_ms = MIN((connection.deadline_ns - now) / NS_PER_MS + 1, INT32_MAX);
    poll(&(struct pollfd){.fd = connection.socket, .events = event}, 1, (int)wait_ms);
    return true;
}

bool worker_socket_send(struct worker_socket connection, const void *data, size_t size,
                        struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(connection.socket, (const uint8_t *)data + done, size - done,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0)
            done += (size_t)sent;
        else if (!wait_to_retry(connection, sent, POLLOUT, err))
            return false;
    }
    return true;
}

bool worker_socket_receive(struct worker_socket connection, void *data, size_t size,
                           struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t received =
            recv(connection.socket, (uint8_t *)data + done, size - done, MSG_DONTWAIT);
        if (received > 0)
            done += (size_t)received;
        else if (!wait_to_retry(connection, received, POLLIN, err))
            return false;
    }
    return true;
}
