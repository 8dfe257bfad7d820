/* The host's end of rpmsg to one processor, through rpmsg_char or TI's socket family. */
#pragma once

#include <sys/types.h>

#include "board/remoteproc/remoteproc.h"
#include "board/remoteproc/rproc.h"

#define ENDPOINT_NAME "tidld"

struct channel {
    int send_fd, receive_fd; /* the same for rpmsg_char; -1 when closed */
    uint32_t reply_to;       /* for every request's header */
    bool is_socket;
};

#define CHANNEL_CLOSED ((struct channel){-1, -1})

/* One attempt. Nodes appear and vanish a moment after a start or stop, so the caller tries again.
 */
bool channel_open(struct channel *channel, const struct rproc *rproc,
                  enum rpmsg_interface interface, int socket_family, struct error *err);

bool channel_send(const struct channel *channel, const void *message, size_t size,
                  struct error *err);

/*
 * Blocks for one message, and gives its size or -1 with errno set; a signal gives EINTR. This is
 * the only way to wait: to poll /dev/rpmsgN can freeze the kernel when the core crashes.
 */
ssize_t channel_receive(const struct channel *channel, void *message, size_t capacity);

/*
 * An endpoint's node stays until the processor stops. It is not destroyed here, because the kernel
 * does not guard against destroying one that a recovery has just removed.
 */
void channel_close(struct channel *channel);

/* TI's sockaddr_rpmsg. */
struct rpmsg_socket_address {
    uint16_t family;
    uint32_t processor, address;
};
