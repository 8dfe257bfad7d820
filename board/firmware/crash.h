#pragma once

/* Logs the reason, reports a crash to the kernel and waits to be stopped. */
_Noreturn void crash_report(const char *reason);
