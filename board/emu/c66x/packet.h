/*
 * Execute packets. Each is decoded, checked and put in order once, so that running it is a walk
 * over its steps.
 */
#pragma once

#include "board/emu/c66x/core.h"

enum {
    PACKET_INSTRUCTIONS = 8,
    PACKET_OPS = 2 * PACKET_INSTRUCTIONS,
};

struct op_list {
    const struct op *ops[PACKET_OPS];
    int count;
};

/*
 * A result goes to word `offset` of the row ((cycle + delay) & wrap) of the core's values. Most
 * single-cycle results go straight to their register, with a wrap of 0.
 */
struct packet_step {
    op_function *run;
    const struct op *op;
    uint16_t offset;
    uint8_t delay, wrap;
    bool plain; /* unconditional, with one cycle of reading and one of writing */
};

/* What issues in one cycle. The sets of written registers are those of the plain steps. */
struct schedule {
    uint64_t crossed;
    uint64_t written; /* in this cycle */
    uint8_t units, step_count, landing_count;
    uint32_t address; /* for messages */
    struct {
        uint64_t registers;
        unsigned delay;
    } landings[5];
    struct packet_step steps[PACKET_OPS];
};

struct packet {
    uint32_t address, last_address, next_address;
    uint8_t nops;
    uint8_t masked_units;
    bool reloads; /* it has SPMASKR or SPKERNELR */
    const struct op *sploop, *spkernel;
    struct c66x_counts *account;
    struct packet *successor; /* the one that came next the last time */
    struct schedule schedule;

    struct packet *same_bucket;
    struct op_list list;
    struct loop *loop; /* that it starts, once it has */
};

/* `from` is the code that wants it. Stops the core unless a legal packet starts there. */
struct packet *c66x_packet_at(struct c66x *core, uint32_t address, uint32_t from);

void c66x_list_add(struct c66x *core, struct op_list *list, const struct op *op);

/* Stops the core unless the operations may issue together. */
void c66x_schedule(struct c66x *core, const struct op_list *list, struct schedule *schedule);

_Noreturn void c66x_stop_at_collision(struct c66x *core, uint32_t address, uint64_t registers);
