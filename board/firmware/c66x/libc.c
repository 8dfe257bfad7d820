#include "board/firmware/c66x/libc.h"

#include "board/firmware/crash.h"
#include "board/firmware/runtime/format.h"
#include "board/firmware/runtime/heap.h"

extern uint8_t heap_start[], heap_end[]; /* from link.ld */

static struct heap heap;

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    if (out < in) {
        while (size--)
            *out++ = *in++;
    } else {
        while (size--)
            out[size] = in[size];
    }
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    for (const uint8_t *left = a, *right = b; size; size--, left++, right++)
        if (*left != *right)
            return *left - *right;
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

char *strchr(const char *text, int letter)
{
    for (; *text != (char)letter; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

int vsnprintf(char *text, size_t size, const char *format, va_list args)
{
    return format_text(text, size, format, args);
}

int snprintf(char *text, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = format_text(text, size, format, args);
    va_end(args);
    return length;
}

void *calloc(size_t count, size_t size)
{
    static bool opened;
    if (!opened)
        heap_open(&heap, heap_start, (uintptr_t)heap_end - (uintptr_t)heap_start);
    opened = true;
    void *memory = size && count > SIZE_MAX / size ? NULL : heap_take(&heap, count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void free(void *memory)
{
    heap_give(&heap, memory);
}

void abort(void)
{
    crash_report("abort");
}
