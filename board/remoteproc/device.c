#include "board/remoteproc/device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct sockaddr_un device_socket_address(int folder_fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder_fd, name);
    return address;
}

static int connect_at(int folder_fd, const char *name)
{
    struct sockaddr_un address = device_socket_address(folder_fd, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    /* The same bound as a kernel puts on a write to a hung core. It covers `connect` too. */
    struct timeval timeout = {.tv_sec = 15};
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                   connect(fd, (const void *)&address, sizeof address) == 0))
        return fd;
    close(fd);
    return -1;
}

int device_open(const char *folder, const char *name, bool *is_socket)
{
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return -1;
    struct stat node;
    *is_socket = fstatat(folder_fd, name, &node, 0) == 0 && S_ISSOCK(node.st_mode);
    int fd = *is_socket ? connect_at(folder_fd, name) : openat(folder_fd, name, O_RDWR | O_CLOEXEC);
    close(folder_fd);
    return fd;
}

bool device_create_endpoint(int control_fd, bool is_socket, const struct rpmsg_endpoint_info *info)
{
    if (!is_socket)
        return ioctl(control_fd, RPMSG_CREATE_EPT_IOCTL, info) == 0;
    struct timeval timeout = {.tv_sec = 2};
    char done;
    errno = EPIPE;
    return setsockopt(control_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
           send(control_fd, info, sizeof *info, MSG_NOSIGNAL) > 0 &&
           read(control_fd, &done, 1) == 1;
}
