#include "board/ti_opencl/supervisor.h"

#include "base/log.h"
#include "board/retry.h"
#include "board/ti_opencl/processors.h"

#define IDLE_CHECK_NS (250 * NS_PER_MS)
#define BOOT_CHECK_NS (500 * NS_PER_MS)
#define BOOT_TIMEOUT_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (5 * NS_PER_S)
/* Each new try for a core that stays dead interrupts the working ones. */
#define LONGEST_RETRY_NS (600 * NS_PER_S)

enum { REPAIRS_UNTIL_OFFLINE = 3, DOUBLINGS_PER_REPAIR = 3 };

static void take_all_down(struct ti_supervisor *supervisor)
{
    for (int i = 0; i < supervisor->core_count; i++)
        if (supervisor->cores[i].state == CORE_READY)
            supervisor->cores[i].state = CORE_RESTARTING;
}

static bool any_needs_reset(const struct ti_supervisor *supervisor)
{
    for (int i = 0; i < supervisor->core_count; i++)
        if (supervisor->cores[i].needs_reset)
            return true;
    return false;
}

void ti_supervisor_note_failure(struct ti_supervisor *supervisor, struct ti_core *core)
{
    if (core->state == CORE_READY)
        return;
    pthread_mutex_lock(&supervisor->lock);
    if (core->needs_reset)
        take_all_down(supervisor);
    supervisor->repair_at_ns =
        clock_ns() + retry_pause_ns(++supervisor->failures, LONGEST_PAUSE_NS);
    pthread_cond_signal(&supervisor->wake);
    pthread_mutex_unlock(&supervisor->lock);
}

/* False if the backend closes meanwhile. */
static bool pause_for(struct ti_supervisor *supervisor, uint64_t pause_ns)
{
    return retry_sleep(&supervisor->wake, &supervisor->lock, &supervisor->closing,
                       clock_ns() + pause_ns);
}

/* Workers are killed outright: one that notices a lost DSP would try a reset of its own. */
static void reset(struct ti_supervisor *supervisor, unsigned kinds)
{
    take_all_down(supervisor);
    for (int i = 0; i < supervisor->core_count; i++) {
        struct ti_core *core = &supervisor->cores[i];
        ti_core_remove_worker(core, 0);
        if (atomic_exchange(&core->needs_reset, false))
            kinds |= TI_KIND_BIT(core->claim.kind);
    }
    struct error err;
    if (!ti_processors_reset(supervisor->options->root, kinds, &err))
        log_warning("cannot reset %s", err.message);
}

/* The runtime gives up at once while a core is still booting. */
static bool start_worker(struct ti_supervisor *supervisor, struct ti_core *core,
                         uint64_t booted_by_ns, struct error *err)
{
    while (!ti_core_start_worker(core, err))
        if (err->code != ERR_UNAVAILABLE || clock_ns() > booted_by_ns ||
            !pause_for(supervisor, BOOT_CHECK_NS))
            return false;
    return true;
}

static bool restart_core(struct ti_supervisor *supervisor, struct ti_core *core,
                         uint64_t booted_by_ns, struct error *err)
{
    ti_core_remove_worker(core, ti_process_grace_ns(&core->process, core->options));
    if (!start_worker(supervisor, core, booted_by_ns, err) || !ti_core_answers(core, err)) {
        log_warning(TI_CORE_FORMAT " did not restart: %s", TI_CORE_ARGS(core), err->message);
        return false;
    }
    log_info(TI_CORE_FORMAT " has a new worker", TI_CORE_ARGS(core));
    core->restarts++;
    pthread_mutex_lock(&supervisor->lock);
    if (!any_needs_reset(supervisor))
        core->state = CORE_READY;
    pthread_mutex_unlock(&supervisor->lock);
    return true;
}

/* A core that hangs at its load blocks every later start, so those that failed most go last. */
static int order_restarts(const struct ti_supervisor *supervisor, int order[BACKEND_MAX_CORES])
{
    const int *failed = supervisor->failed_starts;
    int count = 0;
    for (int i = 0; i < supervisor->core_count; i++) {
        if (supervisor->cores[i].state == CORE_READY)
            continue;
        int at = count++;
        for (; at > 0 && failed[order[at - 1]] > failed[i]; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    return count;
}

static bool restart_cores(struct ti_supervisor *supervisor, uint64_t booted_by_ns)
{
    int order[BACKEND_MAX_CORES], count = order_restarts(supervisor, order);
    bool all_started = true;
    for (int i = 0; i < count && pause_for(supervisor, 0) && !any_needs_reset(supervisor); i++) {
        struct error err;
        bool started = restart_core(supervisor, &supervisor->cores[order[i]], booted_by_ns, &err);
        supervisor->failed_starts[order[i]] = started ? 0 : supervisor->failed_starts[order[i]] + 1;
        all_started &= started;
        if (!started && err.code == ERR_DEADLINE_EXCEEDED)
            break;
    }
    return all_started;
}

static void repair(struct ti_supervisor *supervisor)
{
    uint64_t booted_by_ns = 0;
    if (supervisor->failed_repairs || any_needs_reset(supervisor)) {
        reset(supervisor, supervisor->failed_repairs ? TI_ALL_KINDS : 0);
        booted_by_ns = clock_ns() + BOOT_TIMEOUT_NS;
    }
    if (restart_cores(supervisor, booted_by_ns)) {
        supervisor->failed_repairs = 0;
        return;
    }
    int failed = ++supervisor->failed_repairs;
    for (int i = 0; failed >= REPAIRS_UNTIL_OFFLINE && i < supervisor->core_count; i++)
        if (supervisor->failed_starts[i])
            supervisor->cores[i].state = CORE_OFFLINE;
    supervisor->retry_at_ns =
        clock_ns() + retry_pause_ns(failed * DOUBLINGS_PER_REPAIR, LONGEST_RETRY_NS);
}

/* With the lock held. A core that has only just failed does not share a dead core's long pause. */
static uint64_t next_repair_ns(struct ti_supervisor *supervisor)
{
    uint64_t due_ns = UINT64_MAX;
    for (int i = 0; i < supervisor->core_count; i++) {
        ti_core_check_worker(&supervisor->cores[i]);
        if (supervisor->cores[i].state != CORE_READY)
            due_ns = MIN(due_ns, supervisor->failed_starts[i] ? supervisor->retry_at_ns
                                                              : supervisor->repair_at_ns);
    }
    return due_ns;
}

static void *supervise(void *argument)
{
    struct ti_supervisor *supervisor = argument;
    pthread_mutex_lock(&supervisor->lock);
    while (!supervisor->closing) {
        uint64_t due_ns = next_repair_ns(supervisor);
        if (clock_ns() < due_ns) {
            retry_wait(&supervisor->wake, &supervisor->lock,
                       MIN(due_ns, clock_ns() + IDLE_CHECK_NS));
            continue;
        }
        pthread_mutex_unlock(&supervisor->lock);
        repair(supervisor);
        pthread_mutex_lock(&supervisor->lock);
    }
    pthread_mutex_unlock(&supervisor->lock);
    return NULL;
}

bool ti_supervisor_start(struct ti_supervisor *supervisor, struct ti_core *cores, int core_count,
                         struct error *err)
{
    *supervisor = (struct ti_supervisor){cores[0].options, cores, core_count};
    pthread_mutex_init(&supervisor->lock, NULL);
    retry_init_condition(&supervisor->wake);
    int failure = pthread_create(&supervisor->thread, NULL, supervise, supervisor);
    return !failure || fail_errno(err, failure, "cannot start a thread");
}

void ti_supervisor_stop(struct ti_supervisor *supervisor)
{
    pthread_mutex_lock(&supervisor->lock);
    supervisor->closing = true;
    pthread_cond_signal(&supervisor->wake);
    pthread_mutex_unlock(&supervisor->lock);
    pthread_join(supervisor->thread, NULL);
    pthread_cond_destroy(&supervisor->wake);
    pthread_mutex_destroy(&supervisor->lock);
}
