#include "daemon/lifecycle.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/wording.h"
#include "daemon/infer/observers.h"
#include "daemon/publish/publisher.h"
#include "daemon/rpc/server.h"
#include "daemon/system/systemd.h"

enum {
    TICK_MS = 250,
    DRAIN_TICK_MS = 5,
    LAST_ANSWERS_MS = 2000, /* for clients to read, once the time to drain is over */
    QUIET_TICKS = 4,        /* without a call, before free pages go back to the system */
};

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    struct pool pool;
    uv_loop_t loop;
    struct mailbox mailbox;
    struct service service;
    struct endpoints *endpoints;
    struct rpc_server rpc;
    struct publisher publisher;
    struct http_server *http;
    uv_signal_t signals[COUNT_OF(signal_numbers)];
    uv_timer_t tick, watchdog;
    uint64_t drain_end_ms;
    uint64_t calls_seen;
    int quiet_ticks;
    bool loader_stuck;
    bool announced; /* the service manager has taken READY=1, which a full queue delays */
};

static void trim_when_quiet(struct daemon *daemon)
{
    if (daemon->calls_seen != daemon->service.calls_started ||
        !list_is_empty(&daemon->service.calls))
        daemon->quiet_ticks = 0;
    else if (daemon->quiet_ticks < QUIET_TICKS && ++daemon->quiet_ticks == QUIET_TICKS)
        heap_trim();
    daemon->calls_seen = daemon->service.calls_started;
}

static void tick(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
    rpc_tick(&daemon->rpc);
    http_tick(daemon->http);
    observers_tick(&daemon->service);
    store_tick(daemon->service.store);
    trim_when_quiet(daemon);
    if (!daemon->announced)
        daemon->announced = systemd_notify("READY=1");
}

static void drain_tick(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
    uint64_t now = uv_now(&daemon->loop);
    observers_tick(&daemon->service);
    if (now >= daemon->drain_end_ms)
        calls_cancel(&daemon->service, NULL);
    if (now >= daemon->drain_end_ms + LAST_ANSWERS_MS) {
        rpc_close_connections(&daemon->rpc);
        http_close_connections(daemon->http);
    }
    rpc_tick(&daemon->rpc);
    http_tick(daemon->http);
    if (rpc_is_empty(&daemon->rpc) && http_is_empty(daemon->http))
        uv_stop(&daemon->loop);
}

static void begin_stopping(struct daemon *daemon)
{
    uint64_t now = uv_now(&daemon->loop);
    if (daemon->service.draining) {
        daemon->drain_end_ms = MIN(daemon->drain_end_ms, now);
        return;
    }
    systemd_notify("STOPPING=1");
    daemon->service.draining = true;
    daemon->drain_end_ms = now + (uint64_t)daemon->service.limits->drain_seconds * 1000;
    sockets_close(&daemon->endpoints->rpc);
    stream_listeners_close(&daemon->rpc.listeners);
    http_stop_listening(daemon->http);
    uv_timer_start(&daemon->tick, drain_tick, 0, DRAIN_TICK_MS);
    log_info("stopping");
}

static void reload_tokens(struct service *service)
{
    if (service->options.tokens_path)
        token_reload_start(&service->reload);
    else
        log_info("SIGHUP reads --tokens again, and there is none");
}

static void signalled(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->loop->data;
    if (number == SIGHUP)
        reload_tokens(&daemon->service);
    else
        begin_stopping(daemon);
}

/*
 * A stuck loader is reported and no more. Frames still flow, and the likely cause is the disk, from
 * which a restarted daemon could not read its models either.
 */
static void report_on_loader(struct daemon *daemon)
{
    uint64_t busy_ms = worker_busy_ns(&daemon->service.store->loader) / NS_PER_MS;
    bool stuck = busy_ms >= systemd_watchdog_ms();
    if (stuck == daemon->loader_stuck)
        return;
    daemon->loader_stuck = stuck;
    systemd_notify(stuck ? "STATUS=Serving frames, but changes to models are stuck" : "STATUS=");
    if (stuck)
        log_error("a change to a model has not ended in %llu ms, and others wait for it; frames "
                  "are still served, so check the store's disk before a restart",
                  (unsigned long long)busy_ms);
    else
        log_info("changes to models are moving again");
}

/* Sends nothing while a core hangs, so that the service manager restarts the daemon. */
static void feed_watchdog(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
    report_on_loader(daemon);
    uint64_t stalled_ms = scheduler_stalled_ns(daemon->service.options.scheduler) / NS_PER_MS;
    if (stalled_ms < systemd_watchdog_ms())
        systemd_notify("WATCHDOG=1");
    else
        log_error("a core has made no progress for %llu ms; the watchdog is not fed",
                  (unsigned long long)stalled_ms);
}

static bool catch_signals(struct daemon *daemon, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        int status = uv_signal_init(&daemon->loop, &daemon->signals[i]);
        if (status == 0)
            status = uv_signal_start(&daemon->signals[i], signalled, signal_numbers[i]);
        if (status != 0)
            return fail_errno(err, -status, "cannot catch signals");
    }
    return true;
}

static void mask_signals(int how)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        sigaddset(&set, signal_numbers[i]);
    pthread_sigmask(how, &set, NULL);
}

void daemon_hold_signals(void)
{
    mask_signals(SIG_BLOCK);
}

static void announce_ready(struct daemon *daemon)
{
    const struct service *service = &daemon->service;
    int active = 0;
    for (const struct model *model = service->store->models; model; model = model->next)
        active += model->active && model->active->instance;
    log_info("tidld %s ready with %d active model%s: backend %s, %d cores, %s kernels",
             TIDLD_VERSION, active, plural(active), service->options.backend->name,
             scheduler_core_count(service->options.scheduler), service->options.isa->name);
    daemon->announced = systemd_notify("READY=1");
}

static bool write_pid_file(const char *path, struct error *err)
{
    char line[16];
    snprintf(line, sizeof line, "%d\n", (int)getpid());
    return !path || file_write(path, bytes_of_text(line), err) || fail_within(err, "--pid-file");
}

static bool run(struct daemon *daemon, struct error *err)
{
    if (!rpc_open(&daemon->rpc, &daemon->loop, &daemon->service, &daemon->endpoints->rpc, err) ||
        !publisher_open(&daemon->publisher, &daemon->loop, &daemon->service.budget,
                        &daemon->endpoints->publish, err) ||
        !http_open(&daemon->pool, &daemon->http, &daemon->loop, &daemon->service,
                   &daemon->endpoints->http, err) ||
        !write_pid_file(daemon->endpoints->pid_file, err))
        return false;
    if (daemon->publisher.listeners.count > 0)
        daemon->service.publisher = &daemon->publisher;
    uv_update_time(&daemon->loop);
    uv_timer_init(&daemon->loop, &daemon->tick);
    uv_timer_start(&daemon->tick, tick, TICK_MS, TICK_MS);
    uint64_t watchdog_ms = systemd_watchdog_ms();
    if (watchdog_ms) {
        uv_timer_init(&daemon->loop, &daemon->watchdog);
        uv_timer_start(&daemon->watchdog, feed_watchdog, 0, MAX(watchdog_ms / 2, 1));
    }
    announce_ready(daemon);
    mask_signals(SIG_UNBLOCK);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    mask_signals(SIG_BLOCK);
    /* The loop runs again for a shadow's frame, when the servers that it ticks are gone. */
    uv_timer_stop(&daemon->tick);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

bool daemon_serve(struct service_options options, struct endpoints *endpoints, struct error *err)
{
    struct daemon daemon = {.endpoints = endpoints};
    int status = uv_loop_init(&daemon.loop);
    if (status != 0)
        return fail_errno(err, -status, "cannot set up the event loop");
    daemon.loop.data = &daemon;
    options.mailbox = &daemon.mailbox;

    bool ok = catch_signals(&daemon, err) && mailbox_open(&daemon.mailbox, &daemon.loop, err) &&
              service_open(&daemon.service, &options, err) && run(&daemon, err);

    http_close(daemon.http);
    publisher_close(&daemon.publisher);
    scheduler_drain(options.scheduler);
    service_close(&daemon.service);
    uv_walk(&daemon.loop, close_handle, NULL);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    pool_free(&daemon.pool);
    if (uv_loop_close(&daemon.loop) != 0)
        return fail(err, ERR_INTERNAL, "the event loop still had work at the end");
    return ok;
}
