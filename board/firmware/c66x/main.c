/* All that differs between the two DSPs. The Makefile sets DSP to 1 or 2. */
#include "board/firmware/c66x/dsp.h"
#include "board/firmware/firmware.h"
#include "board/firmware/kernels/kernels.h"
#include "engine/backend.h"

#if DSP == 1
#define OWN(name) DSP1_##name
#else
#define OWN(name) DSP2_##name
#endif

/* The speed is an estimate: about 9 cycles for each MAC, from reading the compiled loop. */
enum { PS_PER_MAC = 12000 };

__attribute__((section(".resource_table"), used)) static volatile struct resource_table table =
    RESOURCE_TABLE(OWN(POOL_ADDRESS), OWN(POOL_SIZE));

void dsp_main(void)
{
    platform_start(&table, OWN(MAILBOX_ADDRESS));
    firmware_main(&(struct firmware){
        .table = &table,
        .core = {CORE_DSP, ALL_LAYER_TYPES, platform_clock_khz(), PS_PER_MAC},
        .isa = &isa_c66x,
    });
}
