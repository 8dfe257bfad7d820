/* A network to use fuzzed input on, and what is done with one that comes of such input. */
#pragma once

#include "engine/model/net.h"

/* Made once, and kept. */
const struct net *small_classifier(void);

/* If it is small enough, runs it with every instruction set and requires the reference's bytes. */
void network_run(struct pool *pool, const struct net *net, uint64_t seed);

/* Requires that its files, written anew, read back and give the same files again. */
void network_rewrite(struct pool *pool, const struct net *net);
