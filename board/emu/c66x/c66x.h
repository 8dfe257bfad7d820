/*
 * A simulator of one C66x core: the C674x's instructions, compact ones and the loop buffer
 * included, and those of the C66x that code from TI's compiler has confirmed. It has no interrupts,
 * exceptions, EDMA or rounding modes. An unknown word, an illegal packet, two writes landing on one
 * register, or a stray or misaligned address stops the core for good.
 *
 * L1D, L2 and the prefetcher hold data and are not coherent with the host, so a missing cache
 * operation gives wrong bytes. Besides the stalls of memory/caches.h, it costs one cycle to read a
 * register across sides just after a single-cycle write, and one to use an L1D bank twice.
 */
#pragma once

#include "board/emu/c66x/profile.h"
#include "board/emu/c66x/program.h"

enum { C66X_KHZ = 750000 };

/* What lies outside the core. A NULL or a false means that nothing answers at that address. */
struct c66x_bus {
    void *context;
    uint8_t *(*memory)(void *context, uint32_t address, uint32_t size);

    /* A device's 32-bit registers. These may block. */
    bool (*read)(void *context, uint32_t address, uint32_t *value);
    bool (*write)(void *context, uint32_t address, uint32_t value);
};

struct c66x;

/* A core out of reset, at `entry`. The program and the bus must last as long as the pool. */
struct c66x *c66x_new(struct pool *pool, const struct c66x_program *program,
                      const struct c66x_bus *bus, uint32_t entry, struct error *err);

/* Copies the program's segments into memory, as a loader would. */
bool c66x_load(struct c66x *core, struct error *err);

/* Runs for so many issue cycles, or until c66x_pause. An error has the address and the symbol. */
bool c66x_run(struct c66x *core, uint64_t cycles, struct error *err);

/* For a device: ends c66x_run after this cycle. */
void c66x_pause(struct c66x *core);

/* For a device that blocked: moves the cycle counter on, and charges nobody. */
void c66x_skip(struct c66x *core, uint64_t cycles);

/* For a debugger or a host call: makes memory current and empties the data caches, at no cost. */
void c66x_flush(struct c66x *core);

/* Cycles so far, for each of the program's symbols and then for code before the first. */
struct c66x_counts *c66x_counts(struct c66x *core);
