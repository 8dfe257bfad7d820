/* The memory that peers make the daemon hold, counted against its budget. */
#pragma once

#include "daemon/service/peer.h"

/* That of one request. A zeroed charge is none. */
struct charge {
    size_t bytes;
    size_t anonymous; /* the part that also counts against --max-anonymous */
};

/*
 * Asks for `bytes` more for `what`. One peer's requests may take a quarter of the budget, or one
 * request up to half, so that a client that floods or never reads cannot starve the others.
 */
bool charge_take(struct peer *peer, struct charge *charge, uint64_t bytes, const char *what,
                 struct error *err);

/* Counts memory that is held already. */
void charge_add(struct peer *peer, struct charge *charge, size_t bytes);

/* Ends the part against --max-anonymous, once the request's token has been looked at. */
void charge_identify(struct peer *peer, struct charge *charge);

void charge_clear(struct peer *peer, struct charge *charge);

/* The bytes that a peer's calls and shared memory may hold between them. */
size_t charge_peer_share(const struct peer *peer);

/*
 * How far towards `wanted` a request's block may grow. Memory follows the bytes that have arrived,
 * and not a claimed length, but a peer gets as much as its largest request took at once.
 */
size_t charge_block_size(const struct peer *peer, size_t arrived, uint64_t wanted);
