/*
 * A session's list of calls: which goes next, and how each ends. The daemon lets only a camera's
 * newest frame wait, and this does the same for frames that have not reached it.
 */
#pragma once

#include "client/lib/transport/session.h"

/*
 * Takes a fresh call, which must stay in place until it is done or the session is closed. Its id is
 * not 0. An unsent call of the same stream fails as replaced.
 */
void queue_add(struct session *session, struct client_call *call, uint64_t now);

/* Each ends a call: with the reply or failure that it holds, or with this error. */
void queue_finish(struct session *session, struct client_call *call);
void queue_give_up(struct session *session, struct client_call *call, const struct error *err);

/* Has a call sent again, unless a newer frame has replaced it. */
void queue_unsend(struct session *session, struct client_call *call);
void queue_resend_all(struct session *session);

int queue_count_sent(const struct session *session);

/* The oldest call of the highest priority that may be sent, whatever the time. */
struct client_call *queue_next_to_send(const struct session *session);

/* Whether its request names shared memory. */
bool client_call_is_shared(const struct client_call *call);

/* Frees what a call holds. */
void client_call_clear(struct client_call *call);
