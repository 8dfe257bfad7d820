#include "client/lib/transport/channel.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MAX_LOSSES = 4,     /* for each server: a call that kills daemons must not do so for ever */
    MAX_REDIRECTS = 4,  /* for each server: tries at another when one lacks the model or is down */
    MAX_BATCH = 256,    /* answers read at a time, so that a flood cannot hold off the timeouts */
    GROWTH_ROUNDS = 16, /* full windows without `busy` before the window grows */
};

#define FIRST_BACKOFF_NS (2 * NS_PER_MS)
#define MAX_BACKOFF_NS (50 * NS_PER_MS)

struct channel channel_make(const struct timeout *timeout, const char *const *urls, int count)
{
    return (struct channel){timeout, urls, count, .link = LINK_CLOSED};
}

static void close_link(struct channel *channel)
{
    link_close(&channel->link);
    channel->link_breaks = channel->link_accepts = 0;
    channel->interrupted = false;
    channel->outage = (struct outage){0};
    channel->throttle = (struct throttle){0};
}

void channel_close(struct channel *channel)
{
    close_link(channel);
    channel->calls = NULL;
}

static bool open_link(struct channel *channel, struct error *err)
{
    if (!link_open(&channel->link, channel->url_count, channel->timeout->max_reply_bytes, err))
        return false;
    for (int i = 0; i < channel->url_count; i++) {
        channel->excluded[i] = false;
        channel->endpoints[i] = link_connect(&channel->link, channel->urls[i], err);
        if (channel->endpoints[i] < 0)
            return false;
    }
    return true;
}

void channel_add(struct channel *channel, struct call *call, uint64_t now)
{
    struct call **end = &channel->calls;
    while (*end)
        end = &(*end)->next;
    *end = call;
    call->started = now;
}

void call_clear(struct call *call)
{
    writer_free(&call->request);
    reply_free(call->reply);
    call->reply = NULL;
}

static void finish(struct channel *channel, struct call *call)
{
    struct call **place = &channel->calls;
    while (*place != call)
        place = &(*place)->next;
    *place = call->next;
    call->state = CALL_DONE;
    call->answered_ns = clock_ns();
}

void channel_give_up(struct channel *channel, struct call *call, const struct error *err)
{
    call->error = *err;
    call->from_daemon = false;
    finish(channel, call);
}

/* Closing also drops what nanomsg still holds, which must not reach a daemon that starts later. */
static void give_up_all(struct channel *channel, const struct error *err)
{
    while (channel->calls)
        channel_give_up(channel, channel->calls, err);
    close_link(channel);
}

struct server_names {
    char text[400];
};

static struct server_names server_names(const struct channel *channel)
{
    struct server_names names;
    size_t used = 0;
    for (int i = 0; i < channel->url_count && used < sizeof names.text; i++) {
        const char *joint = i == 0 ? "" : i + 1 < channel->url_count ? ", " : " or ";
        used += (size_t)snprintf(names.text + used, sizeof names.text - used, "%s%s", joint,
                                 channel->urls[i]);
    }
    return names;
}

static int count_sent(const struct channel *channel)
{
    int count = 0;
    for (const struct call *call = channel->calls; call; call = call->next)
        count += call->state == CALL_SENT;
    return count;
}

/* nanomsg does not say which connection a call went to, so all that are unanswered go again. */
static void resend_all(struct channel *channel)
{
    for (struct call *call = channel->calls; call; call = call->next)
        call->state = CALL_UNSENT;
}

void channel_exclude(struct channel *channel, int server, bool excluded)
{
    if (channel->link.socket < 0 || channel->excluded[server] == excluded)
        return;
    struct error ignored; /* it stays out, and the next check tries again */
    if (excluded) {
        link_disconnect(&channel->link, channel->endpoints[server]);
        resend_all(channel);
    } else {
        channel->endpoints[server] = link_connect(&channel->link, channel->urls[server], &ignored);
    }
    channel->excluded[server] = excluded || channel->endpoints[server] < 0;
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
static bool may_redirect(const struct channel *channel, struct call *call)
{
    enum error_code code = call->error.code;
    if (channel->url_count == 1 || (code != ERR_NOT_FOUND && code != ERR_UNAVAILABLE))
        return false;
    for (const struct call *other = channel->calls; other; other = other->next)
        if (other->state == CALL_SENT && other->sent < call->sent)
            return true;
    return ++call->redirects < MAX_REDIRECTS * channel->url_count;
}

/* Whether a call that a daemon refused is worth sending again. */
static bool retry(struct channel *channel, struct call *call, uint64_t now)
{
    bool is_busy = call->error.code == ERR_BUSY && now - call->started < call->retry_ns;
    if (!is_busy && !may_redirect(channel, call))
        return false;
    call->state = CALL_UNSENT;
    int rounds = ++call->refusals / channel->url_count;
    if (rounds == 0)
        return true;
    if (is_busy) {
        int accepted = count_sent(channel);
        channel->throttle = (struct throttle){MAX(accepted, 1)};
    }
    channel->throttle.resume = now + MIN(FIRST_BACKOFF_NS << MIN(rounds - 1, 8), MAX_BACKOFF_NS);
    return true;
}

static void take_answer(struct channel *channel, struct link_message *message, uint64_t now)
{
    struct call *call = channel->calls;
    while (call && call->id != message->id)
        call = call->next;
    if (!call) { /* late, or the second answer to a call that was sent twice */
        link_message_free(message);
        return;
    }
    channel->last_answer = now;
    channel->interrupted = false;
    call->reply = reply_read(message, &call->from_daemon, &call->error);
    if (call->reply)
        speed_up(&channel->throttle);
    if (!call->from_daemon || !retry(channel, call, now))
        finish(channel, call);
}

/* ---- Lost connections ---- */

static void note_break(struct channel *channel)
{
    const struct link *link = &channel->link;
    channel->breaks++;
    for (struct call *call = channel->calls, *next; call; call = next) {
        next = call->next;
        if (call->state != CALL_SENT)
            continue;
        channel->interrupted = true;
        if (++call->losses < MAX_LOSSES * channel->url_count)
            continue;
        struct error err;
        error_set(&err, ERR_UNAVAILABLE,
                  "the connection to %s broke each of the %d times that the call was sent; see "
                  "the daemon's log, and whether the answer can be over the client's limit of %s",
                  server_names(channel).text, call->losses,
                  text_of_size(link->max_reply_bytes).text);
        channel_give_up(channel, call, &err);
    }
    resend_all(channel);
}

static void check_outage(struct channel *channel, struct link_state state, uint64_t now)
{
    struct outage *outage = &channel->outage;
    if (state.current > 0 || !channel->calls) {
        *outage = (struct outage){0};
        channel->link_accepts = state.accepted;
        return;
    }
    if (!outage->ongoing)
        *outage = (struct outage){true, now, channel->link_accepts};

    bool listens = state.accepted > outage->accepts_before && !channel->interrupted;
    const struct timeout *timeout = channel->timeout;
    uint64_t limit = listens || channel->interrupted
                         ? MAX(timeout->reconnect_ns, timeout->connect_ns)
                         : timeout->connect_ns;
    if (now - outage->since < MIN(limit, timeout->answer_ns))
        return;

    struct error err;
    error_set(&err, ERR_UNAVAILABLE,
              channel->interrupted ? "the daemon at %s went away and has not come back; see its log"
              : listens ? "something listens at %s but does not answer as tidld does; check the "
                          "port, and that the daemon is not stopped or full"
                        : "no daemon is listening at %s; start tidld, or give its address with "
                          "--server or TIDLD_SERVER",
              server_names(channel).text);
    give_up_all(channel, &err);
}

/* A board that reboots may leave a connection open and silent. Another can answer in time. */
static void resend_overdue(struct channel *channel, uint64_t now)
{
    for (struct call *call = channel->calls; call; call = call->next)
        if (call->state == CALL_SENT && now - call->sent >= channel->timeout->answer_ns / 3)
            call->state = CALL_UNSENT;
}

static void check_timeouts(struct channel *channel, uint64_t now)
{
    uint64_t limit = channel->timeout->answer_ns;
    bool is_dead = false;
    while (channel->calls && !channel->outage.ongoing && now - channel->calls->started >= limit) {
        struct call *call = channel->calls;
        is_dead |= now - channel->last_answer >= limit;
        if (call->from_daemon) { /* its last refusal says more than the timeout would */
            finish(channel, call);
            continue;
        }
        struct error err;
        error_set(&err, ERR_DEADLINE_EXCEEDED,
                  "no answer came from %s within %g s; see the daemon's log, or raise the timeout",
                  server_names(channel).text, (double)limit / NS_PER_S);
        channel_give_up(channel, call, &err);
    }
    if (is_dead) {
        close_link(channel);
        resend_all(channel);
    }
}

/* ---- Sending ---- */

/* The oldest call that may be sent, whatever the time. */
static struct call *next_to_send(const struct channel *channel)
{
    if (channel->throttle.window && count_sent(channel) >= channel->throttle.window)
        return NULL;
    struct call *call = channel->calls;
    while (call && call->state != CALL_UNSENT)
        call = call->next;
    return call;
}

static void send_calls(struct channel *channel, uint64_t now)
{
    if (now < channel->throttle.resume)
        return;
    for (struct call *call; (call = next_to_send(channel));) {
        struct error err;
        switch (link_send(&channel->link, call->id, &call->request, &err)) {
        case LINK_SENT:
            call->state = CALL_SENT;
            call->sent = now;
            break;
        case LINK_FAILED:
            channel_give_up(channel, call, &err);
            break;
        case LINK_FULL:
            return;
        }
    }
}

void channel_work(struct channel *channel, uint64_t now)
{
    if (!channel->calls)
        return;
    struct error err;
    if (channel->link.socket < 0 && !open_link(channel, &err)) {
        give_up_all(channel, &err);
        return;
    }
    struct link_message message;
    for (int i = 0; i < MAX_BATCH && channel->calls && link_receive(&channel->link, &message); i++)
        take_answer(channel, &message, now);

    struct link_state state = link_state(&channel->link);
    if (state.broken != channel->link_breaks)
        note_break(channel);
    channel->link_breaks = state.broken;
    check_outage(channel, state, now);
    check_timeouts(channel, now);
    if (channel->url_count > 1)
        resend_overdue(channel, now);
    if (channel->link.socket >= 0)
        send_calls(channel, now);
}

int channel_watch(const struct channel *channel, uint64_t now, struct pollfd *descriptors,
                  uint64_t *wake)
{
    if (!channel->calls || channel->link.socket < 0)
        return 0;
    descriptors[0] = (struct pollfd){channel->link.readable, POLLIN};
    if (!next_to_send(channel))
        return 1;
    if (now < channel->throttle.resume) {
        *wake = MIN(*wake, channel->throttle.resume);
        return 1;
    }
    descriptors[1] = (struct pollfd){channel->link.writable, POLLIN};
    return 2;
}
