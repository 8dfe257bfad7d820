#include "board/firmware/service.h"

#include <stdio.h>
#include <string.h>

#include "base/endian.h"
#include "board/firmware/frame.h"
#include "board/firmware/trace.h"

void service_begin_reply(const struct wire_header *request, struct wire_reply *reply)
{
    memset(reply, 0, sizeof *reply);
    reply->header = *request;
    reply->header.version = WIRE_VERSION;
    reply->header.status = WIRE_OK;
}

void service_begin_hello(struct wire_span window, struct wire_hello *hello)
{
    snprintf(hello->release, sizeof hello->release, "%s", TIDLD_VERSION);
    hello->window = window;
}

static enum wire_status hello(const struct firmware_service *service, struct wire_hello *hello)
{
    service_begin_hello(service->window, hello);
    hello->core_count = 1;
    hello->cores[0] = service->core;
    return WIRE_OK;
}

static enum wire_status load_or_run(struct firmware_service *service,
                                    const struct wire_request *request, struct wire_reply *reply,
                                    struct error *err)
{
    struct planned_group *group;
    enum wire_status status = plan_cache_get(&service->plans, &request->group, &group, err);
    if (status != WIRE_OK)
        return status;
    if (request->header.type == WIRE_RUN)
        return frame_run(group, &request->frame, &reply->ran, err);
    reply->loaded.arena_bytes = (uint32_t)MIN(plan_arena_bytes(group->plan), UINT32_MAX - 1);
    return WIRE_OK;
}

static enum wire_status dispatch(struct firmware_service *service,
                                 const struct wire_request *request, size_t size,
                                 struct wire_reply *reply, struct error *err)
{
    if (request->header.version == WIRE_VERSION && size == sizeof *request) {
        switch (request->header.type) {
        case WIRE_HELLO:
            return hello(service, &reply->hello);
        case WIRE_PING:
            return WIRE_OK;
        case WIRE_LOAD:
        case WIRE_RUN:
            return load_or_run(service, request, reply, err);
        default:
            break;
        }
    }
    error_set(err, ERR_INVALID_ARGUMENT, "no request of version %lu has type %lu and %zu bytes",
              (unsigned long)request->header.version, (unsigned long)request->header.type, size);
    return WIRE_BAD_REQUEST;
}

size_t service_answer(struct firmware_service *service, struct bytes request,
                      struct wire_reply *reply)
{
    if (request.size < sizeof(struct wire_header) || load_le32(request.data) != WIRE_MAGIC)
        return 0;
    struct wire_request asked = {0};
    memcpy(&asked, request.data, MIN(request.size, sizeof asked));
    service_begin_reply(&asked.header, reply);

    struct error err;
    reply->header.status = dispatch(service, &asked, request.size, reply, &err);
    if (reply->header.status != WIRE_OK) {
        snprintf(reply->reason, sizeof reply->reason, "%s", err.message);
        trace_line("refused a request: %s", err.message);
    }
    return wire_reply_size(&reply->header);
}
