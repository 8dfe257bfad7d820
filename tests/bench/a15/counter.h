/*
 * The count of instructions that an emulated program has executed. plugin.c keeps it in the file
 * that $INSTRUCTION_COUNTER names, where the program itself, or a script, can read it at any time.
 */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct counter {
    volatile uint64_t instructions, system_calls;
};

/* NULL if there is none. */
static inline struct counter *counter_open(void)
{
    const char *path = getenv("INSTRUCTION_COUNTER");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    void *memory = mmap(NULL, sizeof(struct counter), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}
