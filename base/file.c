#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_to_end(struct pool *pool, int fd, struct bytes *content, struct error *err)
{
    struct stat status;
    bool sized = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    uint64_t capacity = sized ? (uint64_t)status.st_size + 1 : 4096;
    uint8_t *data = pool_alloc(pool, capacity, 1, err);
    size_t size = 0;
    while (data) {
        ssize_t got = read(fd, data + size, (size_t)capacity - size);
        if (got == 0) {
            *content = (struct bytes){data, size};
            return true;
        }
        if (got < 0 && errno != EINTR)
            return fail_errno(err, errno, "cannot read");
        size += (size_t)MAX(got, 0);
        if (size == capacity) {
            capacity *= 2;
            uint8_t *larger = pool_alloc(pool, capacity, 1, err);
            data = larger ? memcpy(larger, data, size) : NULL;
        }
    }
    return false;
}

bool file_read(struct pool *pool, const char *path, struct bytes *content, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, errno, "cannot open %s", path);
    bool ok = read_to_end(pool, fd, content, err);
    close(fd);
    return ok || fail_within(err, "%s", path);
}

/* Returns 0 or an errno. */
static int write_in_place(const char *path, struct bytes content, bool durable)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int problem = 0;
    for (size_t done = 0; done < content.size && !problem;) {
        ssize_t wrote = write(fd, content.data + done, content.size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            problem = errno;
    }
    if (!problem && durable && fsync(fd) != 0)
        problem = errno;
    if (close(fd) != 0 && !problem)
        problem = errno;
    return problem;
}

static int write_and_rename(const char *path, struct bytes content, bool durable)
{
    char temporary[PATH_MAX];
    const char *name = file_name(path);
    if (snprintf(temporary, sizeof temporary, "%.*s.%s.%d.tmp", (int)(name - path), path, name,
                 (int)getpid()) >= (int)sizeof temporary)
        return ENAMETOOLONG;
    int problem = write_in_place(temporary, content, durable);
    if (!problem && rename(temporary, path) != 0)
        problem = errno;
    if (problem)
        unlink(temporary);
    return problem;
}

bool file_write(const char *path, struct bytes content, struct error *err)
{
    struct stat status;
    bool special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    int problem = (special ? write_in_place : write_and_rename)(path, content, false);
    return !problem || fail_errno(err, problem, "cannot write %s", path);
}

bool file_write_durably(const char *path, struct bytes content, struct error *err)
{
    int problem = write_and_rename(path, content, true);
    if (problem)
        return fail_errno(err, problem, "cannot write %s", path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(file_name(path) - path), path);
    return file_sync_folder(folder, err);
}

bool file_sync_folder(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int problem = fd < 0 || fsync(fd) != 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    return !problem || fail_errno(err, problem, "cannot sync %s", path);
}

struct bytes file_read_start(const char *path, uint8_t *room, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = fd < 0 ? 0 : pread(fd, room, capacity, 0); /* fails on a pipe */
    if (fd >= 0)
        close(fd);
    return (struct bytes){room, (size_t)MAX(count, 0)};
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_make_folder(const char *path, struct error *err)
{
    char part[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof part)
        return fail_errno(err, length ? ENAMETOOLONG : ENOENT, "cannot create folder '%s'", path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        snprintf(part, sizeof part, "%.*s", (int)end, path);
        int problem = mkdir(part, 0777) == 0 ? 0 : errno;
        if (problem && !file_is_folder(part))
            return fail_errno(err, problem, "cannot create folder %s", part);
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

bool file_remove_tree(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return fail_errno(err, errno, "cannot remove %s", path);
    return true;
}

/* Besides dot files, leaves out what macOS, Windows and NAS boxes put into people's folders. */
static int is_visible(const struct dirent *entry)
{
    static const char *const litter[] = {"__MACOSX",
                                         "Icon\r",
                                         "@eaDir",
                                         "@Recycle",
                                         "@Recently-Snapshot",
                                         "@SynoResource",
                                         "#recycle",
                                         "#snapshot",
                                         "$RECYCLE.BIN",
                                         "Thumbs.db",
                                         "Network Trash Folder",
                                         "desktop.ini",
                                         "lost+found",
                                         "System Volume Information"};
    for (size_t i = 0; i < COUNT_OF(litter); i++)
        if (strcasecmp(entry->d_name, litter[i]) == 0)
            return false;
    return entry->d_name[0] != '.';
}

bool file_list_folder(struct pool *pool, const char *folder, struct file_list *list,
                      struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return fail_errno(err, errno, "cannot list %s", folder);
    const char *slash = *file_name(folder) ? "/" : "";
    const char **paths = POOL_NEW(pool, const char *, count, err);
    bool ok = paths != NULL;
    for (int i = 0; i < count; i++) {
        if (ok) {
            paths[i] = pool_printf(pool, err, "%s%s%s", folder, slash, entries[i]->d_name);
            ok = paths[i] != NULL;
        }
        free(entries[i]);
    }
    free(entries);
    *list = (struct file_list){paths, ok ? (size_t)count : 0};
    return ok;
}

const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *file_parent(struct pool *pool, const char *path, struct error *err)
{
    size_t length = (size_t)(file_name(path) - path);
    if (length == 0)
        return pool_copy(pool, ".", 1, err);
    return pool_copy(pool, path, MAX(length - 1, 1), err);
}

bool file_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), wanted = strlen(extension);
    return length >= wanted && strcasecmp(path + length - wanted, extension) == 0;
}

/* The XDG specification has a relative path ignored. */
const char *file_state_folder(struct pool *pool, struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        return state;
    const struct passwd *user = home && home[0] == '/' ? NULL : getpwuid(getuid());
    home = user ? user->pw_dir : home;
    if (home && home[0] == '/')
        return pool_printf(pool, err, "%s/.local/state", home);
    error_set(err, ERR_NOT_FOUND, "neither XDG_STATE_HOME nor HOME is set");
    return NULL;
}
