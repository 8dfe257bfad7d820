#include "board/firmware/c66x/dsp.h"
#include "board/firmware/firmware.h"
#include "engine/backend.h"

/* The speed is an estimate: about 9 cycles for each MAC, from reading the compiled loop. */
enum { CLOCK_KHZ = 750000, PS_PER_MAC = 12000 };

__attribute__((section(".resource_table"), used)) static volatile struct resource_table table =
    RESOURCE_TABLE(POOL_ADDRESS, POOL_SIZE);

void dsp_main(void)
{
    static const struct firmware firmware = {
        .table = &table,
        .core = {CORE_DSP, ALL_LAYER_TYPES, CLOCK_KHZ, PS_PER_MAC},
        .isa = &isa_reference,
    };
    platform_start();
    firmware_main(&firmware);
}
