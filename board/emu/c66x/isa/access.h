/* Loads, stores and the arithmetic of addresses. */
#pragma once

#include "board/emu/c66x/core.h"
#include "board/emu/c66x/isa/control.h"

struct access {
    const char *mnemonic;
    op_function *run;
    enum op_role role;
    uint8_t size;
    bool unaligned;
};

/* By bit 8 and bits 6-4 of the instruction. Those without a mnemonic do not exist. */
extern const struct access c66x_accesses[16];

/* The bits of the first source that may change: all, unless AMR makes it a circular pointer. */
uint32_t c66x_circular_mask(struct c66x *core, const struct op *op);

/* The first source, moved by so many bytes. */
static inline uint32_t c66x_offset(struct c66x *core, const struct op *op, uint32_t bytes)
{
    if (UNLIKELY(core->control[CONTROL_AMR])) {
        uint32_t mask = c66x_circular_mask(core, op);
        return (A & ~mask) | ((A + bytes) & mask);
    }
    return A + bytes;
}

/* The result is a + b * scale. */
OPERATION(c66x_address);
