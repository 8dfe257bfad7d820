#include "daemon/infer/observers.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/publish/publisher.h"
#include "daemon/stopping.h"

static const uint64_t LONGEST_WATCH_NS = 2 * NS_PER_S;

static struct watcher *find_watcher(const struct service *service, const char *camera,
                                    const char *model)
{
    for (struct list_node *at = service->watchers.next; at != &service->watchers; at = at->next) {
        struct watcher *watcher = CONTAINER_OF(at, struct watcher, node);
        if (strcmp(watcher->camera, camera) == 0 && strcmp(watcher->model, model) == 0)
            return watcher;
    }
    return NULL;
}

void observers_add(struct watcher *watcher)
{
    watcher->until_ns = clock_ns() + LONGEST_WATCH_NS;
    list_append(&watcher->call->service->watchers, &watcher->node);
}

bool observers_watch(const struct service *service, const char *camera, const char *model)
{
    return *camera && find_watcher(service, camera, model);
}

static bool is_labelled(const struct result *result)
{
    return result->predictions || (result->parts && !result->then);
}

/* A subscriber matches the start of a message, so separators in a camera's name are replaced. */
static void publish(struct publisher *publisher, const struct result *result)
{
    struct buffer message = {0};
    for (const char *at = result->camera; *at; at++)
        buffer_append(&message, (uint8_t)*at <= ' ' || *at == '/' || *at == 0x7f ? "_" : at, 1);
    buffer_printf(&message, "/%s ", result->instance->version->name);
    struct encoder out = {.json = &message};
    encode_map(&out, NULL);
    result_encode(result, (struct result_style){.labelled = true}, &out);
    encode_end(&out);
    if (!message.failed)
        publisher_send(publisher, buffer_bytes(&message));
    buffer_free(&message);
}

void observers_tell(struct service *service, struct result *result)
{
    if (result->camera[0] && is_labelled(result) && publisher_has_subscribers(service->publisher))
        publish(service->publisher, result);
    if (!result->preview.pixels)
        return;
    /* They leave the list first, since an answer may start another watch of this camera. */
    struct watcher *told = NULL;
    for (struct watcher *watcher;
         (watcher = find_watcher(service, result->camera, result->instance->version->name));) {
        list_remove(&watcher->node);
        watcher->next_told = told;
        told = watcher;
    }
    while (told) {
        struct watcher *watcher = told;
        told = watcher->next_told;
        watcher->result = result;
        result->references++;
        watcher->call->result_bytes = result_bulk_bytes(result, (struct result_style){true, true});
        charge_add(watcher->call->peer, &watcher->call->charge,
                   result->pool.size + (size_t)result_row_bytes(result));
        call_finish(watcher->call, true);
    }
}

void observers_tick(struct service *service)
{
    uint64_t now_ns = clock_ns();
    while (!list_is_empty(&service->watchers)) {
        struct watcher *oldest = CONTAINER_OF(service->watchers.next, struct watcher, node);
        struct call *call = oldest->call;
        if (service->draining)
            fail_stopping(&call->error);
        else if (now_ns >= oldest->until_ns)
            error_set(
                &call->error, ERR_DEADLINE_EXCEEDED,
                "no frame came from that camera for that model; `tidlctl stats` lists its cameras");
        else
            return;
        list_remove(&oldest->node);
        call_finish(call, false);
    }
}
