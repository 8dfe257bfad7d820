/* The running daemon: its loop, its signals, and the way it stops. */
#pragma once

#include "daemon/http/server.h"

struct endpoints {
    struct sockets rpc, publish;
    struct http_options http;
    const char *pid_file; /* or NULL */
};

/*
 * Call it before any thread starts. Signals then reach only the running loop, and none kills the
 * daemon while it starts its cores or tidies up.
 */
void daemon_hold_signals(void);

/*
 * Opens the service and serves the sockets until SIGTERM or SIGINT. Then new calls are refused and
 * accepted ones answered; frames that still wait after --drain-seconds, or at a second signal, get
 * an error. Fails only in starting.
 */
bool daemon_serve(struct service_options options, struct endpoints *endpoints, struct error *err);
