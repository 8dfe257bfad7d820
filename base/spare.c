#include "base/spare.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

bool spare_descriptors(int count, struct error *err)
{
    if (count <= 0)
        return true;
    int held = eventfd(0, EFD_CLOEXEC);
    if (held < 0)
        return fail_errno(err, errno, "no descriptors are left");
    bool spare = spare_descriptors(count - 1, err);
    close(held);
    return spare;
}

static void *do_nothing(void *unused)
{
    return unused;
}

bool spare_threads(int count, struct error *err)
{
    if (count <= 0)
        return true;
    pthread_t held;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* none of the program's may land there */
    int failure = pthread_create(&held, NULL, do_nothing, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return fail_errno(err, failure, "no memory or process slot is left for a thread");
    bool spare = spare_threads(count - 1, err);
    pthread_join(held, NULL);
    return spare;
}

/* Under mlockall(MCL_FUTURE) a writable mapping would be filled, so it is unlocked first. */
static bool can_map(size_t size, int flags)
{
    void *block = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (block == MAP_FAILED)
        return false;
    munlock(block, size);
    bool granted = mprotect(block, size, PROT_READ | PROT_WRITE) == 0;
    munmap(block, size);
    return granted;
}

/* The bytes that count against RLIMIT_AS, and against RLIMIT_DATA with the stack's added. */
static bool read_usage(uint64_t *mapped, uint64_t *data)
{
    enum { MAPPED, DATA = 5, FIELDS };
    char text[160] = "", *at = text;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    uint64_t bytes[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        bytes[i] = strtoull(at, &at, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
    *mapped = bytes[MAPPED];
    *data = bytes[DATA];
    return found;
}

/* Worked out where it can be, as a trial would for a moment leave the other threads no room. */
static bool is_within_limits(size_t size)
{
    struct rlimit most_mapped, most_data;
    if (getrlimit(RLIMIT_AS, &most_mapped) != 0 || getrlimit(RLIMIT_DATA, &most_data) != 0 ||
        (most_mapped.rlim_cur == RLIM_INFINITY && most_data.rlim_cur == RLIM_INFINITY))
        return true;
    uint64_t mapped, data;
    if (!read_usage(&mapped, &data))
        return can_map(size, MAP_NORESERVE);
    return mapped + size <= most_mapped.rlim_cur && data + size <= most_data.rlim_cur;
}

/* Limits apply to the sum. A kernel that overcommits judges each block alone, by its own size. */
bool spare_memory(size_t count, size_t size)
{
    return size <= SIZE_MAX / 2 / count && is_within_limits(count * size) && can_map(size, 0);
}
