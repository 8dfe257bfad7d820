#include "board/firmware/firmware.h"

#include "board/firmware/platform.h"
#include "board/firmware/rpmsg.h"
#include "board/firmware/service.h"
#include "board/firmware/trace.h"

void firmware_main(const struct firmware *firmware)
{
    static struct rpmsg_link link;
    static struct service service;
    rpmsg_open(&link, firmware->table, firmware->core.clock_khz);
    service = (struct service){
        .core = firmware->core,
        .window = {firmware->table->shared.address, firmware->table->shared.size},
        .plans.isa = firmware->isa,
    };
    for (;;) {
        struct rpmsg_request request;
        if (!rpmsg_receive(&link, &request)) {
            platform_idle();
            continue;
        }
        struct wire_reply reply;
        struct bytes asked = {request.data, request.size};
        size_t size =
            (firmware->answer ? firmware->answer : service_answer)(&service, asked, &reply);
        if (size)
            rpmsg_send(&link, request.reply_to, &reply, size);
    }
}

void firmware_crash(const char *reason)
{
    trace_line("crashed: %s", reason);
    platform_mailbox_write(MAILBOX_CRASH);
    for (;;) {
        /* A full mailbox would hold up the kernel. */
        for (uint32_t word; platform_mailbox_read(&word);)
            continue;
        platform_idle();
    }
}
