/* A refusal at a moment when the library cannot send one. */
#include "daemon/http/connection.h"
#include "daemon/http/request.h"

void http_connection_interrupt(struct http_connection *connection, unsigned status,
                               const struct error *error)
{
    struct buffer body = {0}, reply = {0};
    reply_append_error(&body, error,
                       error->code == ERR_UNAVAILABLE && connection->peer.service->draining
                           ? REASON_STOPPING
                           : REASON_NONE);
    buffer_printf(&reply,
                  "HTTP/1.1 %u %s\r\n"
                  "Content-Type: application/json\r\n"
                  "X-Content-Type-Options: nosniff\r\n"
                  "Connection: close\r\n"
                  "Content-Length: %zu\r\n\r\n%s",
                  status, MHD_get_reason_phrase_for(status), body.size, buffer_text(&body));
    /* The socket has room, unless the client has left earlier replies unread. */
    if (!body.failed && !reply.failed)
        send(connection->fd, reply.data, reply.size, MSG_NOSIGNAL);
    buffer_free(&body);
    buffer_free(&reply);
    shutdown(connection->fd, SHUT_WR);
    connection->left_unread = true;
    http_connection_enter(connection, HTTP_INTERRUPTED);
}
