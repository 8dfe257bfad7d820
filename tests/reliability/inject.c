#include "tests/reliability/inject.h"

#include <dirent.h>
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
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Declares our stand-in for a function of the C library. */
#define REPLACES(symbol) __asm__(#symbol) __attribute__((visibility("default")))

/* Declares `next`, the function that the enclosing one stands in for. */
#define NEXT(function, symbol)         \
    static __typeof__(function) *next; \
    if (!next)                         \
    *(void **)&next = dlsym(RTLD_NEXT, #symbol)

void *inject_malloc(size_t size) REPLACES(malloc);
void *inject_calloc(size_t count, size_t size) REPLACES(calloc);
void *inject_realloc(void *old, size_t size) REPLACES(realloc);
void inject_free(void *block) REPLACES(free);
void inject_abort(void) REPLACES(abort);
pid_t inject_fork(void) REPLACES(fork);
int inject_socket(int family, int type, int protocol) REPLACES(socket);
int inject_socketpair(int family, int type, int protocol, int ends[2]) REPLACES(socketpair);
int inject_openat(int folder, const char *path, int flags, mode_t mode) REPLACES(openat64);
int inject_scandir(const char *path, struct dirent ***entries, int (*wanted)(const struct dirent *),
                   int (*order)(const struct dirent **, const struct dirent **))
    REPLACES(scandir64);
int inject_open(const char *path, int flags, ...) REPLACES(open64);
int inject_mkdir(const char *path, mode_t mode) REPLACES(mkdir);
ssize_t inject_read(int fd, void *data, size_t size) REPLACES(read);
ssize_t inject_write(int fd, const void *data, size_t size) REPLACES(write);
int inject_fsync(int fd) REPLACES(fsync);
int inject_rename(const char *from, const char *to) REPLACES(rename);
int inject_unlink(const char *path) REPLACES(unlink);
int inject_remove(const char *path) REPLACES(remove);

static struct fault_plan no_plan, *plan = &no_plan;

struct fault_plan *fault_plan(void)
{
    return plan;
}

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
    const char *programs = ((const struct fault_plan *)shared)->programs;
    if (strncmp(program_invocation_short_name, programs, strlen(programs)) == 0)
        plan = shared;
}

static bool is_due(enum fault_call call)
{
    if (!(plan->calls & (int32_t)call))
        return false;
    int32_t passes = plan->passes--;
    return passes == 0 || (passes < 0 && plan->lasting);
}

static bool strike(void)
{
    plan->strikes++;
    if (plan->error == 0)
        raise(SIGKILL);
    errno = plan->error;
    return true;
}

static bool runs_short(enum fault_call call, const void *caller)
{
    Dl_info place;
    if (!(plan->calls & (int32_t)call) || !dladdr(caller, &place) ||
        (plan->spared[0] && strstr(place.dli_fname, plan->spared)) || !is_due(call))
        return false;
    if (plan->strikes == 0)
        snprintf(plan->culprit, sizeof plan->culprit, "%s", place.dli_fname);
    return strike();
}

/* In a lasting shortage the call that failed first may be another thread's, and harmless. */
void inject_abort(void)
{
    Dl_info place;
    if (dladdr(__builtin_return_address(0), &place))
        snprintf(plan->culprit, sizeof plan->culprit, "%s", place.dli_fname);
    signal(SIGABRT, SIG_DFL);
    raise(SIGABRT);
    _exit(128 + SIGABRT); /* in a thread that blocks the signal */
}

/* ---- Memory ---- */

/* Looked up before any block exists: dlsym frees, so free itself cannot call it. */
static void (*next_free)(void *block);

static bool allocation_fails(const void *caller)
{
    if (!next_free)
        *(void **)&next_free = dlsym(RTLD_NEXT, "free");
    return runs_short(FAULT_ALLOCATE, caller);
}

static void count_blocks(int32_t change)
{
    if (!plan->counted_pid || plan->counted_pid == getpid())
        plan->blocks += change;
}

static void *counted(void *block)
{
    count_blocks(block != NULL);
    return block;
}

void *inject_malloc(size_t size)
{
    NEXT(malloc, malloc);
    return allocation_fails(__builtin_return_address(0)) ? NULL : counted(next(size));
}

void *inject_calloc(size_t count, size_t size)
{
    NEXT(calloc, calloc);
    return allocation_fails(__builtin_return_address(0)) ? NULL : counted(next(count, size));
}

void *inject_realloc(void *old, size_t size)
{
    NEXT(realloc, realloc);
    if (size && allocation_fails(__builtin_return_address(0)))
        return NULL;
    count_blocks(-(old && !size));
    return old ? next(old, size) : counted(next(old, size));
}

void inject_free(void *block)
{
    if (!block)
        return;
    count_blocks(-1);
    if (next_free)
        next_free(block);
}

pid_t inject_fork(void)
{
    NEXT(fork, fork);
    return allocation_fails(__builtin_return_address(0)) ? -1 : next();
}

/* ---- Descriptors. What the C library opens for itself, as in glob, is out of reach. ---- */

#define DESCRIPTOR_FAILS() runs_short(FAULT_DESCRIPTOR, __builtin_return_address(0))

int inject_socket(int family, int type, int protocol)
{
    NEXT(socket, socket);
    return DESCRIPTOR_FAILS() ? -1 : next(family, type, protocol);
}

int inject_socketpair(int family, int type, int protocol, int ends[2])
{
    NEXT(socketpair, socketpair);
    return DESCRIPTOR_FAILS() ? -1 : next(family, type, protocol, ends);
}

int inject_openat(int folder, const char *path, int flags, mode_t mode)
{
    NEXT(openat, openat64);
    return DESCRIPTOR_FAILS() ? -1 : next(folder, path, flags, mode);
}

int inject_scandir(const char *path, struct dirent ***entries, int (*wanted)(const struct dirent *),
                   int (*order)(const struct dirent **, const struct dirent **))
{
    NEXT(scandir, scandir64);
    return DESCRIPTOR_FAILS() ? -1 : next(path, entries, wanted, order);
}

/* ---- The disk ---- */

static bool is_watched(const char *path)
{
    return plan->prefix[0] && strncmp(path, plan->prefix, strlen(plan->prefix)) == 0;
}

static bool disk_fails(enum fault_call call, const char *path)
{
    return is_watched(path) && is_due(call) && strike();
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
    if (DESCRIPTOR_FAILS())
        return -1;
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
    strike();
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
