/*
 * The loop buffer. The code between SPLOOP and SPKERNEL is one iteration, and a new one starts
 * every `interval` cycles while the earlier ones go on. The cycles of the body that issue together
 * are therefore newest, newest + interval, and so on up to oldest.
 *
 * A loop whose SPLOOP has a true condition runs again from the buffer, with RILC as its count,
 * beside its own epilogue and the outer loop's code. That is a reload.
 */
#pragma once

#include "board/emu/c66x/packet.h"

enum { LOOP_CYCLES = 48 };

/* What issues when the buffer is at some point, beside a fetched packet or none. */
struct merged {
    const struct packet *fetched;
    struct iterations previous;
    struct merged *next;
    struct schedule schedule;
};

struct loop {
    const struct op *sploop;
    int interval, length;
    int fetch_delay; /* from the start of the epilogue to the code after the loop */
    bool reloads_at_once;
    uint32_t next_address;
    struct op_list body[LOOP_CYCLES];
    struct merged *merged[LOOP_CYCLES + 1][LOOP_CYCLES]; /* by newest and oldest */
};

/* Iterations that have all ended. */
#define NO_ITERATIONS ((struct iterations){LOOP_CYCLES, 0})

/* At the end of the cycle in which the packet's SPLOOP issued. */
void c66x_loop_start(struct c66x *core, struct packet *packet);

/* At the end of each interval: starts another iteration, or the loop's end. */
void c66x_loop_boundary(struct c66x *core);

void c66x_loop_reload(struct c66x *core);

/* A branch has landed. */
void c66x_loop_branch(struct loop_state *buffer);

struct merged *c66x_loop_merge(struct c66x *core, const struct packet *fetched);

static inline bool c66x_loop_holds_fetch(const struct loop_state *buffer)
{
    return buffer->time >= buffer->hold_at && buffer->time < buffer->resume_at;
}

/* What the buffer and the fetched packet, which may be NULL, issue in this cycle. */
static inline const struct schedule *c66x_loop_schedule(struct c66x *core,
                                                        const struct packet *fetched)
{
    struct loop_state *buffer = &core->buffer;
    const struct op *sploop = buffer->loop->sploop;
    if (sploop->predicate)
        buffer->conditions =
            (uint8_t)(buffer->conditions << 1 | ((*sploop->predicate == 0) == sploop->if_zero));
    struct merged *merged = buffer->loop->merged[buffer->running.newest][buffer->running.oldest];
    while (merged &&
           (merged->fetched != fetched || merged->previous.newest != buffer->previous.newest ||
            merged->previous.oldest != buffer->previous.oldest))
        merged = merged->next;
    return &(merged ? merged : c66x_loop_merge(core, fetched))->schedule;
}

static inline void c66x_iterations_advance(struct iterations *iterations, const struct loop *loop)
{
    if (++iterations->oldest >= loop->length)
        iterations->oldest -= loop->interval;
    if (++iterations->newest >= loop->length)
        *iterations = NO_ITERATIONS;
}

/* At the end of each cycle of a loop. */
static inline void c66x_loop_advance(struct c66x *core, const struct packet *fetched)
{
    struct loop_state *buffer = &core->buffer;
    buffer->time++;
    c66x_iterations_advance(&buffer->running, buffer->loop);
    if (buffer->previous.newest != LOOP_CYCLES)
        c66x_iterations_advance(&buffer->previous, buffer->loop);
    if (!buffer->draining) {
        if (++buffer->phase == buffer->loop->interval)
            c66x_loop_boundary(core);
    } else if (buffer->will_reload) {
        if (fetched && fetched->reloads && !fetched->spkernel)
            c66x_loop_reload(core);
    } else if (buffer->running.newest == LOOP_CYCLES && buffer->time >= buffer->resume_at) {
        buffer->loop = NULL;
    }
}
