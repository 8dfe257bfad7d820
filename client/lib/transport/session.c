#include "client/lib/transport/session.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/lib/transport/queue.h"

enum {
    MAX_LOSSES = 4,    /* for each server: a call that kills daemons must not do so for ever */
    MAX_REDIRECTS = 4, /* for each server: tries at another when one lacks the model or is down */
    MAX_BATCH = 256,   /* answers read at a time, so that a flood cannot hold off the timeouts */
    PING_ID = 0,
    GROWTH_ROUNDS = 16, /* full windows without `busy` before the window grows */
};

#define FIRST_BACKOFF_NS (2 * NS_PER_MS)
#define MAX_BACKOFF_NS (50 * NS_PER_MS)

struct session session_make(const struct session_limits *timeout, const char *const *urls,
                            int count)
{
    return (struct session){timeout, urls, count, .req = REQ_CLOSED};
}

static void close_socket(struct session *session)
{
    req_close(&session->req);
    session->socket_breaks = session->socket_accepts = 0;
    session->acknowledged = session->sendings;
    session->interrupted = false;
    session->outage = (struct outage){0};
    session->throttle = (struct throttle){0};
}

void session_close(struct session *session)
{
    close_socket(session);
    session->calls = NULL;
}

/* nanomsg would keep trying, and never tell. */
static bool check_permission(const char *text, struct error *err)
{
    struct url url;
    return !url_parse(text, &url, err) || url.scheme != URL_IPC ||
           faccessat(AT_FDCWD, url.path, W_OK, AT_EACCESS) == 0 || errno != EACCES ||
           fail(err, ERR_UNAVAILABLE,
                "permission denied for %s; join the group that owns the socket, or run as the "
                "daemon's user",
                text);
}

static bool open_socket(struct session *session, struct error *err)
{
    if ((session->url_count == 1 && !check_permission(session->urls[0], err)) ||
        !req_open(&session->req, session->timeout->max_reply_bytes, err))
        return false;
    for (int i = 0; i < session->url_count; i++) {
        session->excluded[i] = false;
        session->endpoints[i] = req_connect(&session->req, session->urls[i], err);
        if (session->endpoints[i] < 0)
            return false;
    }
    return true;
}

static bool wants_ping(const struct session *session)
{
    return session->live_order > session->acknowledged &&
           session->ping_order <= session->acknowledged;
}

static void send_ping(struct session *session)
{
    struct writer ping = {0};
    struct error ignored; /* the frame's own answer will do, later */
    message_begin_request(&ping, PING_ID, "ping");
    message_end_request(&ping);
    if (req_send(&session->req, PING_ID, &ping, &ignored) != REQ_FULL)
        session->ping_order = ++session->sendings;
    writer_free(&ping);
}

/* Closing also drops what nanomsg still holds, which must not reach a daemon that starts later. */
static void give_up_all(struct session *session, const struct error *err)
{
    while (session->calls)
        queue_give_up(session, session->calls, err);
    close_socket(session);
}

struct server_names {
    char text[400];
};

static struct server_names server_names(const struct session *session)
{
    struct server_names names;
    size_t used = 0;
    for (int i = 0; i < session->url_count && used < sizeof names.text; i++) {
        const char *joint = i == 0 ? "" : i + 1 < session->url_count ? ", " : " or ";
        used += (size_t)snprintf(names.text + used, sizeof names.text - used, "%s%s", joint,
                                 session->urls[i]);
    }
    return names;
}

void session_exclude(struct session *session, int server, bool excluded)
{
    if (session->req.socket < 0 || session->excluded[server] == excluded)
        return;
    struct error ignored; /* it stays out, and the next check tries again */
    if (excluded) {
        req_disconnect(&session->req, session->endpoints[server]);
        queue_resend_all(session);
    } else {
        session->endpoints[server] = req_connect(&session->req, session->urls[server], &ignored);
    }
    session->excluded[server] = excluded || session->endpoints[server] < 0;
}

/* ---- Answers ---- */

static void speed_up(struct throttle *throttle)
{
    throttle->resume = 0;
    if (throttle->window && ++throttle->answers >= GROWTH_ROUNDS * throttle->window)
        *throttle = (struct throttle){throttle->window + 1};
}

/*
 * Whether another server may have the model or the core that one lacked. While an earlier call is
 * unanswered, those servers may just be too full to take their turn, so the try does not count.
 */
static bool may_redirect(const struct session *session, struct client_call *call)
{
    enum error_code code = call->failure.error.code;
    if (session->url_count == 1 || (code != ERR_NOT_FOUND && code != ERR_UNAVAILABLE))
        return false;
    for (const struct client_call *other = session->calls; other; other = other->next)
        if (other->state == CALL_SENT && other->sent < call->sent)
            return true;
    return ++call->redirects < MAX_REDIRECTS * session->url_count;
}

/* Whether a call that a daemon refused is worth sending again. */
static bool retry(struct session *session, struct client_call *call, uint64_t now)
{
    if (call->failure.reason == REASON_UNKNOWN_MEMORY && client_call_is_shared(call)) {
        writer_free(&call->request);
        call->request = call->by_socket;
        call->by_socket = (struct writer){0};
        queue_unsend(session, call);
        return true;
    }
    bool is_busy = call->failure.error.code == ERR_BUSY && now - call->started < call->retry_ns;
    bool is_stopping = call->failure.reason == REASON_STOPPING;
    if (!is_busy && !is_stopping && !may_redirect(session, call))
        return false;
    session->interrupted |= is_stopping;
    queue_unsend(session, call);
    int rounds = ++call->refusals / session->url_count;
    if (rounds == 0)
        return true;
    if (is_busy) {
        int accepted = queue_count_sent(session);
        session->throttle = (struct throttle){MAX(accepted, 1)};
    }
    session->throttle.resume = now + MIN(FIRST_BACKOFF_NS << MIN(rounds - 1, 8), MAX_BACKOFF_NS);
    return true;
}

/* A frame for several models goes again as a whole if one of them is worth it. */
static bool retry_for_part(struct session *session, struct client_call *call, uint64_t now)
{
    struct reply *reply = call->reply;
    const msgpack_object *part;
    call->reply = NULL;
    for (size_t i = 0; (part = reply_part(reply, i)); i++) {
        if (reply_read_failure(part, &call->failure) && retry(session, call, now)) {
            reply_release(reply);
            return true;
        }
    }
    call->reply = reply;
    return false;
}

static void take_answer(struct session *session, struct req_message *message, uint64_t now)
{
    if (message->id == PING_ID)
        session->acknowledged = MAX(session->acknowledged, session->ping_order);
    struct client_call *call = session->calls;
    while (call && call->id != message->id)
        call = call->next;
    if (!call) { /* late, or the second answer to a call that was sent twice */
        req_message_free(message);
        return;
    }
    call->unanswered--;
    session->last_answer = now;
    session->interrupted = false;
    session->acknowledged = MAX(session->acknowledged, call->order);
    call->reply = reply_read(message, &call->failure);
    if (call->reply ? retry_for_part(session, call, now)
                    : call->failure.from_daemon && retry(session, call, now))
        return;
    if (call->reply)
        speed_up(&session->throttle);
    queue_finish(session, call);
}

/* ---- Lost connections ---- */

static void note_break(struct session *session)
{
    const struct req_socket *req = &session->req;
    session->breaks++;
    for (struct client_call *call = session->calls, *next; call; call = next) {
        next = call->next;
        if (call->state != CALL_SENT)
            continue;
        session->interrupted = true;
        if (++call->losses < MAX_LOSSES * session->url_count)
            continue;
        struct error err;
        error_set(&err, ERR_UNAVAILABLE,
                  "the connection to %s broke each of the %d times that the call was sent; see "
                  "the daemon's log, and whether the answer can be over the client's limit of %s",
                  server_names(session).text, call->losses,
                  text_of_size(req->max_reply_bytes).text);
        queue_give_up(session, call, &err);
    }
    queue_resend_all(session);
}

static void check_outage(struct session *session, struct req_state state, uint64_t now)
{
    struct outage *outage = &session->outage;
    if (state.current > 0 || !session->calls) {
        *outage = (struct outage){0};
        session->socket_accepts = state.accepted;
        return;
    }
    if (!outage->ongoing)
        *outage = (struct outage){true, now, session->socket_accepts};

    bool listens = state.accepted > outage->accepts_before && !session->interrupted;
    const struct session_limits *timeout = session->timeout;
    uint64_t limit = listens || session->interrupted
                         ? MAX(timeout->reconnect_ns, timeout->connect_ns)
                         : timeout->connect_ns;
    if (now - outage->since < MIN(limit, timeout->answer_ns))
        return;

    struct error err;
    error_set(&err, ERR_UNAVAILABLE,
              session->interrupted ? "the daemon at %s went away and has not come back; see its log"
              : listens ? "something listens at %s but does not answer as tidld does; check the "
                          "port, and that the daemon is not stopped or full"
                        : "no daemon is listening at %s; start tidld, or give its address with "
                          "--server or TIDLD_SERVER",
              server_names(session).text);
    give_up_all(session, &err);
}

/* A board that reboots may leave a connection open and silent. Another can answer in time. */
static void resend_overdue(struct session *session, uint64_t now)
{
    for (struct client_call *call = session->calls, *next; call; call = next) {
        next = call->next;
        if (call->state == CALL_SENT && now - call->sent >= session->timeout->answer_ns / 3)
            queue_unsend(session, call);
    }
}

static void check_timeouts(struct session *session, uint64_t now)
{
    uint64_t limit = session->timeout->answer_ns;
    bool is_dead = false;
    for (struct client_call *call = session->calls, *next; call; call = next) {
        next = call->next;
        if (session->outage.ongoing || now - call->started < limit)
            continue;
        is_dead |= now - session->last_answer >= limit;
        if (call->failure.from_daemon) { /* its last refusal says more than the timeout would */
            queue_finish(session, call);
            continue;
        }
        struct error err;
        error_set(&err, ERR_DEADLINE_EXCEEDED,
                  "no answer came from %s within %g s; see the daemon's log, or raise the timeout",
                  server_names(session).text, (double)limit / NS_PER_S);
        queue_give_up(session, call, &err);
    }
    if (is_dead) {
        close_socket(session);
        queue_resend_all(session);
    }
}

/* ---- Sending ---- */

static void send_calls(struct session *session, uint64_t now)
{
    if (now < session->throttle.resume)
        return;
    for (struct client_call *call; (call = queue_next_to_send(session));) {
        struct error err;
        switch (req_send(&session->req, call->id, &call->request, &err)) {
        case REQ_SENT:
            call->state = CALL_SENT;
            call->sent = now;
            call->unanswered++;
            call->order = ++session->sendings;
            if (client_call_is_shared(call) && call->stream.size)
                session->live_order = call->order;
            break;
        case REQ_FAILED:
            queue_give_up(session, call, &err);
            break;
        case REQ_FULL:
            return;
        }
    }
    if (wants_ping(session))
        send_ping(session);
}

void session_work(struct session *session, uint64_t now)
{
    if (!session->calls)
        return;
    struct error err;
    if (session->req.socket < 0 && !open_socket(session, &err)) {
        give_up_all(session, &err);
        return;
    }
    struct req_message message;
    for (int i = 0; i < MAX_BATCH && session->calls && req_receive(&session->req, &message); i++)
        take_answer(session, &message, now);

    struct req_state state = req_state(&session->req);
    if (state.broken != session->socket_breaks)
        note_break(session);
    session->socket_breaks = state.broken;
    check_outage(session, state, now);
    check_timeouts(session, now);
    if (session->url_count > 1)
        resend_overdue(session, now);
    if (session->req.socket >= 0)
        send_calls(session, now);
}

int session_watch(const struct session *session, uint64_t now, struct pollfd *descriptors,
                  uint64_t *wake)
{
    if (!session->calls || session->req.socket < 0)
        return 0;
    descriptors[0] = (struct pollfd){session->req.readable, POLLIN};
    if (!queue_next_to_send(session) && !wants_ping(session))
        return 1;
    if (now < session->throttle.resume) {
        *wake = MIN(*wake, session->throttle.resume);
        return 1;
    }
    descriptors[1] = (struct pollfd){session->req.writable, POLLIN};
    return 2;
}
