/* Listening sockets, for any transport, and the rule on who may reach them. */
#pragma once

#include <sys/types.h>

#include "proto/url.h"

enum { SOCKETS_MAX = 16, SOCKET_KEEPALIVE_SECONDS = 60 };

struct listening_socket {
    int fd;         /* -1 once a transport has taken it over */
    struct url url; /* as bound, with the port that was picked */
    bool port_was_picked;
    ino_t inode; /* of the socket file, if it is ours to remove; else 0 */
};

/* Starts zeroed but for the first two fields. */
struct sockets {
    bool allow_remote; /* addresses other than loopback */
    mode_t ipc_mode;
    struct listening_socket items[SOCKETS_MAX];
    int count;
};

/* Adds a socket for each address that the URL stands for. It may block, to resolve a name. */
bool sockets_listen(struct sockets *sockets, const struct url *url, struct error *err);

/* Adds a listening socket that a service manager passed in. */
bool sockets_adopt(struct sockets *sockets, int fd, struct error *err);

/* Closes those that were not taken over, and removes our socket files. It may be called again. */
void sockets_close(struct sockets *sockets);
