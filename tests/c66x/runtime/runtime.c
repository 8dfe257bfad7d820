/* Runs main() on the firmware's own start-up code, caches and C library, under c66x-run. */
#include "board/firmware/c66x/dsp.h"
#include "board/firmware/c66x/libc.h"
#include "board/firmware/crash.h"
#include "tests/c66x/runtime/host.h"

int main(int argc, char **argv);

static int32_t call(enum host_call number, uintptr_t first, uintptr_t second, uintptr_t third)
{
    volatile uint32_t *arguments = (uint32_t *)HOST_ARGUMENTS;
    __asm__ volatile("" ::: "memory");
    arguments[0] = first;
    arguments[1] = second;
    arguments[2] = third;
    *(volatile uint32_t *)HOST_CALL = number;
    int32_t result = *(volatile int32_t *)HOST_CALL;
    __asm__ volatile("" ::: "memory");
    return result;
}

void exit(int status)
{
    for (;;)
        call(HOST_EXIT, (uintptr_t)status, 0, 0);
}

int printf(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    call(HOST_PRINT, (uintptr_t)text, 0, 0);
    return length;
}

int32_t host_read_file(const char *path, void *data, uint32_t room)
{
    return call(HOST_READ_FILE, (uintptr_t)path, (uintptr_t)data, room);
}

int32_t host_write_file(const char *path, const void *data, uint32_t size)
{
    return call(HOST_WRITE_FILE, (uintptr_t)path, (uintptr_t)data, size);
}

uint32_t host_issued(void)
{
    return (uint32_t)call(HOST_ISSUED, 0, 0, 0);
}

void host_profile(bool print)
{
    call(HOST_PROFILE, print, 0, 0);
}

void crash_report(const char *reason)
{
    printf("%s\n", reason);
    exit(134);
}

void dsp_main(void)
{
    static const struct resource_table table = {
        .shared = RESOURCE_ONE_TO_ONE(HOST_MEMORY, HOST_MEMORY_SIZE, "all"),
        .pool = RESOURCE_ONE_TO_ONE(HOST_CALL, 1, "host"),
    };
    platform_start(&table, 0);
    host_profile(false);
    exit(main(0, (char *[]){NULL}));
}
