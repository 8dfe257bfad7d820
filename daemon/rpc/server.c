#include "daemon/rpc/server.h"

#include "base/log.h"
#include "daemon/rpc/exchange.h"
#include "daemon/stopping.h"

static struct connection *connection_at(struct list_node *at)
{
    return CONTAINER_OF(at, struct connection, node);
}

static void accept_client(uv_stream_t *stream, int status)
{
    struct rpc_server *server = stream->data;
    if (status == 0)
        connection_accept(stream, server->service, exchange_start, &server->connections);
    else
        log_debug("cannot accept a connection: %s", uv_strerror(status));
}

bool rpc_open(struct rpc_server *server, uv_loop_t *loop, struct service *service,
              struct sockets *sockets, struct error *err)
{
    *server = (struct rpc_server){service};
    list_init(&server->connections);
    if (!stream_listeners_open(&server->listeners, loop, sockets, accept_client, server, err))
        return false;
    for (int i = 0; i < sockets->count; i++)
        log_info("listening on %s", url_format(&sockets->items[i].url).text);
    return true;
}

void rpc_tick(struct rpc_server *server)
{
    /* A connection is freed only from the loop's own callbacks, never within these calls. */
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        connection_tick(connection_at(at));
}

void rpc_close_connections(struct rpc_server *server)
{
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        connection_close(connection_at(at), STOPPING);
}
