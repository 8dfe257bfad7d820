/* What a program under c66x-run can ask of the host. runtime.c has the functions. */
#pragma once

#include "base/util.h"

/* Write the arguments, then the call's number, and read the result from there. */
enum { HOST_CALL = 0x70000000, HOST_ARGUMENTS = HOST_CALL + 4, HOST_ARGUMENT_COUNT = 3 };

enum host_call {
    HOST_EXIT,
    HOST_PRINT,
    HOST_READ_FILE,
    HOST_WRITE_FILE,
    HOST_ISSUED,
    HOST_PROFILE
};

/* The memory of c66x-run. Programs are linked as the firmware is, and may use the rest freely. */
#define HOST_MEMORY UINT32_C(0x80000000)
#define HOST_MEMORY_SIZE UINT32_C(0x20000000)

/* c66x-run itself has the C library's. */
#ifdef __linux__
#include <stdio.h>
#include <stdlib.h>
#else
int printf(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void exit(int status);
#endif

/* These and printf leave the data caches empty. Sizes are -1 after a failure. */
int32_t host_read_file(const char *path, void *data, uint32_t room);
int32_t host_write_file(const char *path, const void *data, uint32_t size);

/* The cycles that were no stalls, modulo 2^32. platform_cycles counts all. */
uint32_t host_issued(void);

/* Prints the profile since the last call, or only forgets it. */
void host_profile(bool print);
