#include "daemon/service/charge.h"

#include "base/text.h"

enum { PEER_SHARE_DIVISOR = 4, BLOCK_GROWTH = 8 };

static bool check_anonymous(const struct service *service, uint64_t bytes, struct error *err)
{
    if (service->anonymous_bytes + bytes <= service->limits->max_anonymous)
        return true;
    return fail(err, ERR_UNAUTHORIZED,
                "calls that have shown no valid token yet may take %s between them; put the token "
                "first in the arguments, or raise --max-anonymous",
                text_of_size(service->limits->max_anonymous).text);
}

size_t charge_peer_share(const struct peer *peer)
{
    return peer->service->budget.limit / PEER_SHARE_DIVISOR;
}

static bool check_share(const struct peer *peer, const struct charge *charge, uint64_t bytes,
                        struct error *err)
{
    size_t share = charge_peer_share(peer);
    if (peer->held == charge->bytes || peer->held + bytes <= share)
        return true;
    return fail(err, ERR_BUSY,
                "this connection's calls would hold more than %s, a quarter of the daemon's "
                "memory; read their answers first, or raise --max-memory",
                text_of_size(share).text);
}

bool charge_take(struct peer *peer, struct charge *charge, uint64_t bytes, const char *what,
                 struct error *err)
{
    struct service *service = peer->service;
    if ((!peer->trusted && !check_anonymous(service, bytes, err)) ||
        !budget_could_fit(&service->budget, charge->bytes + bytes, what, err) ||
        !check_share(peer, charge, bytes, err) ||
        !budget_take_more(&service->budget, peer->held, bytes, what, err))
        return false;
    charge->bytes += (size_t)bytes;
    peer->held += (size_t)bytes;
    if (!peer->trusted) {
        charge->anonymous += (size_t)bytes;
        service->anonymous_bytes += (size_t)bytes;
    }
    return true;
}

void charge_add(struct peer *peer, struct charge *charge, size_t bytes)
{
    budget_add(&peer->service->budget, bytes);
    charge->bytes += bytes;
    peer->held += bytes;
}

void charge_identify(struct peer *peer, struct charge *charge)
{
    peer->service->anonymous_bytes -= charge->anonymous;
    charge->anonymous = 0;
}

void charge_clear(struct peer *peer, struct charge *charge)
{
    charge_identify(peer, charge);
    budget_give(&peer->service->budget, charge->bytes);
    peer->held -= charge->bytes;
    charge->bytes = 0;
}

size_t charge_block_size(const struct peer *peer, size_t arrived, uint64_t wanted)
{
    return (size_t)MIN(wanted, MAX((uint64_t)arrived * BLOCK_GROWTH, peer->largest_request));
}
