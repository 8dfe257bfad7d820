#include "tests/reliability/inject.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Declares our stand-in for a function of the C library. */
#define REPLACES(symbol) __asm__(#symbol) __attribute__((visibility("default")))

/* Declares `next`, the function that the enclosing one stands in for. */
#define NEXT(function, symbol)         \
    static __typeof__(function) *next; \
    if (!next)                         \
    *(void **)&next = dlsym(RTLD_NEXT, #symbol)

int inject_open(const char *path, int flags, ...) REPLACES(open64);
int inject_mkdir(const char *path, mode_t mode) REPLACES(mkdir);
ssize_t inject_read(int fd, void *data, size_t size) REPLACES(read);
ssize_t inject_write(int fd, const void *data, size_t size) REPLACES(write);
int inject_fsync(int fd) REPLACES(fsync);
int inject_rename(const char *from, const char *to) REPLACES(rename);
int inject_unlink(const char *path) REPLACES(unlink);
int inject_remove(const char *path) REPLACES(remove);

static struct fault_plan no_plan, *plan = &no_plan;

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("TIDLD_FAULTS");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *shared = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    plan = shared;
}

static bool is_due(enum fault_call call)
{
    if (!(plan->calls & (int32_t)call))
        return false;
    int32_t passes = plan->passes--;
    return passes == 0 || (passes < 0 && plan->lasting);
}

static bool fail_call(void)
{
    plan->failures++;
    if (plan->error == 0)
        raise(SIGKILL);
    errno = plan->error;
    return true;
}

static bool is_watched(const char *path)
{
    return plan->prefix[0] && strncmp(path, plan->prefix, strlen(plan->prefix)) == 0;
}

static bool disk_fails(enum fault_call call, const char *path)
{
    return is_watched(path) && is_due(call) && fail_call();
}

struct path {
    char text[PATH_MAX];
};

static struct path path_of(int fd)
{
    struct path path = {""};
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (plan->prefix[0] && readlink(link, path.text, sizeof path.text - 1) < 0)
        path.text[0] = '\0';
    return path;
}

/* Notes a call that succeeded, and passes its result on. */
static ssize_t noted(ssize_t result, const char *call, const char *path, const char *target)
{
    if (result < 0 || !plan->journal[0] || !is_watched(path))
        return result;
    int fd = open(plan->journal, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    dprintf(fd, "%s\t%s\t%s\n", call, path, target);
    close(fd);
    return result;
}

int inject_open(const char *path, int flags, ...)
{
    NEXT(open, open64);
    if (!(flags & O_CREAT))
        return next(path, flags);
    va_list args;
    va_start(args, flags);
    mode_t mode = va_arg(args, mode_t);
    va_end(args);
    if (disk_fails(FAULT_CREATE, path))
        return -1;
    return (int)noted(next(path, flags, mode), "create", path, "");
}

int inject_mkdir(const char *path, mode_t mode)
{
    NEXT(mkdir, mkdir);
    if (access(path, F_OK) != 0 && disk_fails(FAULT_CREATE, path))
        return -1;
    return (int)noted(next(path, mode), "create", path, "");
}

ssize_t inject_read(int fd, void *data, size_t size)
{
    NEXT(read, read);
    if ((plan->calls & FAULT_READ) && disk_fails(FAULT_READ, path_of(fd).text))
        return -1;
    return next(fd, data, size);
}

ssize_t inject_write(int fd, const void *data, size_t size)
{
    NEXT(write, write);
    struct path path = path_of(fd);
    if (!is_watched(path.text) || !is_due(FAULT_WRITE))
        return noted(next(fd, data, size), "write", path.text, "");
    next(fd, data, size / 2); /* the worst case leaves a part behind */
    fail_call();
    return -1;
}

/* Nothing is synced: no test cuts the power, and the journal shows what would have been. */
int inject_fsync(int fd)
{
    struct path path = path_of(fd);
    return disk_fails(FAULT_SYNC, path.text) ? -1 : (int)noted(0, "sync", path.text, "");
}

int inject_rename(const char *from, const char *to)
{
    NEXT(rename, rename);
    return disk_fails(FAULT_RENAME, from) ? -1 : (int)noted(next(from, to), "rename", from, to);
}

int inject_unlink(const char *path)
{
    NEXT(unlink, unlink);
    return disk_fails(FAULT_REMOVE, path) ? -1 : next(path);
}

int inject_remove(const char *path)
{
    NEXT(remove, remove);
    return disk_fails(FAULT_REMOVE, path) ? -1 : next(path);
}
