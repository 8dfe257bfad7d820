/* Starting and stopping the threads, and what they report. */
#include <stdio.h>

#include "base/thread.h"
#include "daemon/scheduler/internal.h"

enum { USUAL_QUEUE_LIMIT = 64, USUAL_RESTART_WAIT_MS = 10000, MOST_HOST_THREADS = 4 };

static struct core_status always_ready(struct backend *backend, int core)
{
    (void)backend, (void)core;
    return (struct core_status){CORE_READY};
}

/* The backend of the host threads, which run a frame's own functions and no layer group. */
static struct backend host = {"host", &(const struct backend_ops){.status = always_ready}};

static void add_core(struct scheduler *scheduler, struct backend *backend, int index, int set_index)
{
    struct core_set *set = &scheduler->core_sets[set_index];
    struct core *core = &scheduler->cores[scheduler->thread_count];
    core->scheduler = scheduler;
    core->backend = backend;
    core->id = scheduler->thread_count++;
    core->index_in_backend = index;
    core->set = set_index;
    sem_init(&core->wake, 0, 0);
    set->backend = backend;
    set->cores[set->count++] = core;
}

static bool add_backend(struct scheduler *scheduler, struct backend *backend, struct error *err)
{
    place_target_add_backend(&scheduler->target, backend);
    for (int i = 0; i < backend->core_count; i++) {
        const struct core_set *set = &scheduler->core_sets[backend->core_kinds[i]];
        if (set->backend && set->backend != backend)
            return fail(err, ERR_INVALID_ARGUMENT, "both the %s and the %s backend have %s cores",
                        set->backend->name, backend->name, core_kind_name(backend->core_kinds[i]));
        add_core(scheduler, backend, i, backend->core_kinds[i]);
    }
    return true;
}

static bool add_cores(struct scheduler *scheduler, struct error *err)
{
    struct backend *const *backends = scheduler->options.backends;
    for (int i = 0; i < SCHEDULER_MAX_BACKENDS; i++)
        scheduler->core_count += backends[i] ? backends[i]->core_count : 0;
    if (scheduler->core_count == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "there are no cores to run on; see --cores");
    /* No source takes the last decoder, so there is one more of those. */
    int finishers = CLAMP(scheduler->options.host_threads, 1, MOST_HOST_THREADS);
    int decoders = finishers + 1;
    scheduler->cores =
        POOL_NEW(&scheduler->pool, struct core, scheduler->core_count + decoders + finishers, err);
    if (!scheduler->cores)
        return false;
    for (int i = 0; i < SCHEDULER_MAX_BACKENDS; i++) {
        if (backends[i] && !add_backend(scheduler, backends[i], err))
            return false;
    }
    for (int i = 0; i < decoders + finishers; i++)
        add_core(scheduler, &host, i, i < decoders ? SET_DECODE : SET_FINISH);
    return true;
}

static bool start_threads(struct scheduler *scheduler, struct error *err)
{
    for (; scheduler->threads_started < scheduler->thread_count; scheduler->threads_started++) {
        struct core *core = &scheduler->cores[scheduler->threads_started];
        char name[16];
        if (core->set < CORE_KIND_COUNT)
            snprintf(name, sizeof name, "core%d-%s", core->id, core_kind_name(core->set));
        else
            snprintf(name, sizeof name, "%s", core->set == SET_DECODE ? "decoder" : "finisher");
        if (!thread_start(&core->thread, name, core_thread, core, err))
            return false;
    }
    scheduler->timer_started =
        thread_start(&scheduler->timer, "timer", scheduler_timer_thread, scheduler, err);
    return scheduler->timer_started;
}

struct scheduler *scheduler_open(const struct scheduler_options *options, struct error *err)
{
    struct pool pool = {0};
    struct scheduler *scheduler = POOL_NEW(&pool, struct scheduler, 1, err);
    if (!scheduler)
        return NULL;
    *scheduler = (struct scheduler){.pool = pool, .options = *options, .timer_due_ns = NEVER_NS};
    if (options->queue_limit <= 0)
        scheduler->options.queue_limit = USUAL_QUEUE_LIMIT;
    if (options->restart_wait_ms <= 0)
        scheduler->options.restart_wait_ms = USUAL_RESTART_WAIT_MS;

    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_cond_init(&scheduler->all_finished, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&scheduler->timer_wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    if (add_cores(scheduler, err) && start_threads(scheduler, err))
        return scheduler;
    scheduler_close(scheduler);
    return NULL;
}

void scheduler_drain(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->draining = true;
    while (scheduler->unfinished > 0)
        pthread_cond_wait(&scheduler->all_finished, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_close(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler_drain(scheduler);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->closing = true;
    pthread_cond_signal(&scheduler->timer_wake);
    pthread_mutex_unlock(&scheduler->lock);
    if (scheduler->timer_started)
        pthread_join(scheduler->timer, NULL);
    for (int i = 0; i < scheduler->thread_count; i++) {
        struct core *core = &scheduler->cores[i];
        sem_post(&core->wake);
        if (i < scheduler->threads_started)
            pthread_join(core->thread, NULL);
        sem_destroy(&core->wake);
    }
    pthread_cond_destroy(&scheduler->timer_wake);
    pthread_cond_destroy(&scheduler->all_finished);
    pthread_mutex_destroy(&scheduler->lock);
    struct pool pool = scheduler->pool;
    pool_free(&pool);
}

const struct place_target *scheduler_target(const struct scheduler *scheduler)
{
    return &scheduler->target;
}

int scheduler_core_count(const struct scheduler *scheduler)
{
    return scheduler->core_count;
}

struct core_report scheduler_core_report(struct scheduler *scheduler, int id)
{
    const struct core *core = &scheduler->cores[id];
    pthread_mutex_lock(&scheduler->lock);
    struct core_report report = {
        .kind = core->set,
        .status = core_status(core),
        .running = core->frame != NULL,
        .runs = core->runs,
        .failures = core->failures,
        .busy_ns = core->busy_ns + (core->frame ? clock_ns() - core->taken_ns : 0),
        .waiting = scheduler->core_sets[core->set].waiting,
    };
    pthread_mutex_unlock(&scheduler->lock);
    return report;
}

struct core_report scheduler_decoder_report(struct scheduler *scheduler, int *threads)
{
    const struct core_set *set = &scheduler->core_sets[SET_DECODE];
    struct core_report sum = {0};
    *threads = set->count;
    for (int i = 0; i < set->count; i++) {
        struct core_report report = scheduler_core_report(scheduler, set->cores[i]->id);
        sum.runs += report.runs;
        sum.busy_ns += report.busy_ns;
        sum.waiting = report.waiting;
    }
    return sum;
}

uint64_t scheduler_stalled_ns(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    uint64_t now_ns = clock_ns(), oldest_ns = now_ns;
    for (int i = 0; i < scheduler->core_count; i++) {
        if (scheduler->cores[i].frame)
            oldest_ns = MIN(oldest_ns, scheduler->cores[i].taken_ns);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return now_ns - oldest_ns;
}
