/*
 * Calls over one link: sending them in order, matching answers, and repeating what may have been
 * lost. The daemon's methods are idempotent, so a call that arrives twice does no harm.
 *
 * Times are on the client's clock (see client.h), in nanoseconds.
 */
#pragma once

#include "client/lib/transport/reply.h"

struct timeout {
    uint64_t answer_ns, connect_ns, reconnect_ns;
    uint32_t max_reply_bytes;
};

enum call_state { CALL_UNSENT, CALL_SENT, CALL_DONE };

struct call {
    struct writer request;
    uint32_t id;
    uint64_t retry_ns; /* for how long `busy` is met by trying again; 0 for not at all */

    enum call_state state;
    struct call *next; /* in its channel, until it is done */
    uint64_t started, sent;
    uint64_t answered_ns; /* of clock_ns() */
    int losses;           /* connections that broke under it */
    int refusals, redirects;

    /* Once it is done: a reply, or else an error. */
    struct reply *reply;
    struct error error;
    bool from_daemon;
};

struct channel {
    const struct timeout *timeout;
    const char *const *urls;
    int url_count;
    bool excluded[LINK_MAX_SERVERS];

    struct link link; /* opened by the first call */
    int endpoints[LINK_MAX_SERVERS];
    struct call *calls; /* oldest first */
    uint64_t breaks;    /* connections lost, over all links */
    uint64_t link_breaks, link_accepts;
    uint64_t last_answer;
    bool interrupted; /* a connection broke under a call, and no answer has come since */

    struct outage {
        bool ongoing;
        uint64_t since, accepts_before;
    } outage;

    /* After `busy`, fewer calls are sent at a time and none until `resume`. */
    struct throttle {
        int window; /* 0 for no limit */
        int answers;
        uint64_t resume;
    } throttle;
};

struct channel channel_make(const struct timeout *timeout, const char *const *urls, int count);

/* Forgets its calls. The channel can be used again. */
void channel_close(struct channel *channel);

/* Takes a fresh call, which must stay in place until it is done or the channel is closed. */
void channel_add(struct channel *channel, struct call *call, uint64_t now);

/* Ends a call that is not done. An answer that still comes is dropped. */
void channel_give_up(struct channel *channel, struct call *call, const struct error *err);

/* Does all that can be done without waiting. */
void channel_work(struct channel *channel, uint64_t now);

/* Fills in up to two descriptors to wait for, and returns how many. It may bring `wake` forward. */
int channel_watch(const struct channel *channel, uint64_t now, struct pollfd *descriptors,
                  uint64_t *wake);

/* Takes a server out of the rotation, sending its calls again, or puts it back. */
void channel_exclude(struct channel *channel, int server, bool excluded);

/* Frees what a call holds. */
void call_clear(struct call *call);
