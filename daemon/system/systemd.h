/* Talking to a service manager, by systemd's conventions. Without one, nothing happens. */
#pragma once

#include "base/error.h"

enum { SYSTEMD_FIRST_SOCKET = 3 };

/* Such as "READY=1". It never blocks, and gives false if the message should be sent again later. */
bool systemd_notify(const char *state);

/* The time within which "WATCHDOG=1" is due, or 0. */
uint64_t systemd_watchdog_ms(void);

/* How many listening sockets were passed in, from SYSTEMD_FIRST_SOCKET on. */
int systemd_socket_count(void);
