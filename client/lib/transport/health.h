/*
 * Keeps dead and hung daemons out of a session to several. nanomsg skips a closed connection but
 * gives a hung daemon its turn for ever, and never says where a call went. So when an answer is
 * late or a connection breaks, each daemon is asked on a socket of its own whether it lives. Those
 * that stay silent while another answers are excluded, and asked again until they do answer.
 */
#pragma once

#include "client/lib/transport/queue.h"

struct health_probe {
    struct session session;
    struct client_call call;
};

struct health {
    struct session *watched;
    struct health_probe *probes; /* one for each of its servers */
    struct session_limits timeout;
    bool probing;
    uint64_t quiet_until;
    uint64_t breaks_seen;
};

bool health_init(struct pool *pool, struct health *health, struct session *watched,
                 struct error *err);
void health_close(struct health *health);

/* Call it often while the session has calls. */
void health_work(struct health *health, uint64_t now);
