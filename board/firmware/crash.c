#include "board/firmware/crash.h"

#include "board/firmware/platform.h"
#include "board/firmware/trace.h"

void crash_report(const char *reason)
{
    trace_line("crashed: %s", reason);
    platform_mailbox_write(MAILBOX_CRASH);
    for (;;) {
        /* A full mailbox would hold up the kernel. */
        for (uint32_t word; platform_mailbox_read(&word);)
            continue;
        platform_idle();
    }
}
