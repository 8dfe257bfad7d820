#include "client/lib/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/text.h"
#include "client/lib/errors.h"
#include "proto/sp.h"
#include "proto/url.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    DEFAULT_CONNECT_MS = 1200,
    DEFAULT_RECONNECT_MS = 5000,
    DEFAULT_MAX_REPLY_BYTES = 256 << 20,
};

#define TICK_NS (20 * NS_PER_MS) /* nanomsg has no event for a broken connection */
#define LONGEST_STEP_NS (250 * NS_PER_MS)

const char *tidld_version(void)
{
    return TIDLD_VERSION;
}

bool client_adopt(void *own, size_t own_size, const void *given, size_t size, struct error *err)
{
    memset(own, 0, own_size);
    if (!given)
        return true;
    memcpy(own, given, MIN(size, own_size));
    for (size_t i = own_size; i < size; i++)
        if (((const uint8_t *)given)[i])
            return fail(err, ERR_UNSUPPORTED,
                        "the program sets an option that libtidld " TIDLD_VERSION
                        " does not know; install a newer library");
    return true;
}

static bool read_servers(struct tidld *client, const char *servers, struct error *err)
{
    servers = servers ? servers : getenv("TIDLD_SERVER");
    struct text_list list = {0};
    if (!text_list_split(&client->pool, &list, servers ? servers : "", err) ||
        (list.count == 0 && !text_list_add(&client->pool, &list, DEFAULT_URL, err)))
        return false;
    const char **urls = list.items;
    int count = list.count;
    if (count > REQ_MAX_SERVERS)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a client takes at most %d servers; put HAProxy in front of them",
                    REQ_MAX_SERVERS);
    for (int i = 0; i < count; i++)
        if (!(urls[i] = req_check_url(&client->pool, urls[i], err)))
            return false;
    struct url only;
    if (count == 1 && url_parse(urls[0], &only, err) && only.scheme == URL_IPC)
        memcpy(client->shared.path, only.path, sizeof only.path);
    client->session = session_make(&client->timeout, urls, count);
    return req_check_families(urls, count, err) &&
           health_init(&client->pool, &client->health, &client->session, err);
}

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

static bool read_options(struct tidld *client, const struct tidld_options *options,
                         struct error *err)
{
    client->timeout = (struct session_limits){
        .answer_ns = or_default(options->timeout_ms, DEFAULT_TIMEOUT_MS) * NS_PER_MS,
        .connect_ns = or_default(options->connect_ms, DEFAULT_CONNECT_MS) * NS_PER_MS,
        .reconnect_ns = or_default(options->reconnect_ms, DEFAULT_RECONNECT_MS) * NS_PER_MS,
        .max_reply_bytes = or_default(options->max_reply_bytes, DEFAULT_MAX_REPLY_BYTES),
    };
    const char *token = options->token ? options->token : getenv("TIDLD_TOKEN");
    token = token ? token : "";
    client->options = *options;
    client->options.token = pool_copy(&client->pool, token, strlen(token), err);
    client->shared.token = client->options.token;
    return client->options.token;
}

struct tidld *tidld_open_sized(const char *servers, const struct tidld_options *options,
                               size_t size, struct tidld_error *error)
{
    struct error err;
    struct tidld *client = HEAP_NEW(struct tidld);
    *client = (struct tidld){.session.req = REQ_CLOSED,
                             .real_ns = clock_ns(),
                             .shared = {.socket = -1, .descriptor = -1},
                             .poller = -1,
                             .timer = -1};
    struct tidld_options own;
    if (client_adopt(&own, sizeof own, options, size, &err) && read_options(client, &own, &err) &&
        read_servers(client, servers, &err))
        return client;
    client_free(client);
    return errors_export(&err, error);
}

static void close_descriptor(struct tidld *client)
{
    if (client->poller >= 0)
        close(client->poller);
    if (client->timer >= 0)
        close(client->timer);
    client->poller = client->timer = -1;
}

void client_free(struct tidld *client)
{
    health_close(&client->health);
    session_close(&client->session);
    payload_close_shared(&client->shared);
    close_descriptor(client);
    buffer_free(&client->spare);
    pool_free(&client->pool);
    free(client);
}

static uint64_t advance_clock(struct tidld *client)
{
    uint64_t real_ns = clock_ns();
    client->now += MIN(real_ns - client->real_ns, LONGEST_STEP_NS);
    client->real_ns = real_ns;
    return client->now;
}

void client_work(struct tidld *client)
{
    uint64_t now = advance_clock(client);
    session_work(&client->session, now);
    health_work(&client->health, now);
    client_arm_descriptor(client, client->results_due > 0); /* a frame may have ended */
}

int tidld_descriptor(struct tidld *client, struct tidld_error *error)
{
    if (client->poller >= 0)
        return client->poller;
    client->poller = epoll_create1(EPOLL_CLOEXEC);
    client->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (client->poller < 0 || client->timer < 0 ||
        epoll_ctl(client->poller, EPOLL_CTL_ADD, client->timer, &(struct epoll_event){EPOLLIN})) {
        struct error err;
        error_set_errno(&err, errno, "cannot make a descriptor");
        errors_export(&err, error);
        close_descriptor(client);
    }
    client_arm_descriptor(client, client->results_due > 0);
    return client->poller;
}

void client_arm_descriptor(struct tidld *client, bool at_once)
{
    if (client->poller < 0)
        return;
    struct pollfd watched[2];
    uint64_t wake = client->now + TICK_NS;
    int count = session_watch(&client->session, client->now, watched, &wake);
    const struct req_socket *req = &client->session.req;
    /* A socket's descriptors leave the set by themselves when it is closed. */
    for (int i = 0; req->socket >= 0 && i < 2; i++) {
        int descriptor = i ? req->writable : req->readable;
        struct epoll_event event = {i < count ? EPOLLIN : 0};
        if (epoll_ctl(client->poller, EPOLL_CTL_MOD, descriptor, &event) != 0)
            epoll_ctl(client->poller, EPOLL_CTL_ADD, descriptor, &event);
    }
    long delay_ns = at_once ? 1 : client->session.calls ? (long)(wake - client->now) : 0;
    timerfd_settime(client->timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL);
}

/* Returns false if the caller's descriptor or a signal ended it. */
static bool sleep_until_needed(const struct tidld *client, int descriptor, uint64_t at_most_ns)
{
    struct pollfd watched[3] = {{descriptor, POLLIN}};
    uint64_t wake = client->now + MIN(at_most_ns, TICK_NS);
    int count = 1 + session_watch(&client->session, client->now, watched + 1, &wake);
    int ready = poll(watched, (nfds_t)count, (int)DIVIDE_UP(wake - client->now, NS_PER_MS));
    return ready < 0 ? errno != EINTR : !watched[0].revents;
}

bool client_wait(struct tidld *client, const struct client_call *call, int descriptor,
                 int timeout_ms)
{
    uint64_t end_ns = timeout_ms < 0 ? UINT64_MAX : clock_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    for (;;) {
        client_work(client);
        if (call && call->state == CALL_DONE)
            return true;
        if (client->real_ns >= end_ns ||
            !sleep_until_needed(client, descriptor, end_ns - client->real_ns))
            return false;
    }
}

void client_begin_request(const struct tidld *client, uint32_t id, const char *method,
                          struct writer *request)
{
    message_begin_request(request, id, method);
    if (*client->options.token) /* first, so that the daemon sees it before a large frame */
        writer_text(request, "token", client->options.token);
}

void client_begin(struct tidld *client, struct client_call *call, const char *method)
{
    client->last_id = client->last_id % INT32_MAX + 1; /* a request id has 31 bits */
    *call = (struct client_call){.id = client->last_id, .retry_ns = client->timeout.answer_ns};
    client_begin_request(client, call->id, method, &call->request);
}

bool client_start(struct tidld *client, struct client_call *call, struct error *err)
{
    message_end_request(&call->request);
    size_t size = writer_size(&call->request);
    bool fits = size < INT32_MAX - SP_ID_SIZE ||
                fail(err, ERR_TOO_LARGE, "the call has %s, and nanomsg carries less than 2 GB",
                     text_of_size(size).text);
    if (!fits || !writer_check(&call->request, err) || !writer_check(&call->by_socket, err)) {
        client_call_clear(call);
        return false;
    }
    queue_add(&client->session, call, advance_clock(client));
    client_work(client);
    return true;
}

void *client_result(const struct client_call *call, const msgpack_object *map,
                    const struct record *record, struct tidld_error *error)
{
    if (!call->reply)
        return errors_export_failure(&call->failure, error);
    struct error err;
    void *result = record_make_result(call->reply, map, record, &err);
    return result ? result : errors_export(&err, error);
}

void *client_ask(struct tidld *client, struct client_call *call, const struct record *record,
                 struct tidld_error *error)
{
    struct error err;
    if (!client_start(client, call, &err))
        return errors_export(&err, error);
    while (call->state != CALL_DONE)
        client_wait(client, call, -1, -1);
    void *result = client_result(call, call->reply ? call->reply->result : NULL, record, error);
    client_call_clear(call);
    return result;
}

struct tidld *client_open_board(struct tidld *client, int server,
                                const struct tidld_options *options, struct tidld_error *error)
{
    const struct session *all = &client->session;
    return all->url_count == 1 ? client : tidld_open(all->urls[server], options, error);
}

void client_close_board(const struct tidld *client, struct tidld *board)
{
    if (board && board != client)
        client_free(board);
}
