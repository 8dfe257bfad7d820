/* Making a change on each of a client's servers in turn. */
#pragma once

#include "client/lib/client.h"

/* One change, for every server. */
struct rollout {
    /* Makes it on a client with one server, and returns its result. */
    void *(*apply)(struct tidld *client, const struct rollout *rollout, struct tidld_error *error);
    const void *arguments;

    /* The same for all servers, so that one that is named twice changes once. */
    char change_id[33];
    int server; /* the present one's index, which is also how many have changed */
};

/* Stops at the first failure. The result is the last server's. */
void *rollout_run(struct tidld *client, struct rollout *rollout, struct tidld_error *error);
