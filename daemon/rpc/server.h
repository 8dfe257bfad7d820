/* The RPC listeners and their connections. */
#pragma once

#include "daemon/rpc/connection.h"
#include "daemon/system/sockets.h"

struct rpc_server {
    struct service *service;
    struct stream_listeners listeners;
    struct list_node connections;
};

/* Takes over the sockets' descriptors. Close the listeners even after a failure. */
bool rpc_open(struct rpc_server *server, uv_loop_t *loop, struct service *service,
              struct sockets *sockets, struct error *err);

/* Applies the time limits, and while the service drains, closes connections that are answered. */
void rpc_tick(struct rpc_server *server);

void rpc_close_connections(struct rpc_server *server);

static inline bool rpc_is_empty(const struct rpc_server *server)
{
    return list_is_empty(&server->connections);
}
