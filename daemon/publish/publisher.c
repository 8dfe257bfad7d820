#include "daemon/publish/publisher.h"

#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "base/log.h"
#include "proto/sp.h"

/* Besides what the kernel holds for a subscriber. */
enum { MOST_UNSENT_BYTES = 64 * 1024 };

struct subscriber {
    union stream socket;
    struct publisher *publisher;
    struct list_node node;
    char received[SP_GREETING_SIZE + 1]; /* one more, to notice what must not come */
    size_t received_size;
};

struct publication {
    uv_write_t write;
    size_t size;
    uint8_t bytes[];
};

static bool has_greeted(const struct subscriber *subscriber)
{
    return subscriber->received_size == SP_GREETING_SIZE;
}

static void closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct subscriber, socket.handle));
}

static void drop(struct subscriber *subscriber)
{
    if (uv_is_closing(&subscriber->socket.handle))
        return;
    list_remove(&subscriber->node);
    subscriber->publisher->subscriber_count--;
    uv_close(&subscriber->socket.handle, closed);
}

static void written(uv_write_t *write, int status)
{
    struct subscriber *subscriber = CONTAINER_OF(write->handle, struct subscriber, socket.stream);
    struct publication *message = CONTAINER_OF(write, struct publication, write);
    budget_give(subscriber->publisher->budget, message->size);
    free(message);
    if (status != 0)
        drop(subscriber);
}

static void send_to(struct subscriber *subscriber, struct bytes prefix, struct bytes body)
{
    size_t size = prefix.size + body.size;
    struct budget *budget = subscriber->publisher->budget;
    struct error ignored;
    if (!budget_take(budget, size, "a published result", &ignored))
        return;
    struct publication *message = malloc(sizeof *message + size);
    if (!message) {
        budget_give(budget, size);
        return;
    }
    message->size = size;
    memcpy(message->bytes, prefix.data, prefix.size);
    memcpy(message->bytes + prefix.size, body.data, body.size);
    message->write.handle = &subscriber->socket.stream;
    int status = uv_write(&message->write, &subscriber->socket.stream,
                          &(uv_buf_t){(char *)message->bytes, size}, 1, written);
    if (status != 0)
        written(&message->write, status);
}

void publisher_send(struct publisher *publisher, struct bytes message)
{
    for (struct list_node *at = publisher->subscribers.next; at != &publisher->subscribers;) {
        struct subscriber *subscriber = CONTAINER_OF(at, struct subscriber, node);
        at = at->next;
        if (!has_greeted(subscriber) ||
            uv_stream_get_write_queue_size(&subscriber->socket.stream) > MOST_UNSENT_BYTES)
            continue;
        uint8_t prefix[SP_PREFIX_MAX];
        bool ipc = stream_is_ipc(&subscriber->socket);
        sp_write_prefix(prefix, ipc, message.size);
        send_to(subscriber, (struct bytes){prefix, sp_prefix_size(ipc)}, message);
    }
}

static void lend_space(uv_handle_t *handle, size_t suggested, uv_buf_t *space)
{
    (void)suggested;
    struct subscriber *subscriber = CONTAINER_OF(handle, struct subscriber, socket.handle);
    *space = (uv_buf_t){subscriber->received + subscriber->received_size,
                        sizeof subscriber->received - subscriber->received_size};
}

static void received(uv_stream_t *stream, ssize_t size, const uv_buf_t *space)
{
    (void)space;
    struct subscriber *subscriber = CONTAINER_OF(stream, struct subscriber, socket.stream);
    subscriber->received_size += (size_t)MAX(size, 0);
    if (size < 0 || subscriber->received_size > SP_GREETING_SIZE ||
        memcmp(subscriber->received, sp_subscriber_greeting, subscriber->received_size) != 0)
        drop(subscriber);
}

/* Closes the oldest subscriber that has not greeted, or else the newest. */
static void keep_within_limit(struct publisher *publisher)
{
    if (publisher->subscriber_count <= PUBLISHER_MAX_SUBSCRIBERS)
        return;
    struct list_node *at = publisher->subscribers.next;
    while (at->next != &publisher->subscribers &&
           has_greeted(CONTAINER_OF(at, struct subscriber, node)))
        at = at->next;
    log_debug("a subscriber is closed, as there may be %d", PUBLISHER_MAX_SUBSCRIBERS);
    drop(CONTAINER_OF(at, struct subscriber, node));
}

static void accept_subscriber(uv_stream_t *listener, int status)
{
    struct publisher *publisher = listener->data;
    if (status != 0)
        return;
    struct subscriber *subscriber = HEAP_NEW(struct subscriber);
    subscriber->publisher = publisher;
    list_append(&publisher->subscribers, &subscriber->node);
    publisher->subscriber_count++;
    uv_buf_t greeting = {(char *)sp_publisher_greeting, SP_GREETING_SIZE};
    if (!stream_accept(&subscriber->socket, listener) ||
        uv_try_write(&subscriber->socket.stream, &greeting, 1) != SP_GREETING_SIZE ||
        uv_read_start(&subscriber->socket.stream, lend_space, received) != 0)
        drop(subscriber);
    keep_within_limit(publisher);
}

bool publisher_open(struct publisher *publisher, uv_loop_t *loop, struct budget *budget,
                    struct sockets *sockets, struct error *err)
{
    publisher->budget = budget;
    list_init(&publisher->subscribers);
    if (!stream_listeners_open(&publisher->listeners, loop, sockets, accept_subscriber, publisher,
                               err))
        return false;
    for (int i = 0; i < sockets->count; i++)
        log_info("publishing on %s", url_format(&sockets->items[i].url).text);
    return true;
}

void publisher_close(struct publisher *publisher)
{
    stream_listeners_close(&publisher->listeners);
    while (publisher->subscriber_count > 0)
        drop(CONTAINER_OF(publisher->subscribers.next, struct subscriber, node));
}
