/* The host's end of rpmsg to one processor, through rpmsg_char or TI's socket family. */
#pragma once

#include <sys/types.h>

#include "board/remoteproc/remoteproc.h"
#include "board/remoteproc/rproc.h"

#define ENDPOINT_NAME "tidld"

struct rpmsg_endpoint {
    int send_fd, receive_fd; /* the same for rpmsg_char; -1 when closed */
    uint32_t reply_to;       /* for every request's header */
    bool is_socket;
};

#define ENDPOINT_CLOSED ((struct rpmsg_endpoint){-1, -1})

/* The number of TI's AF_RPMSG: `setting`, or if that is 0 the one of the kernel's release. */
int rpmsg_socket_family(const char *root, int setting);

/* One attempt. Nodes appear and vanish a moment after a start or stop, so callers try again. */
bool rpmsg_endpoint_open(struct rpmsg_endpoint *endpoint, const struct rproc *rproc,
                         enum rpmsg_interface interface, int socket_family, struct error *err);

bool rpmsg_endpoint_send(const struct rpmsg_endpoint *endpoint, const void *message, size_t size,
                         struct error *err);

/*
 * Blocks for one message, and gives its size or -1 with errno set; a signal gives EINTR. Do not
 * poll the descriptor instead: on /dev/rpmsgN that can freeze the kernel when the core crashes.
 */
ssize_t rpmsg_endpoint_receive(const struct rpmsg_endpoint *endpoint, void *message,
                               size_t capacity);

/*
 * An endpoint's node stays until the processor stops. It is not destroyed here, because the kernel
 * does not guard against destroying one that a recovery has just removed.
 */
void rpmsg_endpoint_close(struct rpmsg_endpoint *endpoint);

/* TI's sockaddr_rpmsg. */
struct rpmsg_socket_address {
    uint16_t family;
    uint32_t processor, address;
};
