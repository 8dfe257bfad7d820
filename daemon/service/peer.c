#include "daemon/service/peer.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/service/call.h"
#include "daemon/service/shared_memory.h"

/* A client has this long to show a token before a newer one may take its place. */
#define GRACE_NS NS_PER_S

static int *count_of(const struct peer *peer)
{
    return peer->surplus ? &peer->service->surplus_count : &peer->service->peer_count;
}

static void evict_oldest_anonymous(struct service *service, uint64_t now_ns)
{
    for (struct list_node *at = service->peers.next; at != &service->peers; at = at->next) {
        struct peer *oldest = CONTAINER_OF(at, struct peer, node);
        if (now_ns - oldest->opened_ns < GRACE_NS)
            return;
        if (!oldest->trusted && !oldest->surplus) {
            oldest->evict(oldest, "it showed no token, and its place is needed");
            return;
        }
    }
}

void peer_open(struct peer *peer, struct service *service,
               void (*evict)(struct peer *peer, const char *why))
{
    *peer = (struct peer){service, ++service->peers_opened, !service->options.tokens_path,
                          .evict = evict, .opened_ns = clock_ns()};
    if (service->peer_count >= service->limits->max_connections)
        evict_oldest_anonymous(service, peer->opened_ns);
    peer->surplus = service->peer_count >= service->limits->max_connections;
    ++*count_of(peer);
    list_append(&service->peers, &peer->node);
    if (service->surplus_count > PEER_MAX_SURPLUS)
        evict(peer, "it is far past --max-connections");
}

void peer_close(struct peer *peer, const char *why)
{
    log_debug("connection %llu: closed: %s", (unsigned long long)peer->id, why);
    --*count_of(peer);
    list_remove(&peer->node);
    memory_blocks_close(peer);
    if (peer->call_count > 0)
        calls_cancel(peer->service, peer);
}

bool peer_fail_surplus(const struct peer *peer, struct error *err)
{
    return fail(err, ERR_BUSY,
                "the daemon has its limit of %d connections; close one or raise --max-connections",
                peer->service->limits->max_connections);
}
