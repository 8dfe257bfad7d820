#include "base/spare.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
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

static bool can_map(size_t size, int flags)
{
    void *block =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return block != MAP_FAILED && munmap(block, size) == 0;
}

/* Limits apply to the sum. A kernel that overcommits judges each block alone, by its own size. */
bool spare_memory(size_t count, size_t size)
{
    return size <= SIZE_MAX / count && can_map(count * size, MAP_NORESERVE) && can_map(size, 0);
}
