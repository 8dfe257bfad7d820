#include "client/lib/transport/queue.h"

#include <string.h>

#include "base/clock.h"

static void drop_request(struct client_call *call)
{
    writer_free(&call->request);
    writer_free(&call->by_socket);
    payload_release(call->payload);
    call->payload = NULL;
}

void client_call_clear(struct client_call *call)
{
    drop_request(call);
    buffer_free(&call->stream);
    reply_release(call->reply);
    call->reply = NULL;
}

void queue_finish(struct session *session, struct client_call *call)
{
    struct client_call **place = &session->calls;
    while (*place != call)
        place = &(*place)->next;
    *place = call->next;
    call->state = CALL_DONE;
    call->answered_ns = clock_ns();
    if (call->unanswered > 0 && call->payload && call->payload->block)
        call->payload->block->is_abandoned = true;
    drop_request(call);
}

void queue_give_up(struct session *session, struct client_call *call, const struct error *err)
{
    call->failure = (struct failure){*err};
    queue_finish(session, call);
}

/* ---- Live cameras ---- */

bool client_call_is_shared(const struct client_call *call)
{
    return call->by_socket.out.size > 0;
}

static bool share_stream(const struct client_call *a, const struct client_call *b)
{
    return a->stream.size && a->stream.size == b->stream.size &&
           memcmp(a->stream.data, b->stream.data, a->stream.size) == 0;
}

void queue_unsend(struct session *session, struct client_call *call)
{
    call->state = CALL_UNSENT;
    if (!call->is_replaced)
        return;
    struct error err;
    error_set(&err, ERR_BUSY, "a newer frame replaced this one before it reached the daemon");
    queue_give_up(session, call, &err);
}

/* A newer frame inherits the older one's place, or the fastest camera would never get its turn. */
void queue_add(struct session *session, struct client_call *call, uint64_t now)
{
    struct client_call **place = &session->calls, *older = NULL;
    for (; !older && *place; place = &(*place)->next) {
        struct client_call *other = *place;
        if (!share_stream(other, call))
            continue;
        other->is_replaced = true;
        if (other->state == CALL_UNSENT)
            older = other;
        else if (!client_call_is_shared(other))
            drop_request(other);
    }
    call->next = *place;
    call->started = now;
    *place = call;
    if (older)
        queue_unsend(session, older);
}

static bool awaits_acknowledgement(const struct session *session, const struct client_call *call)
{
    if (session->live_order <= session->acknowledged)
        return false;
    for (const struct client_call *other = session->calls; other != call; other = other->next)
        if (other->state == CALL_SENT && other->order > session->acknowledged &&
            client_call_is_shared(other) && share_stream(other, call))
            return true;
    return false;
}

int queue_count_sent(const struct session *session)
{
    int count = 0;
    for (const struct client_call *call = session->calls; call; call = call->next)
        count += call->state == CALL_SENT;
    return count;
}

/* nanomsg does not say which connection a call went to, so all that are unanswered go again. */
void queue_resend_all(struct session *session)
{
    for (struct client_call *call = session->calls, *next; call; call = next) {
        next = call->next;
        queue_unsend(session, call);
    }
    session->acknowledged = session->sendings;
}

struct client_call *queue_next_to_send(const struct session *session)
{
    if (session->throttle.window && queue_count_sent(session) >= session->throttle.window)
        return NULL;
    struct client_call *best = NULL;
    for (struct client_call *call = session->calls; call; call = call->next)
        if (call->state == CALL_UNSENT && (!best || call->priority > best->priority) &&
            !awaits_acknowledgement(session, call))
            best = call;
    return best;
}
