/* Runs libmicrohttpd, which has no thread, from the daemon's loop. */
#pragma once

#include <microhttpd.h>
#include <uv.h>

#include "base/error.h"

struct http_driver {
    struct MHD_Daemon *library;
    uv_poll_t events; /* of the library's epoll descriptor */
    uv_idle_t soon;   /* runs the library again, once the loop has served the others */
    uv_timer_t later; /* in its place, if the library has kept asking to run and done nothing */
    int useless_runs; /* the library's handler sets it to 0 */
};

/* Takes the library over. Call http_driver_close even after a failure. */
bool http_driver_open(struct http_driver *driver, uv_loop_t *loop, struct MHD_Daemon *library,
                      struct error *err);

/* The driver must stay in place until the loop has run again. A zeroed one may be closed. */
void http_driver_close(struct http_driver *driver);

/* Has the library run soon, as it must after a connection is added or resumed. */
void http_driver_wake(struct http_driver *driver);
void http_driver_run(struct http_driver *driver);
