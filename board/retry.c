#include "board/retry.h"

#include "base/util.h"

void retry_init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void retry_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t until_ns)
{
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_timedwait(condition, lock, &until);
}

bool retry_sleep(pthread_cond_t *condition, pthread_mutex_t *lock, const bool *closing,
                 uint64_t until_ns)
{
    pthread_mutex_lock(lock);
    while (!*closing && clock_ns() < until_ns)
        retry_wait(condition, lock, until_ns);
    bool open = !*closing;
    pthread_mutex_unlock(lock);
    return open;
}

uint64_t retry_pause_ns(int failures, uint64_t longest_ns)
{
    return MIN(10 * NS_PER_MS << CLAMP(failures - 1, 0, 24), longest_ns);
}
