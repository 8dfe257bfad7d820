#include "daemon/http/driver.h"

enum {
    RUNS_AT_ONCE = 32, /* each reads 8 KB of a body, which is too little for a turn of the loop */
    MAX_USELESS_RUNS = 16,
    LATER_MS = 2,
};

static void run_later(uv_timer_t *later)
{
    http_driver_run(later->data);
}

static void run_soon(uv_idle_t *soon)
{
    http_driver_run(soon->data);
}

static void run_on_events(uv_poll_t *events, int status, int which)
{
    (void)status, (void)which;
    http_driver_run(events->data);
}

void http_driver_wake(struct http_driver *driver)
{
    uv_idle_start(&driver->soon, run_soon);
}

/*
 * A request that overflows its connection's block, say in a chunk's size line, can leave the
 * library asking to run without end. It must not take a processor until --slow-seconds are over.
 */
void http_driver_run(struct http_driver *driver)
{
    uv_idle_stop(&driver->soon);
    for (int i = 0; i < RUNS_AT_ONCE; i++) {
        MHD_run(driver->library);
        MHD_UNSIGNED_LONG_LONG wait_ms;
        if (MHD_get_timeout(driver->library, &wait_ms) != MHD_YES || wait_ms > 0) {
            driver->useless_runs = 0;
            return;
        }
        if (driver->useless_runs == MAX_USELESS_RUNS) {
            uv_timer_start(&driver->later, run_later, LATER_MS, 0);
            return;
        }
        driver->useless_runs++;
    }
    http_driver_wake(driver);
}

bool http_driver_open(struct http_driver *driver, uv_loop_t *loop, struct MHD_Daemon *library,
                      struct error *err)
{
    if (!library)
        return fail(err, ERR_UNAVAILABLE, "cannot start libmicrohttpd");
    driver->library = library;
    uv_idle_init(loop, &driver->soon);
    uv_timer_init(loop, &driver->later);
    int events = MHD_get_daemon_info(library, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int status = uv_poll_init(loop, &driver->events, events);
    if (status != 0)
        return fail_errno(err, -status, "cannot watch libmicrohttpd");
    driver->events.data = driver->soon.data = driver->later.data = driver;
    uv_poll_start(&driver->events, UV_READABLE, run_on_events);
    return true;
}

void http_driver_close(struct http_driver *driver)
{
    if (!driver->library)
        return;
    if (driver->events.data)
        uv_close((uv_handle_t *)&driver->events, NULL);
    MHD_stop_daemon(driver->library);
    uv_close((uv_handle_t *)&driver->later, NULL);
    uv_close((uv_handle_t *)&driver->soon, NULL);
}
