#include "board/firmware/firmware.h"

#include "board/firmware/platform.h"
#include "board/firmware/rpmsg.h"
#include "board/firmware/service.h"

void firmware_main(const struct firmware *firmware)
{
    static struct rpmsg_device device;
    static struct firmware_service service;
    rpmsg_open(&device, firmware->table, firmware->core.clock_khz);
    service = (struct firmware_service){
        .core = firmware->core,
        .window = {firmware->table->shared.address, firmware->table->shared.size},
        .plans.isa = firmware->isa,
    };
    for (;;) {
        struct rpmsg_request request;
        if (!rpmsg_receive(&device, &request)) {
            platform_idle();
            continue;
        }
        struct wire_reply reply;
        struct bytes asked = {request.data, request.size};
        size_t size =
            (firmware->answer ? firmware->answer : service_answer)(&service, asked, &reply);
        if (size)
            rpmsg_send(&device, request.reply_to, &reply, size);
    }
}
