/* Starting a DSP. */
#pragma once

#include "board/firmware/resource_table.h"

/* Where start.S goes once there is a stack. */
_Noreturn void dsp_main(void);

/* Turns on the caches and the cycle counter. From then on platform.h works. */
void platform_start(const volatile struct resource_table *table, uint32_t mailbox_address);

/* Takes the addresses of the timer and of its clock's control register. */
void platform_disable_watchdog(uint32_t timer, uint32_t clock);

/* The rate of platform_cycles. */
uint32_t platform_clock_khz(void);
