#include "daemon/service/service.h"

#include <sodium.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/service/shared_memory.h"

enum { PEER_SHARE_DIVISOR = 4 };

/* A client has this long to show a token before a newer one may take its place. */
#define GRACE_NS NS_PER_S

bool service_open(struct service *service, const struct service_options *options, struct error *err)
{
    *service = (struct service){
        .options = *options,
        .limits = &service->options.limits,
        .budget.limit = options->limits.max_memory,
        .started_ns = clock_ns(),
    };
    list_init(&service->calls);
    list_init(&service->watchers);
    list_init(&service->memories);
    list_init(&service->evictable);
    if (sodium_init() < 0)
        return fail(err, ERR_UNAVAILABLE, "cannot start libsodium");
    uint8_t id[SERVICE_ID_BYTES];
    randombytes_buf(id, sizeof id);
    sodium_bin2hex(service->id, sizeof service->id, id, sizeof id);
    const char *path = options->tokens_path;
    if (path &&
        !(tokens_read_file(&service->tokens, path, err) &&
          token_reload_open(&service->reload, &service->tokens, path, options->mailbox, err)))
        return false;

    struct store_options store = {options->store_folder, service->limits,
                                  &service->budget,      options->scheduler,
                                  options->mailbox,      &options->backend->capabilities};
    service->store = store_open(&store, err);
    return service->store;
}

void service_close(struct service *service)
{
    while (service->shadow.running)
        uv_run(service->options.mailbox->wake.loop, UV_RUN_ONCE);
    token_reload_close(&service->reload);
    if (service->store)
        store_close(service->store);
    tokens_free(&service->tokens);
}

enum role service_role(const struct service *service, struct bytes token)
{
    return service->options.tokens_path ? tokens_role(&service->tokens, token) : ROLE_ADMIN;
}

bool service_check_request_size(const struct service *service, uint64_t bytes, struct error *err)
{
    if (bytes <= service->limits->max_request)
        return true;
    return fail(err, ERR_TOO_LARGE,
                "the call has at least %s, and the limit is %s; raise --max-request",
                text_of_size(bytes).text, text_of_size(service->limits->max_request).text);
}

static int *count_of(const struct peer *peer)
{
    return peer->surplus ? &peer->service->surplus_count : &peer->service->peer_count;
}

void service_make_room(struct service *service)
{
    if (service->peer_count < service->limits->max_connections)
        return;
    uint64_t now = clock_ns();
    for (struct list_node *at = service->evictable.next; at != &service->evictable; at = at->next) {
        struct peer *oldest = CONTAINER_OF(at, struct peer, link);
        if (now - oldest->opened_ns < GRACE_NS)
            return;
        if (!oldest->trusted && !oldest->surplus) {
            oldest->evict(oldest, "it showed no token, and its place is needed");
            return;
        }
    }
}

void peer_allow_eviction(struct peer *peer, void (*evict)(struct peer *peer, const char *why))
{
    peer->evict = evict;
    peer->opened_ns = clock_ns();
    list_append(&peer->service->evictable, &peer->link);
}

void peer_open(struct peer *peer, struct service *service)
{
    *peer = (struct peer){service, ++service->peers_opened, !service->options.tokens_path};
    peer->surplus = service->peer_count >= service->limits->max_connections;
    ++*count_of(peer);
}

void service_refuse_connection(const struct service *service, struct error *err)
{
    error_set(err, ERR_BUSY,
              "the daemon has its limit of %d connections; close one or raise --max-connections",
              service->limits->max_connections);
}

void peer_close(struct peer *peer)
{
    --*count_of(peer);
    memory_blocks_close(peer);
    if (peer->evict)
        list_remove(&peer->link);
}

static bool check_anonymous(const struct service *service, uint64_t bytes, struct error *err)
{
    if (service->anonymous_bytes + bytes <= service->limits->max_anonymous)
        return true;
    return fail(err, ERR_UNAUTHORIZED,
                "calls that have shown no valid token yet may take %s between them; put the token "
                "first in the arguments, or raise --max-anonymous",
                text_of_size(service->limits->max_anonymous).text);
}

size_t peer_share(const struct peer *peer)
{
    return peer->service->budget.limit / PEER_SHARE_DIVISOR;
}

static bool check_share(const struct peer *peer, const struct charge *charge, uint64_t bytes,
                        struct error *err)
{
    size_t share = peer_share(peer);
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
