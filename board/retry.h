/* Timed waits and back-off, for the threads that restart cores. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/clock.h"

/* A condition whose waits go by clock_ns(). */
void retry_init_condition(pthread_cond_t *condition);

/* With the lock held: waits for a signal, or until clock_ns() reaches the time. */
void retry_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t until_ns);

/* Takes the lock, which guards `closing`, and sleeps until the time. False once `closing` is set.
 */
bool retry_sleep(pthread_cond_t *condition, pthread_mutex_t *lock, const bool *closing,
                 uint64_t until_ns);

/* The pause after this many failures in a row: 10 ms after one, doubling up to `longest_ns`. */
uint64_t retry_pause_ns(int failures, uint64_t longest_ns);
