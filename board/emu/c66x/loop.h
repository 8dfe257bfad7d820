/*
 * The loop buffer. The code between SPLOOP and SPKERNEL is one iteration, and a new one starts
 * every `interval` cycles while the earlier ones go on. The cycles of the body that issue together
 * are therefore newest, newest + interval, and so on up to oldest.
 *
 * Reloading the buffer for a nested loop is not simulated.
 */
#pragma once

#include "board/emu/c66x/packet.h"

enum { LOOP_CYCLES = 48 };

struct loop {
    const struct op *sploop;
    int interval, length;
    int fetch_delay; /* from the start of the epilogue to the code after the loop */
    uint32_t next_address;
    struct op_list body[LOOP_CYCLES];
    struct schedule *schedules[LOOP_CYCLES][LOOP_CYCLES]; /* by newest and oldest */
};

/* At the end of the cycle in which the packet's SPLOOP issued. */
void c66x_loop_start(struct c66x *core, struct packet *packet);

/* What the buffer and the fetched packet, which may be NULL, issue in this cycle. May be NULL. */
const struct schedule *c66x_loop_merge(struct c66x *core, struct packet *fetched);

/* At the end of each interval: starts another iteration, or the loop's end. */
void c66x_loop_boundary(struct c66x *core);

static inline bool c66x_loop_holds_fetch(const struct loop_state *buffer)
{
    return buffer->time >= buffer->loop->length && buffer->time < buffer->resume_at;
}

static inline const struct schedule *c66x_loop_schedule(struct c66x *core, struct packet *fetched)
{
    struct loop_state *buffer = &core->buffer;
    const struct op *sploop = buffer->loop->sploop;
    if (sploop->predicate)
        buffer->conditions =
            (uint8_t)(buffer->conditions << 1 | ((*sploop->predicate == 0) == sploop->if_zero));
    const struct schedule *known = !fetched && buffer->newest <= buffer->oldest
                                       ? buffer->loop->schedules[buffer->newest][buffer->oldest]
                                       : NULL;
    return known ? known : c66x_loop_merge(core, fetched);
}

/* At the end of each cycle of a loop. */
static inline void c66x_loop_advance(struct c66x *core)
{
    struct loop_state *buffer = &core->buffer;
    const struct loop *loop = buffer->loop;
    buffer->time++;
    buffer->newest++;
    if (++buffer->oldest >= loop->length)
        buffer->oldest -= loop->interval;
    if (buffer->draining) {
        if (buffer->newest >= loop->length && buffer->time >= buffer->resume_at)
            buffer->loop = NULL;
    } else if (++buffer->phase == loop->interval) {
        c66x_loop_boundary(core);
    }
}
