#include "daemon/loop/worker.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

/* About a quarter of a busy processor: a load still ends soon when every core is full. */
enum { BACKGROUND_NICENESS = 5 };

void job_queue_push(struct job_queue *queue, struct job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

struct job *job_queue_pop(struct job_queue *queue)
{
    struct job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

static void mailbox_deliver(uv_async_t *wake)
{
    struct mailbox *mailbox = CONTAINER_OF(wake, struct mailbox, wake);
    pthread_mutex_lock(&mailbox->lock);
    struct job_queue jobs = mailbox->jobs;
    mailbox->jobs = (struct job_queue){0};
    pthread_mutex_unlock(&mailbox->lock);
    for (struct job *job; (job = job_queue_pop(&jobs));)
        job->done(job);
}

bool mailbox_open(struct mailbox *mailbox, uv_loop_t *loop, struct error *err)
{
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER};
    int status = uv_async_init(loop, &mailbox->wake, mailbox_deliver);
    return status == 0 || fail_errno(err, -status, "cannot set up the event loop");
}

void mailbox_post(struct mailbox *mailbox, struct job *job)
{
    pthread_mutex_lock(&mailbox->lock);
    job_queue_push(&mailbox->jobs, job);
    pthread_mutex_unlock(&mailbox->lock);
    uv_async_send(&mailbox->wake);
}

/* On Linux both settings belong to the thread. A failure is harmless, so it is ignored. */
static void move_to_background(void)
{
    id_t thread = (id_t)syscall(SYS_gettid);
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + BACKGROUND_NICENESS);
}

static struct job *wait_for_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->taken_ns = 0;
    while (!worker->jobs.first && !worker->stopping)
        pthread_cond_wait(&worker->wake, &worker->lock);
    struct job *job = job_queue_pop(&worker->jobs);
    worker->taken_ns = job ? clock_ns() : 0;
    pthread_mutex_unlock(&worker->lock);
    return job;
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;

    if (worker->options.background)
        move_to_background();
    for (struct job *job; (job = wait_for_job(worker));) {
        job->work(job);
        mailbox_post(worker->mailbox, job);
    }
    return NULL;
}

bool worker_start(struct worker *worker, struct mailbox *mailbox, struct worker_options options,
                  struct error *err)
{
    *worker =
        (struct worker){options, mailbox, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    for (; worker->thread_count < MIN(options.threads, WORKER_MAX_THREADS); worker->thread_count++)
        if (!thread_start(&worker->threads[worker->thread_count], options.name, worker_main, worker,
                          err))
            return false;
    return true;
}

void worker_submit(struct worker *worker, struct job *job)
{
    if (worker->thread_count == 0) {
        job->work(job);
        job->done(job);
        return;
    }
    pthread_mutex_lock(&worker->lock);
    job_queue_push(&worker->jobs, job);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
}

uint64_t worker_busy_ns(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    uint64_t busy_ns = worker->taken_ns ? clock_ns() - worker->taken_ns : 0;
    pthread_mutex_unlock(&worker->lock);
    return busy_ns;
}

void worker_stop(struct worker *worker)
{
    if (worker->thread_count == 0)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->wake);
    while (worker->thread_count > 0)
        pthread_join(worker->threads[--worker->thread_count], NULL);
    mailbox_deliver(&worker->mailbox->wake);
}
