/* Branches, control registers, and the instructions that use no unit. */
#pragma once

#include "board/emu/c66x/isa/opcode.h"

enum control_register {
    CONTROL_AMR = 0x00,
    CONTROL_CSR = 0x01,
    CONTROL_IRP = 0x06,
    CONTROL_NRP = 0x07,
    CONTROL_TSCL = 0x0a,
    CONTROL_TSCH = 0x0b,
    CONTROL_ILC = 0x0d,
    CONTROL_RILC = 0x0e,
    CONTROL_PCE1 = 0x10,
    CONTROL_SSR = 0x15,
    CONTROL_GPLYA = 0x16, /* side B's follows */
    CONTROL_GFPGFR = 0x18,
};

void c66x_control_reset(struct c66x *core);
uint32_t c66x_control(const struct c66x *core, int number);

/* NULL if no register of that number can be read, or written. */
const char *c66x_control_name(uint32_t number, bool writing);

/* constant[0] is the control register's number. */
OPERATION(c66x_read_control);
OPERATION(c66x_write_control);
OPERATION(c66x_branch_to_control);

/* The target is the first source. The last two test the second. */
OPERATION(c66x_branch);
OPERATION(c66x_call);
OPERATION(c66x_branch_if_positive);
OPERATION(c66x_branch_and_decrement);

OPERATION(c66x_fence);
OPERATION(c66x_not_simulated);
