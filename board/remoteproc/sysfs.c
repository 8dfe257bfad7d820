#include "board/remoteproc/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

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

/* glob takes a folder that it cannot open for empty, and may free twice when memory runs out. */
struct search {
    struct pool pool;
    size_t skip; /* matches still to pass over */
    const char *match;
    struct error err;
};

/* False once the search is over. */
static bool search_below(struct search *search, const char *folder, const char *pattern)
{
    size_t length = strcspn(pattern, "/");
    const char *part = pool_copy(&search->pool, pattern, length, &search->err);
    struct file_list entries;
    if (!part || !file_list_folder(&search->pool, folder, &entries, &search->err))
        return !search->err.shortage;
    for (size_t i = 0; i < entries.count && !search->match; i++) {
        const char *path = entries.paths[i];
        if (fnmatch(part, file_name(path), 0) != 0)
            continue;
        if (pattern[length] && !search_below(search, path, pattern + length + 1))
            return false;
        if (!pattern[length] && search->skip-- == 0)
            search->match = path;
    }
    return !search->match;
}

bool sysfs_find(const char *folder, const char *pattern, size_t index, struct sysfs_path *found)
{
    struct search search = {.skip = index};
    search_below(&search, folder[0] ? folder : "/", pattern);
    bool exists = search.match;
    if (exists)
        *found = sysfs_path("%s", search.match);
    pool_free(&search.pool);
    errno = search.err.shortage ? search.err.shortage : ENOENT;
    return exists;
}

bool sysfs_merely_lacks(const char *folder, struct error *err)
{
    return !errno_is_shortage(errno) || fail_errno(err, errno, "cannot look into %s", folder);
}
