#include "board/remoteproc/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rpmsg.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "board/protocol.h"
#include "board/remoteproc/device.h"
#include "board/remoteproc/sysfs.h"

/* The kernel lets sockets bind below 1024. These are far from the addresses that TI's IPC uses. */
enum { FIRST_REPLY_ADDRESS = 900, LAST_REPLY_ADDRESS = 915 };

static bool find_announced(const struct rproc *rproc, const char *name, uint32_t *address,
                           struct error *err)
{
    struct sysfs_path found, pattern = sysfs_path("virtio*.%s.-1.*", name);
    if (!rproc_find_on_bus(rproc, pattern.text, &found))
        return fail(err, ERR_UNAVAILABLE,
                    "no channel %s was announced; check that virtio_rpmsg_bus is loaded and that "
                    "the firmware is tidld's, and read its trace0 in debugfs",
                    name);
    *address = (uint32_t)strtoul(strrchr(found.text, '.') + 1, NULL, 10);
    return true;
}

static int open_node(const struct rproc *rproc, const struct sysfs_path *device, bool *is_socket,
                     struct error *err)
{
    struct sysfs_path folder = sysfs_path("%s/dev", rproc->root);
    const char *name = file_name(device->text);
    int fd = device_open(folder.text, name, is_socket);
    if (fd < 0)
        error_set(err, ERR_UNAVAILABLE, "cannot open %s/%s: %s; see tidld --doctor", folder.text,
                  name, strerror(errno));
    return fd;
}

static bool find_endpoint(const struct sysfs_path *control, struct sysfs_path *endpoint)
{
    char name[sizeof ENDPOINT_NAME + 1];
    for (size_t i = 0; sysfs_find(control->text, "rpmsg[0-9]*", i, endpoint); i++) {
        sysfs_read(endpoint->text, "name", name, sizeof name);
        if (strcmp(name, ENDPOINT_NAME) == 0)
            return true;
    }
    return false;
}

static bool create_endpoint(const struct rproc *rproc, const struct sysfs_path *control,
                            uint32_t address, struct error *err)
{
    bool is_socket;
    int fd = open_node(rproc, control, &is_socket, err);
    if (fd < 0)
        return false;
    struct rpmsg_endpoint_info info = {ENDPOINT_NAME, .src = UINT32_MAX, .dst = address};
    bool created = device_create_endpoint(fd, is_socket, &info) ||
                   fail_errno(err, errno, "%s makes no endpoint", file_name(control->text));
    close(fd);
    return created;
}

static bool open_char(struct rpmsg_endpoint *endpoint, const struct rproc *rproc,
                      const struct sysfs_path *control, struct error *err)
{
    uint32_t address;
    if (!find_announced(rproc, CHANNEL_FOR_CHAR, &address, err))
        return false;
    /* An earlier attempt may have left one, as a node outlives its file. */
    struct sysfs_path node;
    if (!find_endpoint(control, &node)) {
        if (!create_endpoint(rproc, control, address, err))
            return false;
        if (!find_endpoint(control, &node))
            return fail(err, ERR_UNAVAILABLE, "no endpoint appears below %s; load rpmsg_char",
                        control->text);
    }
    endpoint->send_fd = endpoint->receive_fd = open_node(rproc, &node, &endpoint->is_socket, err);
    return endpoint->send_fd >= 0;
}

/* TI's sockets know a processor by its alias in the device tree. */
static bool find_alias(const struct rproc *rproc, uint32_t *alias, struct error *err)
{
    static const char *const names[] = {IPU1_NAME, IPU2_NAME, DSP1_NAME, DSP2_NAME};
    for (*alias = 0; *alias < COUNT_OF(names); ++*alias)
        if (strcmp(rproc->name, names[*alias]) == 0)
            return true;
    return fail(err, ERR_UNSUPPORTED, "TI's sockets have no number for it; use --rpmsg char");
}

static bool bind_reply_address(struct rpmsg_endpoint *endpoint, struct rpmsg_socket_address local,
                               struct error *err)
{
    for (local.address = FIRST_REPLY_ADDRESS; local.address <= LAST_REPLY_ADDRESS;
         local.address++) {
        if (bind(endpoint->receive_fd, (const void *)&local, sizeof local) == 0) {
            endpoint->reply_to = local.address;
            return true;
        }
    }
    return fail_errno(err, errno, "cannot bind an rpmsg socket");
}

int rpmsg_socket_family(const char *root, int setting)
{
    /* TI gives it the first number that Linux has not used, which grows with each new family. */
    static const int added_in[] = {LINUX_RELEASE(4, 6), LINUX_RELEASE(4, 7), LINUX_RELEASE(4, 11),
                                   LINUX_RELEASE(4, 18), LINUX_RELEASE(5, 15)};
    int release = sysfs_linux_release(root), family = 41;
    for (size_t i = 0; i < COUNT_OF(added_in); i++)
        family += release >= added_in[i];
    return setting ? setting : family;
}

/* A connected socket receives nothing, so there are two. */
static bool open_sockets(struct rpmsg_endpoint *endpoint, const struct rproc *rproc, int family,
                         struct error *err)
{
    struct rpmsg_socket_address remote = {.family = (uint16_t)family};
    if (!find_announced(rproc, CHANNEL_FOR_SOCKET, &remote.address, err) ||
        !find_alias(rproc, &remote.processor, err))
        return false;
    endpoint->is_socket = true;
    if ((endpoint->send_fd = socket(family, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) < 0 ||
        (endpoint->receive_fd = socket(family, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) < 0 ||
        connect(endpoint->send_fd, (const void *)&remote, sizeof remote) != 0)
        return fail(err, ERR_UNAVAILABLE,
                    "cannot connect a socket of family %d: %s; load rpmsg_proto, and set "
                    "--rpmsg-family to this kernel's AF_RPMSG",
                    family, strerror(errno));
    return bind_reply_address(endpoint, remote, err);
}

static bool open_either(struct rpmsg_endpoint *endpoint, const struct rproc *rproc,
                        enum rpmsg_interface interface, int family, struct error *err)
{
    struct sysfs_path found;
    if (interface == RPMSG_SOCKET)
        return open_sockets(endpoint, rproc, family, err);
    if (rproc_find_on_bus(rproc, "virtio*/rpmsg/rpmsg_ctrl*", &found))
        return open_char(endpoint, rproc, &found, err);
    /* Unasked, the family is tried only where TI's driver has taken our channel: in another kernel
     * its number means something else. */
    if (interface == RPMSG_AUTO &&
        rproc_find_on_bus(rproc, "virtio*." CHANNEL_FOR_SOCKET ".*/driver", &found))
        return open_sockets(endpoint, rproc, family, err);
    uint32_t address;
    return find_announced(rproc, CHANNEL_FOR_CHAR, &address, err) &&
           fail(err, ERR_UNAVAILABLE,
                "the kernel offers no way to its channel; load rpmsg_char and rpmsg_ctrl, or on "
                "TI's older kernels rpmsg_proto");
}

bool rpmsg_endpoint_open(struct rpmsg_endpoint *endpoint, const struct rproc *rproc,
                         enum rpmsg_interface interface, int socket_family, struct error *err)
{
    *endpoint = ENDPOINT_CLOSED;
    if (open_either(endpoint, rproc, interface, rpmsg_socket_family(rproc->root, socket_family),
                    err))
        return true;
    rpmsg_endpoint_close(endpoint);
    return false;
}

bool rpmsg_endpoint_send(const struct rpmsg_endpoint *endpoint, const void *message, size_t size,
                         struct error *err)
{
    ssize_t sent;
    do
        sent = endpoint->is_socket ? send(endpoint->send_fd, message, size, MSG_NOSIGNAL)
                                   : write(endpoint->send_fd, message, size);
    while (sent < 0 && errno == EINTR);
    /* A message goes whole or not at all, and older releases of TI's sockets give 0 for success. */
    return sent >= 0 || fail(err, ERR_UNAVAILABLE, "cannot send to it: %s", strerror(errno));
}

ssize_t rpmsg_endpoint_receive(const struct rpmsg_endpoint *endpoint, void *message,
                               size_t capacity)
{
    /* Until its first message has come, TI's socket fails a read with ENOTCONN and does not block.
     */
    if (endpoint->is_socket && poll(&(struct pollfd){endpoint->receive_fd, POLLIN}, 1, -1) < 0)
        return -1;
    ssize_t size = read(endpoint->receive_fd, message, capacity);
    if (size != 0)
        return size;
    errno = EPIPE;
    return -1;
}

void rpmsg_endpoint_close(struct rpmsg_endpoint *endpoint)
{
    if (endpoint->receive_fd >= 0 && endpoint->receive_fd != endpoint->send_fd)
        close(endpoint->receive_fd);
    if (endpoint->send_fd >= 0)
        close(endpoint->send_fd);
    *endpoint = ENDPOINT_CLOSED;
}
