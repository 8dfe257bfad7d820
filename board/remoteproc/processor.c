#include "board/remoteproc/processor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "board/remoteproc/reply.h"

enum {
    FAILURES_UNTIL_OFFLINE = 8,
    STATE_CHECK_MS = 20, /* while a reply is awaited */
    WAKE_SIGNAL = SIGURG,
};

static void ignore_signal(int number)
{
    (void)number;
}

void processor_init(struct processor *processor)
{
    /* Without SA_RESTART, so that it ends the receiver's read. */
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    pthread_mutex_init(&processor->lock, NULL);
    pthread_mutex_init(&processor->endpoint_lock, NULL);
    retry_init_condition(&processor->wake);
    processor->endpoint = ENDPOINT_CLOSED;
}

void processor_destroy(struct processor *processor)
{
    for (uint32_t i = 0; i < processor->core_count; i++)
        pthread_cond_destroy(&processor->cores[i]->changed);
    pthread_cond_destroy(&processor->wake);
    pthread_mutex_destroy(&processor->endpoint_lock);
    pthread_mutex_destroy(&processor->lock);
}

bool processor_add_core(struct processor *processor, struct pool *pool, struct error *err)
{
    struct remote_core *core = POOL_NEW(pool, struct remote_core, 1, err);
    if (!core)
        return false;
    core->processor = processor;
    core->id = -1;
    core->status.state = CORE_RESTARTING;
    snprintf(core->name, sizeof core->name, "%s", processor->rproc.name);
    retry_init_condition(&core->changed);
    pthread_mutex_lock(&processor->lock);
    core->failed = processor->failed;
    core->index = processor->core_count;
    processor->cores[processor->core_count++] = core;
    pthread_mutex_unlock(&processor->lock);
    return true;
}

/* Failures. These have the lock held. */

static void mark_failed(struct remote_core *core, int failures, const struct error *why)
{
    if (!core->failed)
        core->failure = *why;
    if (core->status.state == CORE_READY) {
        core->status.restarts++;
        log_warning("%s failed, and will be restarted: %s", core->name, why->message);
    }
    core->status.state = failures < FAILURES_UNTIL_OFFLINE ? CORE_RESTARTING : CORE_OFFLINE;
    core->failed = true;
    pthread_cond_broadcast(&core->changed);
    pthread_cond_signal(&core->processor->wake);
}

static void fail_whole(struct processor *processor, const struct error *why)
{
    if (processor->failed || processor->closing)
        return;
    processor->failed = true;
    processor->failures++;
    for (uint32_t i = 0; i < processor->core_count; i++)
        mark_failed(processor->cores[i], processor->failures, why);
}

/* A core behind a relay is restarted alone. Any other is its processor. */
static void fail_one(struct remote_core *core, const struct error *why)
{
    if (!core->processor->hello.relay) {
        fail_whole(core->processor, why);
    } else if (!core->failed && !core->processor->closing) {
        core->retry_at_ns = clock_ns() + retry_pause_ns(++core->failures, LONGEST_BACKOFF_NS);
        mark_failed(core, core->failures, why);
    }
}

void processor_fail(struct processor *processor, const struct error *why)
{
    pthread_mutex_lock(&processor->lock);
    fail_whole(processor, why);
    pthread_mutex_unlock(&processor->lock);
}

void processor_check_state(struct processor *processor)
{
    enum rproc_state state = rproc_state(&processor->rproc);
    if (state == RPROC_CRASHED || state == RPROC_OFFLINE) {
        struct error why;
        error_set(&why, ERR_UNAVAILABLE, state == RPROC_CRASHED ? "it crashed" : "it was stopped");
        processor_fail(processor, &why);
    }
}

void remote_core_note_success(struct remote_core *core)
{
    pthread_mutex_lock(&core->processor->lock);
    if (!core->failed)
        core->failures = core->processor->failures = 0;
    pthread_mutex_unlock(&core->processor->lock);
}

bool remote_core_fail(struct remote_core *core, struct error *err)
{
    pthread_mutex_lock(&core->processor->lock);
    fail_one(core, err);
    pthread_mutex_unlock(&core->processor->lock);
    err->code = ERR_UNAVAILABLE;
    /* Until its first boot a core has no name but its processor's, which the caller gives. */
    return core->id >= 0 && fail_within(err, "%s failed", core->name);
}

bool remote_core_fail_by_refusal(struct remote_core *core, const struct wire_reply *reply,
                                 struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "%s%s",
              reply->header.status == WIRE_CORE_LOST ? "" : "it says: ", reply->reason);
    return remote_core_fail(core, err);
}

/* The receiver */

static void deliver(struct processor *processor, struct bytes message)
{
    struct error err;
    struct wire_header header;
    if (!reply_check_header(message, &header, &err)) {
        fail_whole(processor, &err);
        return;
    }
    if (header.core >= processor->core_count) {
        error_set(&err, ERR_UNAVAILABLE, "a bad reply: there is no core %u", header.core);
        fail_whole(processor, &err);
        return;
    }
    struct remote_core *core = processor->cores[header.core];
    if (core->failed || (core->abandoned && header.sequence == core->abandoned))
        return;
    if (header.sequence == 0 && header.status == WIRE_CORE_LOST) {
        /* A crash that is reported during a RESET happened before it. */
        error_set(&err, ERR_UNAVAILABLE, "it crashed");
        if (!core->asked.sequence || core->asked.type != WIRE_RESET)
            fail_one(core, &err);
    } else if (!core->asked.sequence || core->answered) {
        error_set(&err, ERR_UNAVAILABLE, "a bad reply: nothing was asked");
        fail_one(core, &err);
    } else if (!reply_check(message, &core->asked, &core->reply, &err)) {
        fail_one(core, &err);
    } else {
        core->answered = true;
        pthread_cond_broadcast(&core->changed);
    }
}

static void *read_replies(void *argument)
{
    struct processor *processor = argument;
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, WAKE_SIGNAL);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);

    while (!processor->stop_receiving) {
        uint8_t message[WIRE_MAX_BYTES];
        ssize_t size = rpmsg_endpoint_receive(&processor->endpoint, message, sizeof message);
        if (size >= 0) {
            pthread_mutex_lock(&processor->lock);
            deliver(processor, (struct bytes){message, (size_t)size});
            pthread_mutex_unlock(&processor->lock);
        } else if (errno != EINTR) {
            struct error why;
            error_set(&why, ERR_UNAVAILABLE, "its endpoint closed: %s", strerror(errno));
            processor_fail(processor, &why);
            break;
        }
    }
    return NULL;
}

bool processor_connect(struct processor *processor, struct error *err)
{
    const struct remoteproc_options *options = processor->options;
    struct rpmsg_endpoint endpoint;
    if (!rpmsg_endpoint_open(&endpoint, &processor->rproc, options->rpmsg, options->rpmsg_family,
                             err))
        return false;
    pthread_mutex_lock(&processor->endpoint_lock);
    processor->endpoint = endpoint;
    pthread_mutex_unlock(&processor->endpoint_lock);

    processor->stop_receiving = false;
    int number = pthread_create(&processor->receiver, NULL, read_replies, processor);
    processor->has_receiver = number == 0;
    if (number == 0)
        return true;
    processor_disconnect(processor);
    return fail_errno(err, number, "cannot start a thread");
}

void processor_disconnect(struct processor *processor)
{
    /* A signal that comes just before the read is lost, so it is repeated. */
    processor->stop_receiving = true;
    while (processor->has_receiver) {
        pthread_kill(processor->receiver, WAKE_SIGNAL);
        clock_sleep_until(clock_ns() + NS_PER_MS);
        processor->has_receiver = pthread_tryjoin_np(processor->receiver, NULL) != 0;
    }
    pthread_mutex_lock(&processor->endpoint_lock);
    rpmsg_endpoint_close(&processor->endpoint);
    pthread_mutex_unlock(&processor->endpoint_lock);
}

/* Callers */

struct core_status remote_core_status(struct remote_core *core)
{
    pthread_mutex_lock(&core->processor->lock);
    struct core_status status = core->status;
    pthread_mutex_unlock(&core->processor->lock);
    return status;
}

void remote_core_take_turn(struct remote_core *core)
{
    pthread_mutex_lock(&core->processor->lock);
    for (uint32_t ticket = core->next_ticket++; core->serving != ticket;)
        pthread_cond_wait(&core->changed, &core->processor->lock);
    pthread_mutex_unlock(&core->processor->lock);
}

void remote_core_end_turn(struct remote_core *core)
{
    pthread_mutex_lock(&core->processor->lock);
    core->serving++;
    pthread_cond_broadcast(&core->changed);
    pthread_mutex_unlock(&core->processor->lock);
}

bool remote_core_take_ready_turn(struct remote_core *core, struct error *err)
{
    if (remote_core_status(core).state == CORE_READY) {
        remote_core_take_turn(core);
        if (remote_core_status(core).state == CORE_READY)
            return true;
        remote_core_end_turn(core);
    }
    return fail(err, ERR_UNAVAILABLE, "%s is being restarted; try again", core->name);
}

/* The receiver needs the processor's lock, so this runs without it. */
static void send_request(struct processor *processor, struct wire_request *request)
{
    struct error err;
    pthread_mutex_lock(&processor->endpoint_lock);
    request->header.reply_to = processor->endpoint.reply_to;
    bool sent = rpmsg_endpoint_send(&processor->endpoint, request, sizeof *request, &err);
    pthread_mutex_unlock(&processor->endpoint_lock);
    if (!sent)
        processor_fail(processor, &err);
}

static bool is_waiting(const struct remote_core *core)
{
    return !core->answered && !core->failed && !core->processor->closing;
}

/* With the lock held. */
static bool await_reply(struct remote_core *core, uint64_t allowed_ns, struct error *err)
{
    struct processor *processor = core->processor;
    uint64_t deadline = clock_ns() + allowed_ns;
    while (is_waiting(core)) {
        if (clock_ns() >= deadline)
            return fail(err, ERR_UNAVAILABLE, "no reply within %llu ms",
                        (unsigned long long)(allowed_ns / NS_PER_MS));
        retry_wait(&core->changed, &processor->lock, clock_ns() + STATE_CHECK_MS * NS_PER_MS);
        if (is_waiting(core)) {
            pthread_mutex_unlock(&processor->lock);
            processor_check_state(processor);
            pthread_mutex_lock(&processor->lock);
        }
    }
    if (core->answered)
        return true;
    return fail(err, ERR_UNAVAILABLE, "%s",
                core->failed ? core->failure.message : "tidld is stopping");
}

bool remote_core_call(struct remote_core *core, struct wire_request *request, uint64_t work_ns,
                      struct wire_reply *reply, struct error *err)
{
    struct processor *processor = core->processor;
    pthread_mutex_lock(&processor->lock);
    processor->sequence = processor->sequence % UINT32_MAX + 1;
    request->header = (struct wire_header){WIRE_MAGIC, WIRE_VERSION, request->header.type,
                                           core->index, processor->sequence};
    core->asked = request->header;
    core->answered = false;
    bool waiting = is_waiting(core);
    pthread_mutex_unlock(&processor->lock);

    if (waiting)
        send_request(processor, request);

    pthread_mutex_lock(&processor->lock);
    bool answered =
        await_reply(core, work_ns + (uint64_t)processor->options->core_timeout_ms * NS_PER_MS, err);
    if (answered) {
        *reply = core->reply;
        core->heard_at_ns = clock_ns();
    } else {
        core->abandoned = core->asked.sequence;
    }
    core->asked.sequence = 0;
    pthread_mutex_unlock(&processor->lock);
    return answered || remote_core_fail(core, err);
}
