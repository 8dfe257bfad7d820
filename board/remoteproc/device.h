/*
 * rpmsg's nodes under /dev. This is the one place where the emulator differs from a kernel: a
 * process cannot make character devices, so its nodes are packet sockets, and the ioctl that
 * creates an endpoint is a packet that one byte acknowledges. Failures are left in errno.
 */
#pragma once

#include <linux/rpmsg.h>
#include <sys/un.h>

#include "base/util.h"

int device_open(const char *folder, const char *name, bool *is_socket);

bool device_create_endpoint(int control_fd, bool is_socket, const struct rpmsg_endpoint_info *info);

/* The address of a socket in an open folder. It fits however long the folder's path is. */
struct sockaddr_un device_socket_address(int folder_fd, const char *name);
