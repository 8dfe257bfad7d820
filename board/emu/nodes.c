#include "board/emu/nodes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "board/emu/tree.h"
#include "board/remoteproc/device.h"

enum { ENDPOINT_ADDRESS = 1024 }; /* the first that Linux hands out */

static struct core_label node_name(const struct nodes *nodes, enum node_fd which)
{
    return machine_core_label(which == CONTROL_NODE ? "rpmsg_ctrl" : "rpmsg", nodes->number);
}

static struct sysfs_path control_folder(const struct nodes *nodes)
{
    return sysfs_path("%s/virtio%d/virtio%d.rpmsg_ctrl.0.0/rpmsg/rpmsg_ctrl%d", nodes->device.text,
                      nodes->number, nodes->number, nodes->number);
}

static bool make_node(struct nodes *nodes, enum node_fd which, struct error *err)
{
    struct sysfs_path folder = sysfs_path("%s/dev", nodes->root);
    struct core_label name = node_name(nodes, which);
    int folder_fd = open(folder.text, O_PATH | O_DIRECTORY);
    struct sockaddr_un address = device_socket_address(folder_fd, name.text);
    int fd = nodes->fds[which] = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    bool made =
        (fd >= 0 && bind(fd, (const void *)&address, sizeof address) == 0 && listen(fd, 4) == 0) ||
        fail_errno(err, errno, "cannot make %s/%s", folder.text, name.text);
    if (folder_fd >= 0)
        close(folder_fd);
    return made;
}

static void close_fd(struct nodes *nodes, enum node_fd which)
{
    if (nodes->fds[which] >= 0)
        close(nodes->fds[which]);
    nodes->fds[which] = -1;
}

bool nodes_open(struct nodes *nodes, const char *root, const char *processor_folder, int number,
                struct error *err)
{
    *nodes = (struct nodes){root,
                            number,
                            sysfs_path("%s/rproc-virtio.%d.auto", processor_folder, number),
                            {-1, -1, -1, -1}};
    struct sysfs_path control = control_folder(nodes);
    return make_node(nodes, CONTROL_NODE, err) && file_make_folder(control.text, err);
}

void nodes_close(struct nodes *nodes)
{
    struct error ignored;
    file_remove_tree(nodes->device.text, &ignored);
    for (enum node_fd which = 0; which < NODE_FD_COUNT; which++) {
        close_fd(nodes, which);
        struct core_label name = node_name(nodes, which);
        struct sysfs_path path = sysfs_path("%s/dev/%s", nodes->root, name.text);
        unlink(path.text);
    }
}

/* A node can be open once. */
static void accept_file(struct nodes *nodes, enum node_fd node, enum node_fd file)
{
    int fd = accept4(nodes->fds[node], NULL, NULL, SOCK_NONBLOCK);
    if (nodes->fds[file] < 0)
        nodes->fds[file] = fd;
    else if (fd >= 0)
        close(fd);
}

static void create_endpoint(struct nodes *nodes)
{
    struct rpmsg_endpoint_info info;
    if (read(nodes->fds[CONTROL_FILE], &info, sizeof info) == sizeof info &&
        nodes->fds[ENDPOINT_NODE] < 0) {
        struct error err;
        struct sysfs_path control = control_folder(nodes);
        struct sysfs_path folder = sysfs_path("%s/rpmsg%d", control.text, nodes->number);
        info.name[sizeof info.name - 1] = '\0';
        nodes->destination = info.dst;
        if (make_node(nodes, ENDPOINT_NODE, &err) && tree_put(folder.text, "name", info.name, &err))
            send(nodes->fds[CONTROL_FILE], "", 1, MSG_NOSIGNAL);
        else
            log_error("%s", err.message);
    }
    close_fd(nodes, CONTROL_FILE);
}

static bool read_endpoint(struct nodes *nodes, struct bus_message *message)
{
    ssize_t size = read(nodes->fds[ENDPOINT_FILE], message->data, sizeof message->data);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        close_fd(nodes, ENDPOINT_FILE);
    message->header =
        (struct rpmsg_header){ENDPOINT_ADDRESS, nodes->destination, .size = (uint16_t)size};
    return size > 0;
}

bool nodes_serve(struct nodes *nodes, enum node_fd which, struct bus_message *message)
{
    if (which == ENDPOINT_FILE)
        return read_endpoint(nodes, message);
    if (which == CONTROL_FILE)
        create_endpoint(nodes);
    else
        accept_file(nodes, which, which == CONTROL_NODE ? CONTROL_FILE : ENDPOINT_FILE);
    return false;
}

void nodes_deliver(struct nodes *nodes, const struct bus_message *message)
{
    struct rpmsg_announcement channel;
    if (message->header.destination == ENDPOINT_ADDRESS && nodes->fds[ENDPOINT_FILE] >= 0) {
        send(nodes->fds[ENDPOINT_FILE], message->data, message->header.size, MSG_NOSIGNAL);
    } else if (message->header.destination == RPMSG_NAME_SERVICE &&
               message->header.size == sizeof channel) {
        memcpy(&channel, message->data, sizeof channel);
        struct sysfs_path folder =
            sysfs_path("%s/virtio%d/virtio%d.%.32s.-1.%u", nodes->device.text, nodes->number,
                       nodes->number, channel.name, channel.address);
        struct error err;
        if (!file_make_folder(folder.text, &err))
            log_error("%s", err.message);
    }
}
