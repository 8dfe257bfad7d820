#include "client/import/parallel.h"

#include <pthread.h>
#include <sched.h>

enum { SHARED_BYTES = 768 << 20 };

struct job {
    parallel_task *task, *collect;
    void *context;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t collected;
    size_t next, end; /* a failure moves the end to its task */
    struct error *err;
};

struct worker {
    struct job *job;
    int number;
    pthread_t thread;
};

int parallel_workers(uint64_t bytes)
{
    cpu_set_t allowed;
    uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    uint64_t workers = MIN(cores, SHARED_BYTES / MAX(bytes, 1));
    return (int)CLAMP(workers, 1, PARALLEL_MAX_WORKERS);
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    struct job *job = worker->job;
    pthread_mutex_lock(&job->lock);
    while (job->next < job->end) {
        size_t index = job->next++;
        pthread_mutex_unlock(&job->lock);
        struct error err;
        bool ok = job->task(job->context, worker->number, index, &err);
        pthread_mutex_lock(&job->lock);
        while (ok && job->collect && job->collected < index && index < job->end)
            pthread_cond_wait(&job->changed, &job->lock);
        if (ok && job->collect && index < job->end) {
            ok = job->collect(job->context, worker->number, index, &err);
            job->collected++;
        }
        if (!ok && index < job->end) {
            job->end = index;
            *job->err = err;
        }
        pthread_cond_broadcast(&job->changed);
    }
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

bool parallel_run_in_order(int workers, size_t count, parallel_task *task, parallel_task *collect,
                           void *context, struct error *err)
{
    struct job job = {
        task,         collect,   context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
        .end = count, .err = err};
    struct worker all[PARALLEL_MAX_WORKERS] = {{&job}};
    int started = 1;
    for (; started < workers && (size_t)started < count; started++) {
        all[started] = (struct worker){&job, started};
        if (pthread_create(&all[started].thread, NULL, work, &all[started]) != 0)
            break; /* the others do its share */
    }
    work(&all[0]);
    for (int i = 1; i < started; i++)
        pthread_join(all[i].thread, NULL);
    return job.end == count;
}

bool parallel_run(int workers, size_t count, parallel_task *task, void *context, struct error *err)
{
    return parallel_run_in_order(workers, count, task, NULL, context, err);
}
