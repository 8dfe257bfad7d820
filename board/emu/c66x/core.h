/* The state of a core, for the simulator's own files. */
#pragma once

#include <setjmp.h>

#include "board/emu/c66x/c66x.h"
#include "board/emu/c66x/isa/op.h"
#include "board/emu/c66x/memory/caches.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    SLOTS = 16, /* more cycles than any result is in flight */
    CONTROL_REGISTERS = 32,
    PACKET_BUCKETS = 1 << 14,
};

/* What is due in one of the coming cycles. */
struct slot {
    uint64_t landing; /* registers that are written at its end */
    uint32_t target;
    bool branches;
    uint8_t busy_units;
};

/* An operation on doubles that has yet to read its sources' high words. */
struct late_read {
    const struct op *op;
    uint64_t issued_at;
    uint32_t a[2], b[2];
};

/* The cycles of a loop's body that its newest and oldest running iterations have reached. */
struct iterations {
    int newest, oldest;
};

/* The loop buffer. Its times are cycles since the first of the loop's body. */
struct loop_state {
    struct loop *loop; /* NULL while it is idle */
    int64_t time;
    int64_t hold_at, resume_at; /* no code is fetched between these */
    struct iterations running;
    struct iterations previous; /* of the run before a reload */
    int phase;                  /* within the iteration interval */
    bool draining, will_reload, reloaded;
    uint8_t conditions; /* the SPLOOP's, a bit for each of the last cycles */
};

struct c66x {
    /* For each slot, the values that land then. The last row is the registers themselves. */
    uint32_t values[SLOTS + 1][REGISTERS];
    struct slot slots[SLOTS];
    uint64_t issued, stalled, stop_at;
    uint64_t written; /* by this cycle's single-cycle operations */
    struct c66x_counts *account;

    struct packet *packet; /* the last that was fetched */
    uint32_t pc;           /* of the next */
    int nops;
    struct loop_state buffer;
    struct late_read late[8];
    int late_count;

    uint32_t control[CONTROL_REGISTERS];
    uint64_t ilc_ready_at;
    uint64_t counter_start;
    bool counting;

    struct caches caches;
    const struct c66x_bus *bus;
    const struct c66x_program *program;
    struct c66x_counts *counts;
    struct pool *pool;
    struct packet *packets[PACKET_BUCKETS];
    struct error *err;
    jmp_buf stop;
};

static inline uint32_t *c66x_registers(struct c66x *core)
{
    return core->values[SLOTS];
}

static inline struct slot *c66x_slot(struct c66x *core, unsigned ahead)
{
    return &core->slots[(core->issued + ahead) % SLOTS];
}

static inline uint64_t c66x_now(const struct c66x *core)
{
    return core->issued + core->stalled;
}

/* A stall holds everything in flight, so it changes nothing but the time. */
static inline void c66x_stall(struct c66x *core, enum c66x_stall kind, uint64_t cycles)
{
    core->stalled += cycles;
    core->account->stalls[kind] += cycles;
}

static inline void c66x_stall_until(struct c66x *core, enum c66x_stall kind, uint64_t time)
{
    if (time > c66x_now(core))
        c66x_stall(core, kind, time - c66x_now(core));
}

/* Ends c66x_run with an error about the code at that address. */
_Noreturn void c66x_stop(struct c66x *core, uint32_t address, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Zeroed memory that lasts as long as the core. */
void *c66x_allocate(struct c66x *core, size_t size);
