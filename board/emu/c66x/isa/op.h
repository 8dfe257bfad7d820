/* One decoded instruction, ready to run. */
#pragma once

#include "base/util.h"

/* In the order of SPMASK's bits. Side B's unit follows side A's. */
enum unit { UNIT_L = 0, UNIT_S = 2, UNIT_D = 4, UNIT_M = 6, UNIT_NONE = 8 };

/* A0 to A31, then B0 to B31. A set of registers is a 64-bit mask. */
enum { SIDE_REGISTERS = 32, REGISTERS = 64, BRANCH_DELAY = 5, LOAD_DELAY = 4 };

enum op_role {
    ROLE_COMPUTE,
    ROLE_LOAD,
    ROLE_STORE,
    ROLE_BRANCH,
    ROLE_CALL, /* a branch whose constant[1] is to be the address of the next packet */
    ROLE_NOP,
    ROLE_SPLOOP, /* for these three, constant[0] is the iteration interval */
    ROLE_SPLOOPD,
    ROLE_SPLOOPW,
    ROLE_SPKERNEL, /* constant[0] is the field that holds the stage and the cycle */
    ROLE_SPMASK,   /* constant[0] is the set of units */
};

/* In cycles after the one of issue. */
struct op_timing {
    uint8_t delay;          /* slots before the result can be read */
    bool split;             /* the result's high word lands a cycle after the low one */
    uint8_t busy;           /* the unit takes nothing else for so long */
    uint8_t a_high, b_high; /* when each source's high word is read */
};

struct c66x;
struct op;

/* `out` may be one of the sources, so read them all before writing it. */
typedef void op_function(const struct op *op, uint32_t *out, struct c66x *core);

struct op {
    const uint32_t *a, *b; /* the sources in the assembler's order: registers, or `constant` */
    const uint32_t *data;  /* of a store */
    uint32_t constant[2];
    uint32_t scale; /* an address is a + b * scale */
    bool if_zero;
    const uint32_t *predicate; /* or NULL */
    uint64_t reads, writes;
    uint64_t crossed; /* what it reads through the cross path */
    struct op_timing timing;

    op_function *run; /* NULL if it only steers the pipeline */
    enum op_role role;
    uint8_t unit;
    uint8_t result; /* the first register written */
    uint8_t nops;   /* empty cycles that follow its packet */
    uint8_t data_side;
    bool unaligned;
    bool reloads;   /* SPMASKR and SPKERNELR */
    bool is_update; /* the second half of an access that moves its pointer */
    uint32_t address;
    char text[64]; /* as objdump has it */
};
