#include "client/cli/output/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/cli/output/terminal.h"

#define FIRST_DRAW_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define LOG_LINE_NS (10 * NS_PER_S)

struct progress progress_start(const char *unit, uint64_t total)
{
    uint64_t now = clock_ns();
    int columns = terminal_columns(STDERR_FILENO);
    return (struct progress){unit, total, now, now + (columns ? FIRST_DRAW_NS : LOG_LINE_NS),
                             columns};
}

void progress_update(struct progress *progress, uint64_t done)
{
    uint64_t now = clock_ns();
    if (now < progress->next_ns)
        return;
    progress->next_ns = now + (progress->columns ? REDRAW_NS : LOG_LINE_NS);

    char line[160];
    double rate = (double)done * NS_PER_S / (double)(now - progress->start_ns);
    if (done > 0 && done <= progress->total)
        snprintf(line, sizeof line, "%" PRIu64 " of %" PRIu64 " %s, %.1f a second, %.0f s left",
                 done, progress->total, progress->unit, rate,
                 (double)(progress->total - done) / rate);
    else
        snprintf(line, sizeof line, "%" PRIu64 " %s, %.1f a second", done, progress->unit, rate);

    fflush(stdout);
    if (progress->columns)
        fprintf(stderr, "\r%.*s\033[K", progress->columns - 1, line);
    else
        fprintf(stderr, "%s\n", line);
    progress->visible = progress->columns > 0;
}

void progress_yield(struct progress *progress)
{
    if (progress->visible && isatty(STDOUT_FILENO))
        progress_clear(progress);
}

void progress_clear(struct progress *progress)
{
    if (progress->visible)
        fputs("\r\033[K", stderr);
    progress->visible = false;
}
