#include "client/lib/transport/req_socket.h"

#include <limits.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <string.h>

#include "base/endian.h"
#include "proto/sp.h"
#include "proto/url.h"

enum { RECONNECT_MS = 50 };

const char *req_check_url(struct pool *pool, const char *text, struct error *err)
{
    struct url url;
    if (!url_parse(text, &url, err))
        return NULL;
    struct url_text full = url_format(&url);
    if (url.scheme == URL_TCP && (url.port == 0 || strcmp(url.host, "*") == 0))
        error_set(err, ERR_INVALID_ARGUMENT,
                  "%s is an address to listen on; give the daemon's host and port", full.text);
    else if (strlen(full.text) >= NN_SOCKADDR_MAX)
        error_set(err, ERR_INVALID_ARGUMENT,
                  "%s is longer than nanomsg's %d characters; give the host's address", full.text,
                  NN_SOCKADDR_MAX - 1);
    else
        return pool_copy(pool, full.text, strlen(full.text), err);
    return NULL;
}

static bool is_ipv6(const char *url)
{
    return strncmp(url, "tcp://[", strlen("tcp://[")) == 0;
}

/* NN_IPV4ONLY holds for a whole socket, and without it nanomsg aborts on an IPv4 address. */
bool req_check_families(const char *const *urls, int count, struct error *err)
{
    const char *ipv4 = NULL, *ipv6 = NULL;
    for (int i = 0; i < count; i++) {
        if (is_ipv6(urls[i]))
            ipv6 = urls[i];
        else if (strncmp(urls[i], "tcp://", strlen("tcp://")) == 0)
            ipv4 = urls[i];
    }
    return !ipv4 || !ipv6 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "nanomsg cannot mix %s with the IPv6 address %s; write an IPv4 address as "
                "tcp://[::ffff:192.0.2.1]:5729",
                ipv4, ipv6);
}

static bool set_option(const struct req_socket *req, int level, int option, int value)
{
    return nn_setsockopt(req->socket, level, option, &value, sizeof value) == 0;
}

static bool get_descriptor(const struct req_socket *req, int option, int *descriptor)
{
    size_t size = sizeof *descriptor;
    return nn_getsockopt(req->socket, NN_SOL_SOCKET, option, descriptor, &size) == 0;
}

bool req_open(struct req_socket *req, uint32_t max_reply_bytes, struct error *err)
{
    *req = (struct req_socket){.socket = nn_socket(AF_SP_RAW, NN_REQ),
                               .max_reply_bytes = MIN(max_reply_bytes, INT_MAX)};
    if (req->socket >= 0 &&
        set_option(req, NN_SOL_SOCKET, NN_RCVMAXSIZE, (int)req->max_reply_bytes) &&
        set_option(req, NN_SOL_SOCKET, NN_RECONNECT_IVL, RECONNECT_MS) &&
        set_option(req, NN_TCP, NN_TCP_NODELAY, 1) &&
        get_descriptor(req, NN_RCVFD, &req->readable) &&
        get_descriptor(req, NN_SNDFD, &req->writable))
        return true;
    error_set(err, ERR_UNAVAILABLE, "cannot make a socket: %s", nn_strerror(nn_errno()));
    req_close(req);
    return false;
}

void req_close(struct req_socket *req)
{
    while (req->socket >= 0 && nn_close(req->socket) != 0 && nn_errno() == EINTR)
        continue;
    req->socket = -1;
}

int req_connect(struct req_socket *req, const char *url, struct error *err)
{
    /* Names stay with IPv4: nanomsg tries one address only, and daemons listen on 127.0.0.1. */
    bool allowed = !is_ipv6(url) || set_option(req, NN_SOL_SOCKET, NN_IPV4ONLY, 0);
    int endpoint = allowed ? nn_connect(req->socket, url) : -1;
    if (endpoint < 0)
        error_set(err, ERR_INVALID_ARGUMENT,
                  "nanomsg does not take the address %s (%s); give the host's IP address", url,
                  nn_strerror(nn_errno()));
    return endpoint;
}

void req_disconnect(struct req_socket *req, int endpoint)
{
    nn_shutdown(req->socket, endpoint);
}

struct req_state req_state(const struct req_socket *req)
{
    return (struct req_state){
        .accepted = nn_get_statistic(req->socket, NN_STAT_ESTABLISHED_CONNECTIONS),
        .broken = nn_get_statistic(req->socket, NN_STAT_BROKEN_CONNECTIONS),
        .current = nn_get_statistic(req->socket, NN_STAT_CURRENT_CONNECTIONS),
    };
}

static bool is_ready(int descriptor)
{
    return poll(&(struct pollfd){descriptor, POLLIN}, 1, 0) > 0;
}

enum req_sending req_send(struct req_socket *req, uint32_t id, const struct writer *request,
                          struct error *err)
{
    if (!is_ready(req->writable))
        return REQ_FULL;
    size_t size = SP_ID_SIZE + writer_size(request);
    uint8_t *message = nn_allocmsg(size, 0); /* can fail, where nanomsg's own copy would abort */
    if (!message) {
        error_no_memory(err, size);
        return REQ_FAILED;
    }
    sp_write_request_id(message, id);
    writer_copy(request, message + SP_ID_SIZE);
    if (nn_send(req->socket, &message, NN_MSG, NN_DONTWAIT) >= 0)
        return REQ_SENT;
    nn_freemsg(message);
    return REQ_FULL;
}

/* The backtrace tells whose answer this is even when the body is rubbish. */
static bool find_request_id(const struct nn_msghdr *header, uint32_t *id)
{
    const struct nn_cmsghdr *control = NN_CMSG_FIRSTHDR(header);
    if (!control || control->cmsg_level != PROTO_SP || control->cmsg_type != SP_HDR)
        return false;
    size_t size;
    memcpy(&size, NN_CMSG_DATA(control), sizeof size);
    if (size != SP_ID_SIZE)
        return false;
    *id = load_be32(NN_CMSG_DATA(control) + sizeof size) & INT32_MAX;
    return true;
}

bool req_receive(struct req_socket *req, struct req_message *message)
{
    *message = (struct req_message){0};
    size_t control[8] = {0};
    struct nn_msghdr header = {&(struct nn_iovec){&message->data, NN_MSG}, 1, control,
                               sizeof control};
    int size = nn_recvmsg(req->socket, &header, NN_DONTWAIT);
    if (size < 0)
        return false;
    message->size = (size_t)size;
    if (find_request_id(&header, &message->id))
        return true;
    req_message_free(message);
    return false;
}

void req_message_free(struct req_message *message)
{
    if (message->data)
        nn_freemsg(message->data);
    *message = (struct req_message){0};
}
