#include "client/lib/transport/health.h"

#include "base/clock.h"

#define LATE_NS (400 * NS_PER_MS)
#define PROBE_NS (1000 * NS_PER_MS) /* as long as nanomsg itself waits for a greeting */
#define PAUSE_NS (500 * NS_PER_MS)

enum { MAX_PROBE_REPLY = 1 << 20 };

static int probe_count(const struct health *health)
{
    return health->probes ? health->watched->url_count : 0;
}

bool health_init(struct pool *pool, struct health *health, struct session *watched,
                 struct error *err)
{
    *health = (struct health){watched, .timeout = {PROBE_NS, PROBE_NS, PROBE_NS, MAX_PROBE_REPLY}};
    if (watched->url_count == 1)
        return true;
    health->probes = POOL_NEW(pool, struct health_probe, watched->url_count, err);
    for (int i = 0; i < probe_count(health); i++)
        health->probes[i].session = session_make(&health->timeout, &watched->urls[i], 1);
    return health->probes;
}

void health_close(struct health *health)
{
    for (int i = 0; i < probe_count(health); i++) {
        session_close(&health->probes[i].session);
        client_call_clear(&health->probes[i].call);
    }
    health->probing = false;
}

static bool has_cause_to_ask(const struct health *health, uint64_t now)
{
    const struct session *watched = health->watched;
    bool doubt = watched->breaks != health->breaks_seen;
    for (int i = 0; i < watched->url_count; i++)
        doubt |= watched->excluded[i];
    return watched->calls && (doubt || now - watched->calls->started >= LATE_NS);
}

static void start_probes(struct health *health, uint64_t now)
{
    health->breaks_seen = health->watched->breaks;
    health->probing = true;
    for (int i = 0; i < probe_count(health); i++) {
        struct health_probe *probe = &health->probes[i];
        probe->call = (struct client_call){.id = 1};
        message_begin_request(&probe->call.request, probe->call.id, "ping");
        message_end_request(&probe->call.request);

        queue_add(&probe->session, &probe->call, now);
    }
}

static bool answered(const struct health_probe *probe)
{
    return probe->call.state == CALL_DONE && (probe->call.reply || probe->call.failure.from_daemon);
}

void health_work(struct health *health, uint64_t now)
{
    if (health->probes && !health->probing && now >= health->quiet_until &&
        has_cause_to_ask(health, now))
        start_probes(health, now);
    if (!health->probing)
        return;

    int waiting = 0, alive = 0;
    for (int i = 0; i < probe_count(health); i++) {
        struct health_probe *probe = &health->probes[i];
        session_work(&probe->session, now);
        waiting += probe->call.state != CALL_DONE;
        alive += answered(probe);
        if (answered(probe))
            session_exclude(health->watched, i, false);
    }
    if (waiting)
        return;
    for (int i = 0; alive && i < probe_count(health); i++)
        session_exclude(health->watched, i, !answered(&health->probes[i]));
    health_close(health);
    health->quiet_until = now + PAUSE_NS;
}
