#include "board/firmware/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "board/firmware/platform.h"

enum { LONGEST_LINE = 200 };

static struct {
    char *buffer;
    size_t size, used;
} trace;

void trace_open(char *buffer, size_t size)
{
    trace.buffer = size >= LONGEST_LINE + 2 ? buffer : NULL;
    trace.size = size;
    trace.used = 0;
}

void trace_line(const char *format, ...)
{
    if (!trace.buffer)
        return;
    if (trace.size - trace.used < LONGEST_LINE + 2)
        trace.used = 0;
    char *line = trace.buffer + trace.used;
    va_list args;
    va_start(args, format);
    vsnprintf(line, LONGEST_LINE + 1, format, args);
    va_end(args);

    /* Linux shows the buffer up to its first NUL. */
    size_t length = strlen(line);
    line[length++] = '\n';
    line[length] = '\0';
    trace.used += length;
    platform_cache_write_back(line, length + 1);
}
