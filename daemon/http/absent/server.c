/* The server of a build with TIDLD_HTTP=OFF. */
#include "daemon/http/server.h"

/* http_listen refuses them all. */
bool http_check_address(const char *text, struct error *err)
{
    (void)text, (void)err;
    return true;
}

bool http_listen(struct pool *pool, struct http_options *options, struct text_list addresses,
                 struct error *err)
{
    (void)pool, (void)options;
    return addresses.count == 0 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "--http: this tidld was built without HTTP; build it with -DTIDLD_HTTP=ON");
}

bool http_open(struct pool *pool, struct http_server **server, uv_loop_t *loop,
               struct service *service, struct http_options *options, struct error *err)
{
    (void)pool, (void)loop, (void)service, (void)options, (void)err;
    *server = NULL;
    return true;
}

void http_tick(struct http_server *server)
{
    (void)server;
}

void http_stop_listening(struct http_server *server)
{
    (void)server;
}

void http_close_connections(struct http_server *server)
{
    (void)server;
}

bool http_is_empty(const struct http_server *server)
{
    return !server;
}

void http_close(struct http_server *server)
{
    (void)server;
}
