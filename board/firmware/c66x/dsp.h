/* Starting a DSP. */
#pragma once

#include "board/firmware/resource_table.h"

/* Where start.S goes once there is a stack. */
_Noreturn void dsp_main(void);

/* Turns on the caches and the cycle counter. From then on platform.h works. */
void platform_start(const volatile struct resource_table *table, uint32_t mailbox_address);

/* The rate of platform_cycles. */
uint32_t platform_clock_khz(void);
