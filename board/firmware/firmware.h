/* The portable firmware of a processor that computes for itself, as a DSP does. */
#pragma once

#include "board/firmware/resource_table.h"
#include "board/protocol.h"
#include "engine/kernels/isa.h"

struct firmware_service;

struct firmware {
    /* The loaded copy, at RESOURCE_TABLE_ADDRESS, in which the kernel writes its answers. */
    const volatile struct resource_table *table;
    struct wire_core core; /* as announced */
    const struct isa *isa;
    /* NULL, or a wrapper of service_answer, through which the emulator injects its faults. */
    size_t (*answer)(struct firmware_service *service, struct bytes request,
                     struct wire_reply *reply);
};

/* Waits for the host's rings, announces the service and answers requests for ever. */
_Noreturn void firmware_main(const struct firmware *firmware);
