#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum { LONGEST_PREFIX = 128 };

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static struct {
    const char *program;
    enum log_level level;
    enum { PREFIX_PROGRAM, PREFIX_TIME, PREFIX_PRIORITY } prefix;
} settings = {"tidld", LOG_LEVEL_WARNING, PREFIX_PROGRAM};

/* The variable alone is not enough: children inherit it, whatever their standard error is. */
static bool writes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char *rest;
    return strtoull(stream, &rest, 10) == status.st_dev && *rest == ':' &&
           strtoull(rest + 1, NULL, 10) == status.st_ino;
}

void log_open(const char *program, enum log_level level, bool service)
{
    settings.program = program;
    settings.level = level;
    settings.prefix = !service              ? PREFIX_PROGRAM
                      : writes_to_journal() ? PREFIX_PRIORITY
                                            : PREFIX_TIME;
}

static void append_prefix(struct buffer *line, enum log_level level)
{
    static const int syslog_priorities[] = {3, 4, 6, 7};
    if (settings.prefix == PREFIX_PRIORITY) {
        buffer_printf(line, "<%d>", syslog_priorities[level]);
        return;
    }
    if (settings.prefix == PREFIX_TIME) {
        char stamp[32];
        struct tm fields;
        time_t now = time(NULL);
        if (gmtime_r(&now, &fields) && strftime(stamp, sizeof stamp, "%FT%TZ", &fields))
            buffer_printf(line, "%s ", stamp);
    }
    buffer_printf(line, "%.64s: ", settings.program);
    if (level != LOG_LEVEL_INFO)
        buffer_printf(line, "%s: ", log_level_names[level]);
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level > settings.level)
        return;
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    /* It never has to grow, so a lack of memory can be logged too. */
    uint8_t room[LONGEST_PREFIX + sizeof message * sizeof "\\xNN"];
    struct buffer line = {room, .capacity = sizeof room};
    append_prefix(&line, level);
    text_append_printable(&line, message);
    fprintf(stderr, "%s\n", buffer_text(&line));
}
