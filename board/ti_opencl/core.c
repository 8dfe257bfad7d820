#include "board/ti_opencl/core.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"

static bool needs_new_worker(const struct error *err)
{
    return err->code == ERR_UNAVAILABLE || err->code == ERR_DEADLINE_EXCEEDED;
}

bool ti_core_start_worker(struct ti_core *core, struct error *err)
{
    struct ti_inventory inventory;
    if (!ti_process_start(&core->process, core->options, &inventory, err))
        return false;
    struct ti_request request = {TI_CLAIM, .claim = core->claim};
    struct ti_reply reply;
    if (ti_process_ask(&core->process, request, ti_process_timeout_ns(core->options), err) &&
        ti_process_reply(&core->process, &reply, err))
        return true;
    ti_process_stop(&core->process, ti_process_grace_ns(&core->process, core->options));
    return false;
}

bool ti_core_answers(struct ti_core *core, struct error *err)
{
    struct pool pool = {0};
    struct ti_group *group = ti_group_create_sample(&pool, core->claim.kind, err);
    bool answers = group && (ti_group_load(group, &core->process, TI_USUAL_HISTORY, false,
                                           ti_process_timeout_ns(core->options), err) ||
                             !needs_new_worker(err));
    if (group)
        ti_group_destroy(group);
    pool_free(&pool);
    return answers;
}

void ti_core_remove_worker(struct ti_core *core, uint64_t grace_ns)
{
    pthread_mutex_lock(&core->lock);
    core->held = 0;
    pthread_mutex_unlock(&core->lock);
    int status = ti_process_stop(&core->process, grace_ns);
    if (WIFSIGNALED(status))
        log_info("the worker of " TI_CORE_FORMAT " ended by signal %d", TI_CORE_ARGS(core),
                 WTERMSIG(status));
    else if (status != 0)
        log_info("the worker of " TI_CORE_FORMAT " exited with status %d", TI_CORE_ARGS(core),
                 WEXITSTATUS(status));
}

bool ti_core_open(struct ti_core *core, const struct ti_opencl_options *options,
                  const struct ti_launcher *launcher, struct ti_claim claim, struct error *err)
{
    *core = (struct ti_core){.options = options,
                             .claim = claim,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .process = {launcher},
                             .state = CORE_READY};
    return ti_core_start_worker(core, err) || fail_within(err, TI_CORE_FORMAT, TI_CORE_ARGS(core));
}

void ti_core_close(struct ti_core *core)
{
    ti_core_remove_worker(core,
                          core->state == CORE_READY ? ti_process_timeout_ns(core->options) : 0);
    pthread_mutex_destroy(&core->lock);
}

/* With the lock held. */
static void take_down(struct ti_core *core, const char *why)
{
    log_warning(TI_CORE_FORMAT " failed, and will be restarted: %s", TI_CORE_ARGS(core), why);
    core->state = CORE_RESTARTING;
}

/* With the lock held. */
static void check_worker(struct ti_core *core)
{
    if (core->state == CORE_READY && ti_process_has_ended(&core->process))
        take_down(core, "the worker ended while idle");
}

void ti_core_check_worker(struct ti_core *core)
{
    if (pthread_mutex_trylock(&core->lock) == 0) {
        check_worker(core);
        pthread_mutex_unlock(&core->lock);
    }
}

/* With the lock held. */
static bool is_ready(struct ti_core *core, struct error *err)
{
    check_worker(core);
    return core->state == CORE_READY ||
           fail(err, ERR_UNAVAILABLE, TI_CORE_FORMAT " is being restarted", TI_CORE_ARGS(core));
}

/* With the lock held. Returns false. */
static bool note_failure(struct ti_core *core, struct error *err)
{
    core->held = 0;
    if (needs_new_worker(err)) {
        err->code = ERR_UNAVAILABLE;
        core->needs_reset = !core->process.replied;
        take_down(core, err->message);
    }
    return fail_within(err, TI_CORE_FORMAT, TI_CORE_ARGS(core));
}

/* With the lock held. */
static bool load(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                 bool trace, struct error *err)
{
    if (!ti_group_load(group, &core->process, history, trace, ti_process_timeout_ns(core->options),
                       err))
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
    return ti_group_run(group, &core->process, job, timeout_ns, err) || note_failure(core, err);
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
