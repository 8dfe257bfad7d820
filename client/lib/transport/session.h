/*
 * Calls over one socket: sending them in order, matching answers, and repeating what may have been
 * lost. A change carries an id, so a call that arrives twice does no harm.
 *
 * Times are on the client's clock (see client.h), in nanoseconds.
 */
#pragma once

#include "client/lib/transport/payload.h"
#include "client/lib/transport/reply.h"

struct session_limits {
    uint64_t answer_ns, connect_ns, reconnect_ns;
    uint32_t max_reply_bytes;
};

enum call_state { CALL_UNSENT, CALL_SENT, CALL_DONE };

struct client_call {
    struct writer request;
    uint32_t id;
    uint64_t retry_ns; /* for how long `busy` is met by trying again; 0 for not at all */

    /* Of a frame. */
    struct payload *payload; /* which the requests point into; released when the call is done */
    struct writer by_socket; /* if `request` names shared memory: the same with the bytes */
    struct buffer stream;    /* of a live camera's: only the newest with this key need be sent */
    int priority;

    enum call_state state;
    bool is_replaced;         /* it was sent, and will not be again */
    uint64_t order;           /* of its last sending, among the session's */
    struct client_call *next; /* in its session, until it is done */
    uint64_t started, sent;
    uint64_t answered_ns; /* of clock_ns() */
    int losses;           /* connections that broke under it */
    int unanswered;       /* of its sendings */
    int refusals, redirects;

    /* Once it is done: a reply, or else an error. */
    struct reply *reply;
    struct failure failure;
};

struct session {
    const struct session_limits *timeout;
    const char *const *urls;
    int url_count;
    bool excluded[REQ_MAX_SERVERS];

    struct req_socket req; /* opened by the first call */
    int endpoints[REQ_MAX_SERVERS];
    struct client_call *calls; /* oldest first */
    uint64_t breaks;           /* connections lost, over all sockets */
    uint64_t socket_breaks, socket_accepts;
    uint64_t last_answer;
    bool interrupted; /* a connection broke under a call, and no answer has come since */

    /*
     * A call that names shared memory is tiny, so a stalled daemon's socket would take thousands
     * and each would pin a frame. A camera's next one therefore waits until the daemon has read the
     * last, which the answer to any later message shows. A ping provides that answer.
     */
    uint64_t sendings, acknowledged, ping_order, live_order;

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

struct session session_make(const struct session_limits *timeout, const char *const *urls,
                            int count);

/* Forgets its calls. The session can be used again. */
void session_close(struct session *session);

/* Does all that can be done without waiting. */
void session_work(struct session *session, uint64_t now);

/* Fills in up to two descriptors to wait for, and returns how many. It may bring `wake` forward. */
int session_watch(const struct session *session, uint64_t now, struct pollfd *descriptors,
                  uint64_t *wake);

/* Takes a server out of the rotation, sending its calls again, or puts it back. */
void session_exclude(struct session *session, int server, bool excluded);
