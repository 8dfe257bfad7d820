#include "daemon/system/systemd.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

bool systemd_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length > sizeof address.sun_path)
        return true;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0'; /* an abstract name, whose length must be exact */
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return false;
    ssize_t sent = sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    bool later = sent < 0 && (errno == EAGAIN || errno == ENOBUFS);
    close(fd);
    return !later;
}

/* 0 if the variable is unset or no number. */
static int64_t number_in(const char *variable, int64_t max)
{
    const char *text = getenv(variable);
    int64_t number;
    struct error err;
    return text && text_to_int(text, 0, max, &number, &err) ? number : 0;
}

uint64_t systemd_watchdog_ms(void)
{
    int64_t owner = number_in("WATCHDOG_PID", INT_MAX);
    return owner && owner != getpid() ? 0 : (uint64_t)number_in("WATCHDOG_USEC", INT64_MAX) / 1000;
}

int systemd_socket_count(void)
{
    return number_in("LISTEN_PID", INT_MAX) == getpid() ? (int)number_in("LISTEN_FDS", 1024) : 0;
}
