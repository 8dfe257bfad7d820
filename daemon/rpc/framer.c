#include "daemon/rpc/framer.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL_BLOCK = 8192, /* is not charged for, and holds many small calls or a large one's start */
    SLACK = 512,        /* after a claimed length, for the fields that may follow a bin */

    ID_BYTES = 24, /* hold a call's id, in any encoding */
};

static struct bytes pending(const struct framer *framer)
{
    static const uint8_t nothing[1];
    if (!framer->block)
        return (struct bytes){nothing, 0};
    return (struct bytes){framer->block + framer->start, framer->end - framer->start};
}

void framer_clear(struct framer *framer)
{
    free(framer->block);
    charge_clear(framer->peer, &framer->charge);
    framer->block = NULL;
    framer->capacity = framer->start = framer->end = 0;
}

static void consume(struct framer *framer, size_t size)
{
    framer->start += size;
    if (framer->start == framer->end)
        framer_clear(framer);
}

static void move_to_front(struct framer *framer)
{
    if (!framer->block || framer->start == 0)
        return;
    memmove(framer->block, framer->block + framer->start, framer->end - framer->start);
    framer->end -= framer->start;
    framer->start = 0;
}

uint8_t *framer_space(struct framer *framer, size_t *size)
{
    if (!framer->block) {
        framer->block = malloc(SMALL_BLOCK);
        framer->capacity = framer->block ? SMALL_BLOCK : 0;
    }
    move_to_front(framer);
    *size = framer->capacity - framer->end;
    return framer->block ? framer->block + framer->end : NULL;
}

void framer_received(struct framer *framer, size_t size)
{
    framer->end += size;
}

bool framer_is_midway(const struct framer *framer)
{
    return framer->end > framer->start || framer->discarding;
}

/* Makes a full block larger, for a message known to have at least `known` bytes. */
static bool grow(struct framer *framer, size_t known, struct bytes token, struct error *err)
{
    struct peer *peer = framer->peer;
    size_t arrived = framer->end - framer->start;
    if (arrived < framer->capacity)
        return true;
    if (!peer->trusted && service_role(peer->service, token) != ROLE_NONE)
        peer->trusted = true;

    /* Many small values announce little at a time, and must not cause as many copies. */
    uint64_t wanted = MAX((uint64_t)known + SLACK, (uint64_t)arrived + arrived / 8);
    size_t capacity = charge_block_size(peer, arrived, wanted);
    /* A call that can never fit is refused now, and not once most of it is here. */
    if (!budget_could_fit(&peer->service->budget, known, "the call", err) ||
        !charge_take(peer, &framer->charge, capacity - framer->charge.bytes, "the call", err))
        return false;
    uint8_t *block = realloc(framer->block, capacity);
    if (!block) {
        error_no_memory(err, capacity);
        return false;
    }
    framer->block = block;
    framer->capacity = capacity;
    return true;
}

/* Takes the `size` bytes of a whole message, whose body starts at `body_at`. */
static enum framer_event take(struct framer *framer, size_t size, size_t body_at,
                              struct message *message, struct error *err)
{
    /* The block goes with the message or stays with the rest, whichever leaves less to copy. */
    struct bytes all = pending(framer);
    size_t rest = all.size - size;
    bool copy_rest = rest == 0 || framer->capacity > SMALL_BLOCK;
    size_t copy_size = copy_rest ? MAX(rest, SMALL_BLOCK) : size;
    uint8_t *copy = rest ? malloc(copy_size) : NULL;
    if (rest && !copy) {
        consume(framer, size);
        error_no_memory(err, copy_size);
        return FRAMER_REFUSED;
    }
    if (framer->peer->trusted)
        framer->peer->largest_request = MAX(framer->peer->largest_request, size + SLACK);
    if (!copy_rest) {
        message->block = memcpy(copy, all.data, size);
        message->body = (struct bytes){copy + body_at, size - body_at};
        consume(framer, size);
        return FRAMER_MESSAGE;
    }
    message->block = framer->block;
    message->body = (struct bytes){all.data + body_at, size - body_at};
    message->charge = framer->charge;
    framer->charge = (struct charge){0};
    framer->block = rest ? memcpy(copy, all.data + size, rest) : NULL;
    framer->capacity = rest ? copy_size : 0;
    framer->start = 0;
    framer->end = rest;
    if (framer->capacity > SMALL_BLOCK)
        charge_add(framer->peer, &framer->charge, framer->capacity);
    return FRAMER_MESSAGE;
}

/* Fills in the route as far as the body's first bytes allow. Returns the token among them. */
static struct bytes peek(struct bytes body, struct reply_route *route)
{
    struct request_start start;
    bool is_call =
        message_peek_request((struct bytes){body.data, MIN(body.size, SMALL_BLOCK)}, &start);
    route->id = start.id;
    route->wanted = (is_call || route->backtrace_size > 0) && !start.is_notification;
    return start.token;
}

static enum framer_event next_sp(struct framer *framer, struct message *message, struct error *err)
{
    if (framer->discarding) {
        size_t size = (size_t)MIN(framer->position, pending(framer).size);
        consume(framer, size);
        framer->position -= size;
        framer->discarding = framer->position > 0;
    }
    struct bytes all = pending(framer);
    size_t prefix = sp_prefix_size(framer->ipc);
    uint64_t length;
    if (all.size < prefix)
        return FRAMER_MORE;
    if (!sp_read_prefix(all.data, framer->ipc, &length, err))
        return FRAMER_BROKEN;
    bool allowed = service_check_request_size(framer->peer->service, length, err);
    bool absurd = length > UINT32_MAX;
    struct bytes arrived = {all.data + prefix, (size_t)MIN(all.size - prefix, length)};

    struct reply_route *route = &message->route;
    size_t backtrace = route->backtrace_size = sp_backtrace_size(arrived);
    if (backtrace == 0 && arrived.size < MIN(length, SP_BACKTRACE_MAX))
        return absurd ? FRAMER_BROKEN : FRAMER_MORE;
    struct bytes body = {arrived.data + backtrace, arrived.size - backtrace};
    if (backtrace == 0) {
        error_set(err, ERR_INVALID_ARGUMENT, "a message's backtrace does not end");
        if (length < SP_BACKTRACE_MAX)
            return FRAMER_BROKEN;
    } else {
        memcpy(route->backtrace, arrived.data, backtrace);
        struct bytes token = peek(body, route);
        if (allowed && arrived.size == length)
            return take(framer, prefix + arrived.size, prefix + backtrace, message, err);
        if (allowed && grow(framer, prefix + (size_t)length, token, err))
            return FRAMER_MORE;
    }
    if (absurd)
        return FRAMER_BROKEN;
    if (backtrace > 0 && arrived.size < length && body.size < ID_BYTES &&
        !message_peek_request(body, &(struct request_start){0}))
        return FRAMER_MORE; /* the refusal should carry the call's id */
    framer->discarding = true;
    framer->position = prefix + length;
    return FRAMER_REFUSED;
}

/* Walks a refused message to its end, keeping nothing but a header that is cut short. */
static bool discard_bare(struct framer *framer, struct error *err)
{
    struct bytes all = pending(framer);
    enum scan_state state = scan_value_from(&framer->scan, all, framer->position,
                                            (struct scan_limits){SIZE_MAX, UINT32_MAX}, err);
    if (state != SCAN_DONE && state != SCAN_MORE)
        return false;
    size_t size = (size_t)MIN(framer->scan.end - framer->position, all.size);
    consume(framer, size);
    framer->position += size;
    framer->discarding = state == SCAN_MORE;
    if (!framer->discarding)
        framer->scan = (struct scan){0};
    return true;
}

static enum framer_event next_bare(struct framer *framer, struct message *message,
                                   struct error *err)
{
    if (framer->discarding && !discard_bare(framer, err))
        return FRAMER_BROKEN;
    struct bytes all = pending(framer);
    if (framer->discarding || all.size == 0)
        return FRAMER_MORE;
    if (!message_may_begin_with(all.data[0])) {
        error_set(err, ERR_INVALID_ARGUMENT, "the bytes are neither nanomsg's nor msgpack-rpc");
        return FRAMER_BROKEN;
    }

    const struct service *service = framer->peer->service;
    struct scan_limits limits = limits_for_scan(service->limits);
    enum scan_state state = scan_value(&framer->scan, all, limits, err);
    struct bytes token = peek(all, &message->route);
    size_t known = (size_t)MIN(framer->scan.end, limits.bytes);
    switch (state) {
    case SCAN_DONE:
        framer->scan = (struct scan){0};
        return take(framer, known, 0, message, err);
    case SCAN_MORE:
        if (grow(framer, known, token, err))
            return FRAMER_MORE;
        break;
    case SCAN_TOO_LONG:
        service_check_request_size(service, framer->scan.end, err);
        break;
    default:
        return FRAMER_BROKEN;
    }
    framer->discarding = true;
    framer->position = 0;
    return FRAMER_REFUSED;
}

enum framer_event framer_next(struct framer *framer, struct message *message, struct error *err)
{
    *message = (struct message){0};
    struct bytes all = pending(framer);
    if (all.size == 0 && !framer->discarding) {
        framer_clear(framer);
        return FRAMER_MORE;
    }
    if (framer->wire == WIRE_UNKNOWN && all.data[0] == sp_request_greeting[0]) {
        if (all.size < SP_GREETING_SIZE)
            return FRAMER_MORE;
        if (!sp_check_greeting(all.data, err))
            return FRAMER_BROKEN;
        consume(framer, SP_GREETING_SIZE);
        framer->wire = WIRE_SP;
        return FRAMER_GREETING;
    }
    if (framer->wire == WIRE_SP)
        return next_sp(framer, message, err);
    framer->wire = WIRE_BARE;
    return next_bare(framer, message, err);
}
