/* All that differs between the two DSPs. The Makefile sets DSP to 1 or 2. */
#include "board/firmware/c66x/dsp.h"
#include "board/firmware/firmware.h"
#include "board/firmware/kernels/kernels.h"
#include "engine/backend.h"
#include "engine/dsp/cycles.h"

#if DSP == 1
#define OWN(name) DSP1_##name
#else
#define OWN(name) DSP2_##name
#endif

__attribute__((section(".resource_table"), used)) static volatile struct resource_table table =
    RESOURCE_TABLE(OWN(POOL_ADDRESS), OWN(POOL_SIZE));

void dsp_main(void)
{
    platform_start(&table, OWN(MAILBOX_ADDRESS));
    platform_disable_watchdog(OWN(WATCHDOG_ADDRESS), OWN(WATCHDOG_CLOCK));
    uint32_t khz = platform_clock_khz();
    uint32_t ps_per_mac = (uint32_t)(DSP_CYCLES_PER_PLAIN_MAC * UINT64_C(1000000000) / khz);
    firmware_main(&(struct firmware){
        .table = &table,
        .core = {CORE_DSP, ALL_LAYER_TYPES, khz, ps_per_mac},
        .isa = &isa_c66x,
    });
}
