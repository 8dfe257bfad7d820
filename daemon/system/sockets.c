#include "daemon/system/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define STREAM (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static bool is_loopback(const union address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(v6) ||
               (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
    return address->any.sa_family == AF_UNIX ||
           ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool check_reach(const struct sockets *sockets, const union address *address,
                        struct error *err)
{
    if (sockets->count == SOCKETS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "there are more than %d addresses", SOCKETS_MAX);
    return sockets->allow_remote || is_loopback(address) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "other machines could reach it and load models; give --tokens FILE, or --insecure "
                "to let everyone in");
}

static in_port_t *port_of(union address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* Takes the descriptor over, even if it fails. */
static bool add(struct sockets *sockets, int fd, struct error *err)
{
    union address address = {0};
    socklen_t size = sizeof address;
    if (!(getsockname(fd, &address.any, &size) == 0 || fail_errno(err, errno, "it is no socket")) ||
        !check_reach(sockets, &address, err)) {
        close(fd);
        return false;
    }
    struct listening_socket *added = &sockets->items[sockets->count++];
    *added = (struct listening_socket){fd};
    if (address.any.sa_family == AF_UNIX) {
        added->url.scheme = URL_IPC;
        memcpy(added->url.path, address.local.sun_path, URL_PATH_MAX);
    } else {
        added->url.port = ntohs(*port_of(&address));
        getnameinfo(&address.any, size, added->url.host, sizeof added->url.host, NULL, 0,
                    NI_NUMERICHOST);
    }
    return true;
}

bool sockets_adopt(struct sockets *sockets, int fd, struct error *err)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return add(sockets, fd, err) ||
           fail_within(err, "cannot listen on inherited descriptor %d", fd);
}

/* Returns the socket, or an errno less than 0. */
static int open_tcp(const union address *address, socklen_t size, bool v6_only)
{
    int fd = socket(address->any.sa_family, STREAM, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){v6_only}, sizeof(int));
    if (bind(fd, &address->any, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int problem = errno;
    close(fd);
    return -problem;
}

static bool is_repeated(const struct addrinfo *list, const struct addrinfo *entry)
{
    for (; list != entry; list = list->ai_next)
        if (list->ai_addrlen == entry->ai_addrlen &&
            memcmp(list->ai_addr, entry->ai_addr, entry->ai_addrlen) == 0)
            return true;
    return false;
}

/* Skips a family that the machine lacks, as long as one address is left. */
static bool listen_on_all(struct sockets *sockets, const struct addrinfo *list, int port,
                          struct error *err)
{
    int before = sockets->count, problem = EADDRNOTAVAIL;
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
        union address address = {0};
        memcpy(&address, entry->ai_addr, MIN(entry->ai_addrlen, sizeof address));
        *port_of(&address) = htons((uint16_t)port);
        if (is_repeated(list, entry))
            continue;
        if (!check_reach(sockets, &address, err))
            return false;
        int fd = open_tcp(&address, entry->ai_addrlen, list->ai_next != NULL);
        if (fd == -EADDRINUSE)
            return fail(err, ERR_UNAVAILABLE,
                        "the port is in use; stop the program that has it, or choose another");
        if (fd < 0) {
            problem = -fd;
            continue;
        }
        if (!add(sockets, fd, err))
            return false;
        port = sockets->items[sockets->count - 1].url.port;
    }
    return sockets->count > before || fail_errno(err, problem, "cannot bind");
}

static bool listen_tcp(struct sockets *sockets, const struct url *url, struct error *err)
{
    struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *list;
    int status = getaddrinfo(strcmp(url->host, "*") == 0 ? NULL : url->host, "0", &hints, &list);
    if (status != 0)
        return fail(err, ERR_NOT_FOUND, "the host is unknown (%s); give an address of this machine",
                    gai_strerror(status));
    int first = sockets->count;
    bool ok = listen_on_all(sockets, list, url->port, err);
    for (int i = first; i < sockets->count; i++)
        sockets->items[i].port_was_picked = url->port == 0;
    freeaddrinfo(list);
    return ok;
}

/* Removes the socket file of a daemon that died, and nothing else. */
static bool clear_stale(const union address *address, struct error *err)
{
    const char *path = address->local.sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(err, ERR_UNAVAILABLE,
                    "a file that is no socket has that name; move it or choose another path");
    int probe = socket(AF_UNIX, STREAM, 0);
    int problem =
        probe < 0 || connect(probe, &address->any, sizeof address->local) != 0 ? errno : 0;
    if (probe >= 0)
        close(probe);
    if (problem == 0 || problem == EAGAIN)
        return fail(err, ERR_UNAVAILABLE,
                    "the socket is in use; stop the program that has it, or choose another path");
    if (problem != ECONNREFUSED)
        return fail_errno(err, problem, "cannot tell whether the socket is in use");
    return unlink(path) == 0 || fail_errno(err, errno, "cannot remove the stale socket");
}

static bool listen_ipc(struct sockets *sockets, const struct url *url, struct error *err)
{
    union address address = {.local.sun_family = AF_UNIX};
    memcpy(address.local.sun_path, url->path, sizeof url->path);
    if (!check_reach(sockets, &address, err) || !clear_stale(&address, err))
        return false;
    int fd = socket(AF_UNIX, STREAM, 0);
    if (fd < 0 || bind(fd, &address.any, sizeof address.local) != 0) {
        error_set_errno(err, errno, "cannot create the socket");
        if (fd >= 0)
            close(fd);
        return false;
    }
    if (!add(sockets, fd, err))
        return false;
    struct stat status;
    if (lstat(url->path, &status) == 0)
        sockets->items[sockets->count - 1].inode = status.st_ino;
    /* Nobody can connect before listen, so the mode holds from the start. */
    return (chmod(url->path, sockets->ipc_mode) == 0 && listen(fd, SOMAXCONN) == 0) ||
           fail_errno(err, errno, "cannot set the socket up");
}

bool sockets_listen(struct sockets *sockets, const struct url *url, struct error *err)
{
    return (url->scheme == URL_IPC ? listen_ipc : listen_tcp)(sockets, url, err) ||
           fail_within(err, "cannot listen on %s", url_format(url).text);
}

void sockets_close(struct sockets *sockets)
{
    for (; sockets->count > 0; sockets->count--) {
        const struct listening_socket *last = &sockets->items[sockets->count - 1];
        struct stat status;
        if (last->inode && lstat(last->url.path, &status) == 0 && status.st_ino == last->inode)
            unlink(last->url.path);
        if (last->fd >= 0)
            close(last->fd);
    }
}
