/* The firmware's log, which Linux shows as /sys/kernel/debug/remoteproc/remoteprocN/trace0. */
#pragma once

#include "base/util.h"

/* Until this is called, lines are dropped. A full buffer starts again from the top. */
void trace_open(char *buffer, size_t size);

void trace_line(const char *format, ...) PRINTF_LIKE(1, 2);
