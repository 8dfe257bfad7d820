/* A thread that lends an idle processor to a frame on a `cpu` core, one layer at a time. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "engine/backend.h"

struct helper_thread {
    struct run_helper helper;
    atomic_int idle_processors; /* the owner counts it down while any of its cores computes */

    pthread_t thread;
    sem_t wake;
    atomic_int state;
    atomic_bool asleep;
    _Atomic uint64_t rest_until_ns;
    void (*work)(void *context, int worker);
    void *context;
};

/* The struct must stay where it is until helper_thread_stop. */
bool helper_thread_start(struct helper_thread *helper, int processors, struct error *err);

/* No run may be using it. */
void helper_thread_stop(struct helper_thread *helper);
