#include "board/remoteproc/supervisor.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

enum {
    FIRST_BOOT_ATTEMPTS = 3,
    CONNECT_RETRY_MS = 5,
    WATCH_MS = 100,
    PING_AFTER_MS = 1000, /* of silence, so that a core that hangs while idle costs no frame */
};

static uint64_t after_ms(int milliseconds)
{
    return clock_ns() + (uint64_t)milliseconds * NS_PER_MS;
}

/* False if the backend closes meanwhile. */
static bool pause_until(struct processor *processor, uint64_t until_ns)
{
    return retry_sleep(&processor->wake, &processor->lock, &processor->closing, until_ns);
}

/* A request that has no body and that a working core never refuses. Needs the turn. */
static bool ask(struct remote_core *core, enum wire_type type, struct wire_reply *reply,
                struct error *err)
{
    struct wire_request request = {.header.type = type};
    return remote_core_call(core, &request, 0, reply, err) &&
           (reply->header.status == WIRE_OK || remote_core_fail_by_refusal(core, reply, err));
}

/* Booting */

static void unpin_memory(struct supervisor *supervisor)
{
    for (uint32_t i = 0; i < supervisor->processor.core_count; i++) {
        struct remote_core *core = supervisor->processor.cores[i];
        remote_core_take_turn(core);
        groups_unpin(supervisor->store, core);
        remote_core_end_turn(core);
    }
}

static bool stop(struct supervisor *supervisor, struct error *err)
{
    struct processor *processor = &supervisor->processor;
    processor_disconnect(processor);
    /* In slices, so that closing need not wait for a processor that does not stop. */
    uint64_t deadline = after_ms(processor->options->boot_timeout_ms);
    while (!rproc_stop(&processor->rproc, after_ms(WATCH_MS), err))
        if (err->code != ERR_DEADLINE_EXCEEDED || clock_ns() > deadline ||
            !pause_until(processor, 0))
            return false;
    unpin_memory(supervisor);
    return true;
}

/* Only the supervisor sends to a core that is not ready, so any later failure is a new one. */
static void forget_failure(struct processor *processor)
{
    pthread_mutex_lock(&processor->lock);
    processor->failed = false;
    for (uint32_t i = 0; i < processor->core_count; i++)
        processor->cores[i]->failed = false;
    pthread_mutex_unlock(&processor->lock);
}

static bool connect_in_time(struct processor *processor, uint64_t deadline_ns, struct error *err)
{
    while (!processor_connect(processor, err)) {
        if (rproc_state(&processor->rproc) == RPROC_CRASHED)
            return fail(
                err, ERR_UNAVAILABLE,
                "%s crashed as it booted; see tidld --doctor, dmesg and its trace0 in debugfs",
                processor->firmware);
        if (err->code != ERR_UNAVAILABLE || clock_ns() > deadline_ns ||
            !pause_until(processor, after_ms(CONNECT_RETRY_MS)))
            return false;
    }
    return true;
}

/* Stopping comes first even on the first boot: other firmware may run, or a dead tidld's. */
static bool boot(struct supervisor *supervisor, struct wire_hello *hello, struct error *err)
{
    struct processor *processor = &supervisor->processor;
    rproc_take(&processor->rproc);
    bool stopped = stop(supervisor, err);
    /* `stop` has waited for every caller, so none can still report the old failure. */
    forget_failure(processor);
    uint64_t deadline = after_ms(processor->options->boot_timeout_ms);
    if (!stopped || !rproc_start(&processor->rproc, processor->firmware, deadline, err) ||
        !connect_in_time(processor, deadline, err))
        return false;
    struct wire_reply reply;
    remote_core_take_turn(processor->cores[0]);
    bool answered = ask(processor->cores[0], WIRE_HELLO, &reply, err);
    remote_core_end_turn(processor->cores[0]);
    if (answered)
        *hello = reply.hello;
    return answered;
}

static bool check_window(const struct wire_hello *hello, struct wire_span region, struct error *err)
{
    struct wire_span window = hello->window;
    if (region.address >= window.address &&
        region.address + region.size <= window.address + window.size)
        return true;
    return fail(
        err, ERR_INVALID_ARGUMENT,
        "the shared region is %#x:%#x, but the firmware maps %#x:%#x; run tidld --fit-firmware",
        region.address, region.size, window.address, window.size);
}

static bool boot_first(struct supervisor *supervisor, struct pool *pool, struct error *err)
{
    struct processor *processor = &supervisor->processor;
    uint64_t deadline = after_ms(processor->options->boot_timeout_ms);
    struct wire_hello hello;
    for (int attempt = 1; !boot(supervisor, &hello, err); attempt++)
        if (attempt == FIRST_BOOT_ATTEMPTS || err->code != ERR_UNAVAILABLE || clock_ns() > deadline)
            return false;
    if (!check_window(&hello, supervisor->store->region.span, err))
        return false;
    if (strcmp(hello.release, TIDLD_VERSION) != 0)
        log_warning("%s is of release %s and tidld of " TIDLD_VERSION "; run tidlctl selftest",
                    processor->firmware, hello.release);
    pthread_mutex_lock(&processor->lock);
    processor->hello = hello;
    pthread_mutex_unlock(&processor->lock);
    while (processor->core_count < hello.core_count)
        if (!processor_add_core(processor, pool, err))
            return false;
    return true;
}

/* Recovering */

static void declare_ready(struct remote_core *core)
{
    pthread_mutex_lock(&core->processor->lock);
    if (!core->failed) {
        if (core->status.restarts)
            log_info("%s is ready again", core->name);
        core->status.state = CORE_READY;
        core->heard_at_ns = clock_ns();
    }
    pthread_mutex_unlock(&core->processor->lock);
}

/* With the turn. A failure marks the core, which brings it back here. */
static void reload(struct supervisor *supervisor, struct remote_core *core)
{
    struct error err;
    if (groups_reload(supervisor->store, core, &err))
        declare_ready(core);
}

static void restart_processor(struct supervisor *supervisor, int failures)
{
    struct processor *processor = &supervisor->processor;
    struct error err;
    /* A failed core may write anywhere, so it is stopped before the pause. */
    stop(supervisor, &err);
    if (!pause_until(processor, clock_ns() + retry_pause_ns(failures, LONGEST_BACKOFF_NS)))
        return;
    struct wire_hello hello;
    if (!boot(supervisor, &hello, &err) ||
        (memcmp(&hello, &processor->hello, sizeof hello) != 0 &&
         !fail(&err, ERR_UNAVAILABLE, "the firmware has changed; restart tidld to use it"))) {
        /* Once for each doubling, not every few seconds for ever. */
        if ((failures & (failures - 1)) == 0)
            log_warning("%s does not restart: %s", processor->rproc.name, err.message);
        processor_fail(processor, &err);
        return;
    }
    for (uint32_t i = 0; i < processor->core_count; i++) {
        struct remote_core *core = processor->cores[i];
        if (core->id >= 0) {
            remote_core_take_turn(core);
            reload(supervisor, core);
            remote_core_end_turn(core);
        }
    }
}

/* A relay answers RESET once it has stopped the core. One that does not is itself at fault. */
static void restart_core(struct supervisor *supervisor, struct remote_core *core)
{
    struct processor *processor = core->processor;
    remote_core_take_turn(core);
    pthread_mutex_lock(&processor->lock);
    core->failed = processor->failed;
    pthread_mutex_unlock(&processor->lock);
    struct error err;
    struct wire_reply reply;
    if (ask(core, WIRE_RESET, &reply, &err)) {
        groups_unpin(supervisor->store, core);
        reload(supervisor, core);
    } else {
        processor_fail(processor, &err);
    }
    remote_core_end_turn(core);
}

static void ping(struct remote_core *core)
{
    struct error err;
    struct wire_reply reply;
    if (!remote_core_take_ready_turn(core, &err))
        return;
    if (ask(core, WIRE_PING, &reply, &err))
        remote_core_note_success(core);
    remote_core_end_turn(core);
}

/* With the lock held: a core that is due for a restart or a ping, else when to look again. */
static struct remote_core *core_in_need(const struct processor *processor, uint64_t *next_ns)
{
    uint64_t now = clock_ns();
    for (uint32_t i = 0; i < processor->core_count; i++) {
        struct remote_core *core = processor->cores[i];
        if (core->id < 0 || (!core->failed && core->serving != core->next_ticket))
            continue;
        uint64_t due =
            core->failed ? core->retry_at_ns : core->heard_at_ns + PING_AFTER_MS * NS_PER_MS;
        if (due <= now)
            return core;
        *next_ns = MIN(*next_ns, due);
    }
    return NULL;
}

static void *watch(void *argument)
{
    struct supervisor *supervisor = argument;
    struct processor *processor = &supervisor->processor;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);

    pthread_mutex_lock(&processor->lock);
    while (!processor->closing) {
        uint64_t next = after_ms(WATCH_MS);
        int failures = processor->failed ? processor->failures : 0;
        struct remote_core *core = failures ? NULL : core_in_need(processor, &next);
        bool core_failed = core && core->failed;
        if (!failures && !core)
            retry_wait(&processor->wake, &processor->lock, next);
        pthread_mutex_unlock(&processor->lock);
        if (failures)
            restart_processor(supervisor, failures);
        else if (core_failed)
            restart_core(supervisor, core);
        else if (core)
            ping(core);
        else
            processor_check_state(processor);
        pthread_mutex_lock(&processor->lock);
    }
    pthread_mutex_unlock(&processor->lock);
    return NULL;
}

bool supervisor_open(struct supervisor *supervisor, struct pool *pool, struct error *err)
{
    struct processor *processor = &supervisor->processor;
    supervisor->before = rproc_usual_settings(&processor->rproc, processor->firmware);
    processor_init(processor);
    if (processor_add_core(processor, pool, err) && boot_first(supervisor, pool, err))
        return true;
    supervisor_close(supervisor);
    return fail_within(err, "%s", processor->rproc.name);
}

bool supervisor_watch(struct supervisor *supervisor, struct error *err)
{
    for (uint32_t i = 0; i < supervisor->processor.core_count; i++)
        if (supervisor->processor.cores[i]->id >= 0)
            declare_ready(supervisor->processor.cores[i]);
    int number = pthread_create(&supervisor->thread, NULL, watch, supervisor);
    supervisor->watching = number == 0;
    return number == 0 || fail_errno(err, number, "cannot start a thread");
}

void supervisor_close(struct supervisor *supervisor)
{
    struct processor *processor = &supervisor->processor;
    pthread_mutex_lock(&processor->lock);
    processor->closing = true;
    pthread_cond_signal(&processor->wake);
    pthread_mutex_unlock(&processor->lock);
    if (supervisor->watching)
        pthread_join(supervisor->thread, NULL);

    struct error err;
    processor_disconnect(processor);
    bool state_unknown = rproc_state(&processor->rproc) == RPROC_UNKNOWN;
    uint64_t deadline = after_ms(state_unknown ? WATCH_MS : processor->options->core_timeout_ms);
    if (!rproc_stop(&processor->rproc, deadline, &err) && supervisor->watching)
        log_warning("%s is not stopped: %s", processor->rproc.name, err.message);
    rproc_give_back(&processor->rproc, &supervisor->before);
    unpin_memory(supervisor);
    processor_destroy(processor);
}
