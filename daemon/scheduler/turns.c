/*
 * How the sources of one model share it. Each source's frames get consecutive turns, and the lowest
 * turn goes first. A source that has had fewer frames run thus catches up, even if its frames
 * always arrive just after another's, as those of synchronised cameras do.
 */
#include "daemon/scheduler/internal.h"

/* How many frames a source that has been idle or has lost frames may catch up. */
enum { MOST_TURNS_BEHIND = 3 };

uint64_t turn_next(const struct frame *frame)
{
    const struct pipeline *pipeline = frame->own.pipeline;
    uint64_t own = 0, leader = 0;
    for (int i = 0; i < REMEMBERED_SOURCES; i++) {
        const struct source_record *record = &pipeline->sources[i];
        if (record->priority != frame->priority)
            continue;
        leader = MAX(leader, record->turn);
        own = record->source == frame->source ? MAX(own, record->turn) : own;
    }
    for (int i = DECODE_STAGE; i <= FIRST_GROUP_STAGE; i++) {
        for (const struct frame *each = pipeline->stages[i].queue.first; each;
             each = each->own.next) {
            if (each->source == frame->source && each->priority == frame->priority)
                own = MAX(own, each->own.turn);
        }
    }
    /* An unknown source starts level, or a stream of new connections could starve the old ones. */
    return (own ? MAX(own + MOST_TURNS_BEHIND, leader) - MOST_TURNS_BEHIND : leader) + 1;
}

void turn_taken(const struct frame *frame)
{
    struct source_record *records = frame->own.pipeline->sources, *chosen = records;
    for (struct source_record *record = records; record < records + REMEMBERED_SOURCES; record++) {
        if (record->source == frame->source && record->priority == frame->priority) {
            chosen = record;
            break;
        }
        if (record->number < chosen->number)
            chosen = record;
    }
    *chosen =
        (struct source_record){frame->source, frame->own.turn, frame->own.number, frame->priority};
}
