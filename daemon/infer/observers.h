/* Who gets a camera's results besides its own client: subscribers, and camera.watch. */
#pragma once

#include "daemon/infer/result.h"
#include "daemon/service/call.h"

struct watcher {
    struct call *call;
    const char *camera, *model;
    struct result *result; /* a reference, once it has come */
    uint64_t until_ns;
    struct list_node node;
    struct watcher *next_told;
};

/* Finishes its call when a frame has come, or at a tick once none has for two seconds. */
void observers_add(struct watcher *watcher);

/* Whether a watcher waits for a preview of this camera. */
bool observers_watch(const struct service *service, const char *camera, const char *model);

void observers_tell(struct service *service, struct result *result);
void observers_tick(struct service *service);
