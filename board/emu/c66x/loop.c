#include "board/emu/c66x/loop.h"

#include "board/emu/c66x/isa/control.h"

/* SPLOOPD and SPLOOPW cannot end in their first cycles, and a loop's condition is that old. */
enum { TEST_DELAY = 3 };

/* Nothing confirms in which of a run's last five cycles the condition to reload is read. */
enum { UNSURE_CYCLES = 0x1f };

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
    if (start->sploop->role == ROLE_SPLOOPW && !start->sploop->predicate)
        c66x_stop(core, start->address, "SPLOOPW needs a condition");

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
    loop->reloads_at_once = packet->reloads;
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

static void count_first_iteration(struct c66x *core)
{
    if (!count_iteration(core, core->buffer.loop)) {
        core->buffer.running = NO_ITERATIONS;
        start_draining(&core->buffer);
    }
}

void c66x_loop_start(struct c66x *core, struct packet *packet)
{
    if (core->buffer.loop)
        c66x_stop(core, packet->address, "a loop starts while the last is still in the buffer");
    if (!packet->loop)
        packet->loop = read_loop(core, packet);
    core->buffer = (struct loop_state){.loop = packet->loop,
                                       .hold_at = packet->loop->length,
                                       .resume_at = INT64_MAX,
                                       .previous = NO_ITERATIONS};
    if (packet->sploop->role == ROLE_SPLOOP)
        count_first_iteration(core);
}

void c66x_loop_reload(struct c66x *core)
{
    struct loop_state *buffer = &core->buffer;
    struct loop *loop = buffer->loop;
    if (buffer->previous.newest != LOOP_CYCLES)
        c66x_stop(core, loop->sploop->address, "the loop is reloaded twice in one epilogue");
    *buffer = (struct loop_state){.loop = loop,
                                  .hold_at = ROUND_UP(loop->length, loop->interval),
                                  .resume_at = INT64_MAX,
                                  .previous = buffer->running,
                                  .reloaded = true,
                                  .conditions = buffer->conditions};
    core->control[CONTROL_ILC] = core->control[CONTROL_RILC];
    count_first_iteration(core);
}

void c66x_loop_boundary(struct c66x *core)
{
    struct loop_state *buffer = &core->buffer;
    const struct loop *loop = buffer->loop;
    enum op_role role = buffer->reloaded ? ROLE_SPLOOP : loop->sploop->role;
    bool condition = buffer->conditions >> TEST_DELAY & 1;
    buffer->phase = 0;
    if ((role != ROLE_SPLOOP && buffer->time <= TEST_DELAY) ||
        (role == ROLE_SPLOOPW ? condition : count_iteration(core, loop))) {
        buffer->running.newest = 0;
    } else if (role == ROLE_SPLOOPW) { /* it has no epilogue */
        buffer->loop = NULL;
        core->pc = loop->next_address;
        core->nops = 0;
    } else if ((buffer->conditions & UNSURE_CYCLES) != (condition ? UNSURE_CYCLES : 0)) {
        c66x_stop(core, loop->sploop->address, "the condition to reload changes as the loop ends");
    } else if (condition && loop->reloads_at_once) {
        c66x_loop_reload(core);
    } else {
        buffer->will_reload = condition;
        start_draining(buffer);
    }
}

/* During a reload it is the outer loop's, whose code waits there. Any other ends the loop. */
void c66x_loop_branch(struct loop_state *buffer)
{
    if (buffer->reloaded && buffer->time <= buffer->hold_at)
        buffer->hold_at = buffer->time;
    else if (!buffer->will_reload)
        buffer->loop = NULL;
}

static void add_iterations(struct c66x *core, struct iterations iterations, uint8_t masked_units,
                           struct op_list *list)
{
    const struct loop *loop = core->buffer.loop;
    for (int cycle = iterations.newest; cycle <= iterations.oldest; cycle += loop->interval)
        for (int i = 0; i < loop->body[cycle].count; i++)
            if (!(masked_units >> loop->body[cycle].ops[i]->unit & 1))
                c66x_list_add(core, list, loop->body[cycle].ops[i]);
}

struct merged *c66x_loop_merge(struct c66x *core, const struct packet *fetched)
{
    const struct loop_state *buffer = &core->buffer;
    bool loading = !buffer->reloaded && buffer->time < buffer->loop->length;
    struct op_list list = {0};
    for (int i = 0; fetched && i < fetched->list.count; i++)
        if (!loading || !enters_buffer(fetched, fetched->list.ops[i]))
            c66x_list_add(core, &list, fetched->list.ops[i]);
    add_iterations(core, buffer->running, fetched ? fetched->masked_units : 0, &list);
    add_iterations(core, buffer->previous, fetched ? fetched->masked_units : 0, &list);

    struct merged *merged = c66x_allocate(core, sizeof *merged);
    struct merged **first = &buffer->loop->merged[buffer->running.newest][buffer->running.oldest];
    *merged = (struct merged){fetched, buffer->previous, *first};
    c66x_schedule(core, &list, &merged->schedule);
    return *first = merged;
}
