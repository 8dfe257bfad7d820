/* Threads that work for the loop, and the way back to it. */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "base/error.h"

/* Embedded in whatever it works on, and lent from submission until `done`. */
struct job {
    void (*work)(struct job *job); /* on a worker's thread */
    void (*done)(struct job *job); /* then on the loop's */
    struct job *next;
};

struct job_queue {
    struct job *first, *last;
};

void job_queue_push(struct job_queue *queue, struct job *job);
struct job *job_queue_pop(struct job_queue *queue); /* NULL if it is empty */

/* Calls `done` on the loop, in the order of posting. Close `wake` once no thread can post. */
struct mailbox {
    uv_async_t wake;
    pthread_mutex_t lock;
    struct job_queue jobs;
};

bool mailbox_open(struct mailbox *mailbox, uv_loop_t *loop, struct error *err);

/* From any thread. */
void mailbox_post(struct mailbox *mailbox, struct job *job);

enum { WORKER_MAX_THREADS = 4 };

struct worker_options {
    const char *name;
    int threads;     /* with one, jobs run in order */
    bool background; /* gives way to the threads that serve frames */
};

/* A zeroed worker has no threads, and runs each job within worker_submit. */
struct worker {
    struct worker_options options;
    struct mailbox *mailbox;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct job_queue jobs;
    bool stopping;
    uint64_t taken_ns; /* when the latest job began; 0 once any has ended */
    int thread_count;
    pthread_t threads[WORKER_MAX_THREADS];
};

bool worker_start(struct worker *worker, struct mailbox *mailbox, struct worker_options options,
                  struct error *err);

void worker_submit(struct worker *worker, struct job *job);

/* For a worker with one thread: how long its present job has taken, or 0 if it is idle. */
uint64_t worker_busy_ns(struct worker *worker);

/* On the loop's thread. Blocks until every job is done; the worker is then as if zeroed. */
void worker_stop(struct worker *worker);
