#include "board/ti_opencl/core.h"

#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"

#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define IDLE_CHECK_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_S)

/* A core that has failed this often in a row is shown as offline between its restarts. */
enum { FAILURES_UNTIL_OFFLINE = 6 };

#define CORE_FORMAT "%s%d"
#define CORE_ARGS(core) core_kind_name((core)->claim.kind), (core)->claim.index

static bool spoils_worker(const struct error *err)
{
    return err->code == ERR_UNAVAILABLE || err->code == ERR_DEADLINE_EXCEEDED;
}

static bool start_worker(struct ti_core *core, struct error *err)
{
    struct ti_inventory inventory;
    if (!ti_process_start(&core->process, core->options, &inventory, err))
        return false;
    struct ti_request request = {TI_CLAIM, .claim = core->claim};
    struct ti_reply reply;
    if (ti_process_ask(&core->process, request, ti_timeout_ns(core->options), err) &&
        ti_process_reply(&core->process, &reply, err))
        return true;
    ti_process_stop(&core->process, NS_PER_S);
    return false;
}

/*
 * A new worker does not touch its core until the first load, and cannot reset one that is stuck.
 * Without this such a core would look ready, and hold up a frame and every swap after each restart.
 */
static bool core_answers(struct ti_core *core, struct error *err)
{
    struct pool pool = {0};
    struct ti_group *group = ti_group_create_sample(&pool, core->claim.kind, err);
    bool answers = group && (ti_group_load(group, &core->process, TI_USUAL_HISTORY, false,
                                           ti_timeout_ns(core->options), err) ||
                             !spoils_worker(err));
    if (group)
        ti_group_destroy(group);
    pool_free(&pool);
    return answers;
}

/* With the lock held. */
static void hand_to_keeper(struct ti_core *core, const char *why)
{
    log_warning(CORE_FORMAT " failed, and will be restarted: %s", CORE_ARGS(core), why);
    core->held = 0;
    core->state = CORE_RESTARTING;
    pthread_cond_signal(&core->changed);
}

static void wait_until(struct ti_core *core, uint64_t until_ns)
{
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_timedwait(&core->changed, &core->lock, &until);
}

/* Waits until the core needs a new worker and `not_before_ns` has come. False when closing. */
static bool wait_for_work(struct ti_core *core, uint64_t not_before_ns)
{
    pthread_mutex_lock(&core->lock);
    while (!core->closing && core->state == CORE_READY) {
        if (ti_process_has_ended(&core->process))
            hand_to_keeper(core, "the worker ended while idle");
        else
            wait_until(core, clock_ns() + IDLE_CHECK_NS);
    }
    while (!core->closing && clock_ns() < not_before_ns)
        wait_until(core, not_before_ns);
    bool closing = core->closing;
    pthread_mutex_unlock(&core->lock);
    return !closing;
}

static void remove_worker(struct ti_core *core)
{
    int status = ti_process_stop(&core->process, 200 * NS_PER_MS);
    if (WIFSIGNALED(status))
        log_info("the worker of " CORE_FORMAT " ended by signal %d", CORE_ARGS(core),
                 WTERMSIG(status));
    else if (status != 0)
        log_info("the worker of " CORE_FORMAT " exited with status %d", CORE_ARGS(core),
                 WEXITSTATUS(status));
}

static void *keep(void *argument)
{
    struct ti_core *core = argument;
    while (wait_for_work(core, 0)) {
        remove_worker(core);
        if (core->failures >= FAILURES_UNTIL_OFFLINE)
            core->state = CORE_OFFLINE;
        uint64_t pause_ns = MIN(FIRST_PAUSE_NS << MIN(core->failures, 16), LONGEST_PAUSE_NS);
        if (!wait_for_work(core, core->failures++ ? clock_ns() + pause_ns : 0))
            break;
        struct error err;
        if (!start_worker(core, &err) || !core_answers(core, &err)) {
            log_warning(CORE_FORMAT " did not restart: %s", CORE_ARGS(core), err.message);
            continue;
        }
        log_info(CORE_FORMAT " has a new worker", CORE_ARGS(core));
        core->restarts++;
        core->state = CORE_READY;
    }
    return NULL;
}

bool ti_core_open(struct ti_core *core, const struct ti_opencl_options *options,
                  const struct ti_launcher *launcher, struct ti_claim claim, struct error *err)
{
    *core = (struct ti_core){
        .options = options, .claim = claim, .process = {launcher}, .state = CORE_READY};
    if (!start_worker(core, err))
        return fail_within(err, CORE_FORMAT, CORE_ARGS(core));

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&core->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&core->lock, NULL);
    int failure = pthread_create(&core->keeper, NULL, keep, core);
    if (!failure)
        return true;
    ti_process_stop(&core->process, ti_timeout_ns(options));
    return fail(err, ERR_UNAVAILABLE, "cannot start a thread: %s", strerror(failure));
}

void ti_core_close(struct ti_core *core)
{
    pthread_mutex_lock(&core->lock);
    core->closing = true;
    pthread_cond_signal(&core->changed);
    pthread_mutex_unlock(&core->lock);
    pthread_join(core->keeper, NULL);
    if (core->state == CORE_READY)
        ti_process_stop(&core->process, ti_timeout_ns(core->options));
    else
        remove_worker(core);
    pthread_cond_destroy(&core->changed);
    pthread_mutex_destroy(&core->lock);
}

static bool is_ready(const struct ti_core *core, struct error *err)
{
    return core->state == CORE_READY ||
           fail(err, ERR_UNAVAILABLE, CORE_FORMAT " is being restarted", CORE_ARGS(core));
}

/* With the lock held. Returns false. */
static bool note_failure(struct ti_core *core, struct error *err)
{
    core->held = 0;
    if (spoils_worker(err)) {
        err->code = ERR_UNAVAILABLE;
        hand_to_keeper(core, err->message);
    }
    return fail_within(err, CORE_FORMAT, CORE_ARGS(core));
}

/* With the lock held. */
static bool load(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                 bool trace, struct error *err)
{
    if (!ti_group_load(group, &core->process, history, trace, ti_timeout_ns(core->options), err))
        return note_failure(core, err);
    core->held = group->serial;
    core->held_with_trace = trace;
    return true;
}

/* With the lock held. A trace needs the group loaded in another way, and it then stays so. */
static bool run(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                struct group_job *job, struct error *err)
{
    bool trace = ti_group_is_traced(group, job);
    bool holds = core->held == group->serial && (core->held_with_trace || !trace);
    if (!holds && !load(core, group, history, trace, err))
        return false;
    uint64_t timeout_ns =
        (uint64_t)core->options->timeout_ms * NS_PER_MS + 4 * group->prepared.spec.estimated_ns;
    if (!ti_group_run(group, &core->process, job, timeout_ns, err))
        return note_failure(core, err);
    core->failures = 0;
    return true;
}

bool ti_core_load(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                  struct error *err)
{
    pthread_mutex_lock(&core->lock);
    bool loaded = is_ready(core, err) && load(core, group, history, false, err);
    pthread_mutex_unlock(&core->lock);
    return loaded;
}

bool ti_core_run(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                 struct group_job *job, struct error *err)
{
    pthread_mutex_lock(&core->lock);
    bool ran = is_ready(core, err) && run(core, group, history, job, err);
    pthread_mutex_unlock(&core->lock);
    return ran;
}

void ti_core_forget(struct ti_core *core)
{
    pthread_mutex_lock(&core->lock);
    core->held = 0;
    pthread_mutex_unlock(&core->lock);
}
