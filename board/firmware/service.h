/* Answers the host's requests on one core, whatever carried them there. */
#pragma once

#include "board/firmware/plan_cache.h"

struct firmware_service {
    struct wire_core core;
    struct wire_span window;
    struct plan_cache plans;
};

/* Returns how much of `reply` to send, which is 0 for bytes that are not of our protocol. */
size_t service_answer(struct firmware_service *service, struct bytes request,
                      struct wire_reply *reply);

/* For a relay too: a reply of success to this request, with an empty body. */
void service_begin_reply(const struct wire_header *request, struct wire_reply *reply);

/* For a relay too: fills in all of a HELLO but its cores. */
void service_begin_hello(struct wire_span window, struct wire_hello *hello);
