#include "daemon/http/refusal.h"

#include <microhttpd.h>

#include "daemon/http/request.h"

void refusal_send(int fd, unsigned status, const struct error *error, enum error_reason reason)
{
    struct buffer body = {0}, reply = {0};
    request_append_error(&body, error, reason);
    buffer_printf(&reply,
                  "HTTP/1.1 %u %s\r\n"
                  "Content-Type: application/json\r\n"
                  "X-Content-Type-Options: nosniff\r\n"
                  "Connection: close\r\n"
                  "Content-Length: %zu\r\n\r\n%s",
                  status, MHD_get_reason_phrase_for(status), body.size, buffer_text(&body));
    /* The socket has room, unless the client has left earlier replies unread. */
    send(fd, reply.data, reply.size, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    buffer_free(&body);
    buffer_free(&reply);
}
