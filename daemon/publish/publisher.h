/*
 * A nanomsg PUB socket. Subscribers filter for themselves, and send nothing but their greeting. One
 * that has not taken its earlier messages misses the next, so none holds anything up.
 */
#pragma once

#include "daemon/limits/budget.h"
#include "daemon/loop/list.h"
#include "daemon/system/stream.h"

enum { PUBLISHER_MAX_SUBSCRIBERS = 32 };

/* A zeroed one may be closed. */
struct publisher {
    struct budget *budget;
    struct stream_listeners listeners;
    struct list_node subscribers;
    int subscriber_count;
};

/* Takes over the sockets' descriptors. Call publisher_close even after a failure. */
bool publisher_open(struct publisher *publisher, uv_loop_t *loop, struct budget *budget,
                    struct sockets *sockets, struct error *err);

/* It takes NULL too. */
static inline bool publisher_has_subscribers(const struct publisher *publisher)
{
    return publisher && publisher->subscriber_count > 0;
}

void publisher_send(struct publisher *publisher, struct bytes message);

/* The loop frees the subscribers when it next runs. */
void publisher_close(struct publisher *publisher);
