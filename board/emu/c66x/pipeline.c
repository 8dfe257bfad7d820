/*
 * The cycle. The pipeline is exposed: an instruction reads its sources as it issues, and its result
 * lands a fixed number of cycles later, whatever reads the register meanwhile.
 */
#include "board/emu/c66x/isa/control.h"
#include "board/emu/c66x/loop.h"
#include "board/emu/c66x/memory/memory.h"
#include "board/emu/c66x/memory/operations.h"

struct c66x *c66x_new(struct pool *pool, const struct c66x_program *program,
                      const struct c66x_bus *bus, uint32_t entry, struct error *err)
{
    struct c66x *core = POOL_NEW(pool, struct c66x, 1, err);
    if (!core ||
        !(core->counts = POOL_NEW(pool, struct c66x_counts, program->symbol_count + 1, err)) ||
        !(core->packet = POOL_NEW(pool, struct packet, 1, err)))
        return NULL;
    core->pool = pool;
    core->program = program;
    core->bus = bus;
    core->pc = core->packet->address = entry;
    /* Registers are undefined at reset, so code must not find zeros there. */
    memset(c66x_registers(core), 0xa5, REGISTERS * sizeof(uint32_t));
    c66x_control_reset(core);
    c66x_caches_reset(&core->caches);
    return core;
}

bool c66x_load(struct c66x *core, struct error *err)
{
    for (size_t i = 0; i < core->program->segment_count; i++) {
        const struct c66x_segment *segment = &core->program->segments[i];
        uint8_t *memory = c66x_memory_raw(core, segment->address, segment->size);
        if (!memory)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "the segment of %u bytes at 0x%08x is outside memory; link it elsewhere",
                        segment->size, segment->address);
        memcpy(memory, segment->content.data, segment->content.size);
        memset(memory + segment->content.size, 0, segment->size - segment->content.size);
    }
    return true;
}

static inline void book_landing(struct c66x *core, uint32_t address, unsigned delay,
                                uint64_t registers)
{
    struct slot *slot = c66x_slot(core, delay);
    if (UNLIKELY(slot->landing & registers))
        c66x_stop_at_collision(core, address, slot->landing & registers);
    slot->landing |= registers;
}

/* Computes from the words that were read, `age` cycles after the operation issued. */
static void finish_late_read(struct c66x *core, const struct late_read *late, unsigned age)
{
    const struct op *op = late->op;
    uint32_t result[2];
    op->run(&(struct op){late->a, late->b, .unit = op->unit}, result, core);
    for (unsigned word = 0; word <= op->timing.split; word++) {
        unsigned delay = op->timing.delay + word - age, index = op->result + word;
        book_landing(core, op->address, delay, UINT64_C(1) << index);
        core->values[(core->issued + delay) % SLOTS][index] = result[word];
    }
}

/* Returns whether the operation has now read everything. */
static bool continue_late_read(struct c66x *core, struct late_read *late)
{
    const struct op *op = late->op;
    unsigned age = (unsigned)(core->issued - late->issued_at);
    if (age == op->timing.a_high)
        late->a[1] = op->a[1];
    if (age == op->timing.b_high)
        late->b[1] = op->b[1];
    if (age < MAX(op->timing.a_high, op->timing.b_high))
        return false;
    finish_late_read(core, late, age);
    return true;
}

static void continue_late_reads(struct c66x *core)
{
    for (int i = core->late_count - 1; i >= 0; i--)
        if (continue_late_read(core, &core->late[i]))
            core->late[i] = core->late[--core->late_count];
}

static void start_long_operation(struct c66x *core, const struct op *op)
{
    for (unsigned ahead = 1; ahead <= op->timing.busy; ahead++)
        c66x_slot(core, ahead)->busy_units |= (uint8_t)(1 << op->unit);
    struct late_read late = {op, core->issued, {op->a[0]}, {op->b[0]}};
    if (!continue_late_read(core, &late))
        core->late[core->late_count++] = late;
}

/* Does for one step what the schedule has done for the plain ones. False if it is not to run. */
static inline bool prepare_step(struct c66x *core, const struct packet_step *step)
{
    const struct op *op = step->op;
    if (op->predicate && (*op->predicate == 0) != op->if_zero)
        return false;
    if (UNLIKELY(op->timing.split || op->timing.busy)) {
        start_long_operation(core, op);
        return false;
    }
    if (step->delay == 0) {
        uint64_t collisions = (core->written | c66x_slot(core, 0)->landing) & op->writes;
        if (UNLIKELY(collisions))
            c66x_stop_at_collision(core, op->address, collisions);
        core->written |= op->writes;
    }
    if (step->wrap)
        book_landing(core, op->address, step->delay, op->writes);
    return true;
}

static inline void issue(struct c66x *core, const struct schedule *schedule)
{
    const struct slot *slot = c66x_slot(core, 0);
    if (schedule->crossed & core->written)
        c66x_stall(core, STALL_CROSS_PATH, 1);
    if (UNLIKELY(slot->busy_units & schedule->units))
        c66x_stop(core, schedule->address, "a unit is still busy with an earlier instruction");
    if (UNLIKELY(slot->landing & schedule->written))
        c66x_stop_at_collision(core, schedule->address, slot->landing & schedule->written);
    core->written = schedule->written;
    core->caches.banks = 0;
    for (int i = 0; i < schedule->landing_count; i++)
        book_landing(core, schedule->address, schedule->landings[i].delay,
                     schedule->landings[i].registers);

    size_t cycle = (size_t)core->issued;
    uint32_t *values = (uint32_t *)core->values;
    const struct packet_step *end = schedule->steps + schedule->step_count;
    for (const struct packet_step *step = schedule->steps; step < end; step++)
        if (step->plain || prepare_step(core, step))
            step->run(step->op,
                      values + ((cycle + step->delay) & step->wrap) * REGISTERS + step->offset,
                      core);
}

static inline void land_results(struct c66x *core, uint64_t landing)
{
    const uint32_t *values = core->values[core->issued % SLOTS];
    uint32_t *registers = c66x_registers(core);
    uint64_t pairs = landing & landing >> 1 & UINT64_C(0x5555555555555555);
    for (uint64_t left = pairs; left; left &= left - 1)
        memcpy(&registers[__builtin_ctzll(left)], &values[__builtin_ctzll(left)], 8);
    for (uint64_t left = landing ^ pairs * 3; left; left &= left - 1)
        registers[__builtin_ctzll(left)] = values[__builtin_ctzll(left)];
}

static inline struct packet *fetch(struct c66x *core)
{
    struct packet *packet = core->packet->successor;
    if (!packet || packet->address != core->pc)
        packet = core->packet->successor = c66x_packet_at(core, core->pc, core->packet->address);
    core->packet = packet;
    core->pc = packet->next_address;
    core->nops = packet->nops;
    core->account = packet->account;
    c66x_memory_fetch(core, packet->address);
    c66x_memory_fetch(core, packet->last_address);
    return packet;
}

static inline void run_cycle(struct c66x *core)
{
    struct loop_state *buffer = &core->buffer;
    struct packet *packet = NULL;
    if (core->nops)
        core->nops--;
    else if (!buffer->loop || !c66x_loop_holds_fetch(buffer))
        packet = fetch(core);

    if (UNLIKELY(core->late_count))
        continue_late_reads(core);
    if (buffer->loop || packet)
        issue(core, buffer->loop ? c66x_loop_schedule(core, packet) : &packet->schedule);
    else
        core->written = 0;

    if (buffer->loop)
        c66x_loop_advance(core, packet);
    if (packet && UNLIKELY(packet->sploop))
        c66x_loop_start(core, packet);

    struct slot *slot = c66x_slot(core, 0);
    if (slot->landing)
        land_results(core, slot->landing);
    if (slot->branches) {
        core->pc = slot->target;
        core->nops = 0;
        if (buffer->loop)
            c66x_loop_branch(buffer);
    }
    *slot = (struct slot){0};
    core->issued++;
    core->account->issued++;
}

/* Apart from c66x_run, as a function that calls setjmp keeps nothing in registers. */
__attribute__((noinline)) static void run_cycles(struct c66x *core)
{
    while (core->issued < core->stop_at)
        run_cycle(core);
}

bool c66x_run(struct c66x *core, uint64_t cycles, struct error *err)
{
    core->err = err;
    core->stop_at = core->issued + MIN(cycles, UINT64_MAX - core->issued);
    if (setjmp(core->stop))
        return false;
    run_cycles(core);
    return true;
}
