#include "client/lib/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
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
    servers = servers ? servers : "";
    char *rest = pool_copy(&client->pool, servers, strlen(servers), err);
    const char **urls = POOL_NEW(&client->pool, const char *, LINK_MAX_SERVERS, err);
    if (!rest || !urls)
        return false;
    int count = 0;
    for (char *url; (url = strsep(&rest, ","));) {
        url = text_trim(url);
        if (!*url)
            continue;
        if (count == LINK_MAX_SERVERS)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "a client takes at most %d servers; put HAProxy in front of them",
                        LINK_MAX_SERVERS);
        urls[count] = link_check_url(&client->pool, url, err);
        if (!urls[count++])
            return false;
    }
    if (count == 0)
        urls[count++] = DEFAULT_URL;
    client->channel = channel_make(&client->timeout, urls, count);
    return link_check_company(urls, count, err) &&
           health_init(&client->pool, &client->health, &client->channel, err);
}

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

static bool read_options(struct tidld *client, const struct tidld_options *options,
                         struct error *err)
{
    client->timeout = (struct timeout){
        .answer_ns = or_default(options->timeout_ms, DEFAULT_TIMEOUT_MS) * NS_PER_MS,
        .connect_ns = or_default(options->connect_ms, DEFAULT_CONNECT_MS) * NS_PER_MS,
        .reconnect_ns = or_default(options->reconnect_ms, DEFAULT_RECONNECT_MS) * NS_PER_MS,
        .max_reply_bytes = or_default(options->max_reply_bytes, DEFAULT_MAX_REPLY_BYTES),
    };
    const char *token = options->token ? options->token : getenv("TIDLD_TOKEN");
    token = token ? token : "";
    client->options = *options;
    client->options.token = pool_copy(&client->pool, token, strlen(token), err);
    return client->options.token;
}

struct tidld *tidld_open_sized(const char *servers, const struct tidld_options *options,
                               size_t size, struct tidld_error *error)
{
    struct error err;
    struct tidld *client = malloc(sizeof *client);
    if (!client) {
        error_no_memory(&err, sizeof *client);
        return export_error(&err, error);
    }
    *client = (struct tidld){.channel.link = LINK_CLOSED, .real_ns = clock_ns()};
    struct tidld_options own;
    if (client_adopt(&own, sizeof own, options, size, &err) && read_options(client, &own, &err) &&
        read_servers(client, servers, &err))
        return client;
    tidld_close(client);
    return export_error(&err, error);
}

void tidld_close(struct tidld *client)
{
    if (!client)
        return;
    health_close(&client->health);
    channel_close(&client->channel);
    flights_drop(client);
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

static void work(struct tidld *client)
{
    uint64_t now = advance_clock(client);
    channel_work(&client->channel, now);
    health_work(&client->health, now);
}

/* Returns false if the caller's descriptor or a signal ended it. */
static bool sleep_until_needed(const struct tidld *client, int descriptor, uint64_t at_most_ns)
{
    struct pollfd watched[3] = {{descriptor, POLLIN}};
    uint64_t wake = client->now + MIN(at_most_ns, TICK_NS);
    int count = 1 + channel_watch(&client->channel, client->now, watched + 1, &wake);
    int ready = poll(watched, (nfds_t)count, (int)DIVIDE_UP(wake - client->now, NS_PER_MS));
    return ready < 0 ? errno != EINTR : !watched[0].revents;
}

bool client_wait(struct tidld *client, const struct call *call, int descriptor, int timeout_ms)
{
    uint64_t end_ns = timeout_ms < 0 ? UINT64_MAX : clock_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    for (;;) {
        work(client);
        if (call && call->state == CALL_DONE)
            return true;
        if (client->real_ns >= end_ns ||
            !sleep_until_needed(client, descriptor, end_ns - client->real_ns))
            return false;
    }
}

void client_begin(struct tidld *client, struct call *call, const char *method)
{
    client->last_id = client->last_id % INT32_MAX + 1; /* a request id has 31 bits */
    *call = (struct call){.id = client->last_id, .retry_ns = client->timeout.answer_ns};
    request_begin(&call->request, call->id, method);
    if (*client->options.token) /* first, so that the daemon sees it before a large frame */
        write_text(&call->request, "token", client->options.token);
}

bool client_start(struct tidld *client, struct call *call, struct error *err)
{
    request_end(&call->request);
    size_t size = writer_size(&call->request);
    bool fits = size < INT32_MAX - SP_ID_SIZE ||
                fail(err, ERR_TOO_LARGE, "the call has %s, and nanomsg carries less than 2 GB",
                     text_of_size(size).text);
    if (!fits || !writer_check(&call->request, err)) {
        call_clear(call);
        return false;
    }
    channel_add(&client->channel, call, advance_clock(client));
    work(client);
    return true;
}

void *client_finish(struct tidld *client, struct call *call, const struct record *record,
                    struct tidld_error *error)
{
    while (call->state != CALL_DONE)
        client_wait(client, call, -1, -1);
    void *result = call->reply ? result_make(call->reply, record, &call->error) : NULL;
    if (result)
        call->reply = NULL;
    else
        export_error(&call->error, error);
    if (!result && error)
        error->from_daemon = call->from_daemon;
    call_clear(call);
    return result;
}

void *client_ask(struct tidld *client, struct call *call, const struct record *record,
                 struct tidld_error *error)
{
    struct error err;
    if (!client_start(client, call, &err))
        return export_error(&err, error);
    return client_finish(client, call, record, error);
}

void *client_change(struct tidld *client, change_function *change, const void *arguments,
                    struct tidld_error *error)
{
    const struct channel *all = &client->channel;
    if (all->url_count == 1)
        return change(client, arguments, error);
    void *result = NULL;
    for (int i = 0; i < all->url_count; i++) {
        tidld_free(result);
        struct tidld *single = tidld_open(all->urls[i], &client->options, error);
        result = single ? change(single, arguments, error) : NULL;
        tidld_close(single);
        if (result)
            continue;
        if (error) {
            struct tidld_error cause = *error;
            snprintf(error->message, sizeof error->message,
                     "stopped at %s, with %d of %d servers changed: %s", all->urls[i], i,
                     all->url_count, cause.message);
        }
        break;
    }
    return result;
}
