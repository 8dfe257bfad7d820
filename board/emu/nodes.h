/*
 * What rpmsg_ctrl and rpmsg_char show for one running processor: its channels in sysfs, a control
 * node and one endpoint. The nodes are sockets; board/remoteproc/device.h says how they are used.
 */
#pragma once

#include <poll.h>

#include "board/emu/bus.h"
#include "board/remoteproc/sysfs.h"

enum node_fd { CONTROL_NODE, CONTROL_FILE, ENDPOINT_NODE, ENDPOINT_FILE, NODE_FD_COUNT };

struct nodes {
    const char *root;
    int number;
    struct sysfs_path device; /* the virtio device's parent in sysfs */
    int fds[NODE_FD_COUNT];   /* -1 where there is none */
    uint32_t destination;
};

bool nodes_open(struct nodes *nodes, const char *root, const char *processor_folder, int number,
                struct error *err);
void nodes_close(struct nodes *nodes);

/* Acts on a descriptor that is readable. True if that gave a message for the firmware. */
bool nodes_serve(struct nodes *nodes, enum node_fd which, struct bus_message *message);

/* A message from the firmware: an announcement, or one for the endpoint. */
void nodes_deliver(struct nodes *nodes, const struct bus_message *message);
