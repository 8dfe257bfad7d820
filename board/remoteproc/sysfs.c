#include "board/remoteproc/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct sysfs_path sysfs_path(const char *format, ...)
{
    struct sysfs_path path;
    va_list args;
    va_start(args, format);
    if (vsnprintf(path.text, sizeof path.text, format, args) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(args);
    return path;
}

static bool close_with(int fd, bool result)
{
    int number = errno;
    close(fd);
    errno = number;
    return result;
}

bool sysfs_read(const char *folder, const char *attribute, char *value, size_t size)
{
    value[0] = '\0';
    struct sysfs_path path = sysfs_path("%s/%s", folder, attribute);
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, value, size - 1);
    value[MAX(length, 0)] = '\0';
    value[strcspn(value, "\n")] = '\0';
    return close_with(fd, length >= 0);
}

bool sysfs_write(const char *folder, const char *attribute, const char *value)
{
    struct sysfs_path path = sysfs_path("%s/%s", folder, attribute);
    int fd = open(path.text, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd >= 0 && close_with(fd, write(fd, value, strlen(value)) == (ssize_t)strlen(value));
}

int sysfs_linux_release(const char *root)
{
    char text[64], *rest;
    sysfs_read(sysfs_path("%s/proc/sys/kernel", root).text, "osrelease", text, sizeof text);
    long major = strtol(text, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    return (int)LINUX_RELEASE(CLAMP(major, 0, 999), CLAMP(minor, 0, 999));
}

bool sysfs_find(const char *folder, const char *pattern, size_t index, struct sysfs_path *found)
{
    struct sysfs_path escaped;
    size_t used = 0;
    for (; *folder && used < sizeof escaped.text - 2; folder++) {
        if (strchr("*?[\\", *folder))
            escaped.text[used++] = '\\';
        escaped.text[used++] = *folder;
    }
    escaped.text[used] = '\0';
    glob_t matches = {0};
    bool exists = glob(sysfs_path("%s/%s", escaped.text, pattern).text, 0, NULL, &matches) == 0 &&
                  index < matches.gl_pathc;
    if (exists)
        *found = sysfs_path("%s", matches.gl_pathv[index]);
    globfree(&matches);
    return exists;
}
