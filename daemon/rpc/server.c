#include "daemon/rpc/server.h"

#include "base/log.h"

static struct connection *connection_at(struct list_node *link)
{
    return CONTAINER_OF(link, struct connection, link);
}

static void accept_client(uv_stream_t *stream, int status)
{
    struct rpc_server *server = stream->data;
    struct service *service = server->service;
    if (status != 0) {
        log_debug("cannot accept a connection: %s", uv_strerror(status));
        return;
    }
    struct connection *connection = stream_allocate(sizeof *connection);
    service_make_room(service);
    connection_accept(connection, stream, service, &server->connections);
    if (service->surplus_count > SURPLUS_CONNECTIONS)
        connection_close(connection, "it is far past --max-connections");
}

bool rpc_open(struct rpc_server *server, uv_loop_t *loop, struct service *service,
              struct sockets *sockets, struct error *err)
{
    *server = (struct rpc_server){service, loop};
    list_init(&server->connections);
    for (int i = 0; i < sockets->count; i++) {
        union stream *listener = &server->listeners[server->listener_count++];
        if (!stream_listen(listener, loop, &sockets->items[i], accept_client, err))
            return false;
        listener->handle.data = server;
        log_info("listening on %s", url_format(&sockets->items[i].url).text);
    }
    return true;
}

void rpc_tick(struct rpc_server *server)
{
    /* A connection is freed only from the loop's own callbacks, never within these calls. */
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        connection_tick(connection_at(at));
}

void rpc_stop_listening(struct rpc_server *server)
{
    while (server->listener_count > 0)
        uv_close(&server->listeners[--server->listener_count].handle, NULL);
}

void rpc_close_connections(struct rpc_server *server)
{
    for (struct list_node *at = server->connections.next; at != &server->connections; at = at->next)
        connection_close(connection_at(at), "the daemon is stopping");
}
