#include "board/emu/c66x/loop.h"

#include "board/emu/c66x/isa/control.h"

/* SPLOOPD and SPLOOPW cannot end in their first cycles, and SPLOOPW's condition is that old. */
enum { TEST_DELAY = 3 };

/* Masked instructions and branches run once, where they stand. */
static bool enters_buffer(const struct packet *packet, const struct op *op)
{
    return op->unit != UNIT_NONE && !(packet->masked_units >> op->unit & 1) &&
           op->role != ROLE_BRANCH;
}

/* SPKERNEL's field has the cycle in as few low bits as it needs, then the stage, reversed. */
static int fetch_delay(const struct loop *loop, uint32_t field)
{
    int cycle_bits = 0, stage = 0;
    while (1 << cycle_bits < loop->interval)
        cycle_bits++;
    for (int bit = cycle_bits; bit < 6; bit++)
        stage = stage << 1 | (int)(field >> bit & 1);
    int delay = stage * loop->interval + (int)(field & ((1u << cycle_bits) - 1));
    return MIN(delay, ROUND_UP(loop->length, loop->interval) - loop->interval);
}

static struct loop *read_loop(struct c66x *core, const struct packet *start)
{
    struct loop *loop = c66x_allocate(core, sizeof *loop);
    loop->sploop = start->sploop;
    loop->interval = (int)start->sploop->constant[0];
    if (!start->sploop->predicate != (start->sploop->role != ROLE_SPLOOPW))
        c66x_stop(core, start->address, "`%s` is not simulated", start->sploop->text);

    const struct packet *packet = start;
    do {
        packet = c66x_packet_at(core, packet->next_address, packet->address);
        if (packet->sploop || loop->length + packet->nops >= LOOP_CYCLES)
            c66x_stop(core, start->address, "no SPKERNEL ends this loop within 48 cycles");
        for (int i = 0; i < packet->list.count; i++)
            if (enters_buffer(packet, packet->list.ops[i]))
                c66x_list_add(core, &loop->body[loop->length], packet->list.ops[i]);
        loop->length += 1 + packet->nops;
    } while (!packet->spkernel);
    loop->next_address = packet->next_address;
    loop->fetch_delay = fetch_delay(loop, packet->spkernel->constant[0]);
    return loop;
}

/* Takes one from ILC, unless it is zero. */
static bool count_iteration(struct c66x *core, const struct loop *loop)
{
    if (core->issued < core->ilc_ready_at)
        c66x_stop(core, loop->sploop->address, "the loop reads ILC within four cycles of a write");
    if (core->control[CONTROL_ILC] == 0)
        return false;
    core->control[CONTROL_ILC]--;
    return true;
}

/* After few iterations the body is still being fetched, and what follows waits whole intervals. */
static void start_draining(struct loop_state *buffer)
{
    buffer->draining = true;
    buffer->resume_at = buffer->time + buffer->loop->fetch_delay;
    while (buffer->resume_at < buffer->loop->length)
        buffer->resume_at += buffer->loop->interval;
}

void c66x_loop_start(struct c66x *core, struct packet *packet)
{
    struct loop_state *buffer = &core->buffer;
    if (buffer->loop)
        c66x_stop(core, packet->address, "a loop starts while the last is still in the buffer");
    if (!packet->loop)
        packet->loop = read_loop(core, packet);
    *buffer = (struct loop_state){.loop = packet->loop, .resume_at = INT64_MAX};
    if (packet->sploop->role == ROLE_SPLOOP && !count_iteration(core, packet->loop)) {
        buffer->newest = LOOP_CYCLES;
        start_draining(buffer);
    }
}

void c66x_loop_boundary(struct c66x *core)
{
    struct loop_state *buffer = &core->buffer;
    const struct loop *loop = buffer->loop;
    enum op_role role = loop->sploop->role;
    buffer->phase = 0;
    if ((role != ROLE_SPLOOP && buffer->time <= TEST_DELAY) ||
        (role == ROLE_SPLOOPW ? buffer->conditions >> TEST_DELAY & 1
                              : count_iteration(core, loop))) {
        buffer->newest = 0;
    } else if (role == ROLE_SPLOOPW) { /* it has no epilogue */
        buffer->loop = NULL;
        core->pc = loop->next_address;
        core->nops = 0;
    } else {
        start_draining(buffer);
    }
}

static void merge(struct c66x *core, const struct packet *fetched, struct schedule *schedule)
{
    const struct loop_state *buffer = &core->buffer;
    const struct loop *loop = buffer->loop;
    struct op_list list = {0};
    for (int i = 0; fetched && i < fetched->list.count; i++)
        if (buffer->time >= loop->length || !enters_buffer(fetched, fetched->list.ops[i]))
            c66x_list_add(core, &list, fetched->list.ops[i]);
    for (int cycle = buffer->newest; cycle <= buffer->oldest; cycle += loop->interval)
        for (int i = 0; i < loop->body[cycle].count; i++) {
            const struct op *op = loop->body[cycle].ops[i];
            if (!fetched || !(fetched->masked_units >> op->unit & 1))
                c66x_list_add(core, &list, op);
        }
    c66x_schedule(core, &list, schedule);
}

const struct schedule *c66x_loop_merge(struct c66x *core, struct packet *fetched)
{
    const struct loop_state *buffer = &core->buffer;
    struct loop *loop = buffer->loop;
    if (!fetched) {
        if (buffer->newest > buffer->oldest)
            return NULL;
        struct schedule *schedule = c66x_allocate(core, sizeof *schedule);
        merge(core, NULL, schedule);
        return loop->schedules[buffer->newest][buffer->oldest] = schedule;
    }
    if (!fetched->merged)
        fetched->merged = c66x_allocate(core, sizeof *fetched->merged);
    if (fetched->merged_loop != loop || fetched->merged_newest != buffer->newest ||
        fetched->merged_oldest != buffer->oldest) {
        merge(core, fetched, fetched->merged);
        fetched->merged_loop = loop;
        fetched->merged_newest = buffer->newest;
        fetched->merged_oldest = buffer->oldest;
    }
    return fetched->merged;
}
