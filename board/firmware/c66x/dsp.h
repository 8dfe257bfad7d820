/* What differs between the two DSPs. build.sh sets DSP to 1 or 2. */
#pragma once

#include "board/firmware/resource_table.h"

#if DSP == 1
#define POOL_ADDRESS DSP1_POOL_ADDRESS
#define POOL_SIZE DSP1_POOL_SIZE
#define MAILBOX_ADDRESS DSP1_MAILBOX_ADDRESS
#elif DSP == 2
#define POOL_ADDRESS DSP2_POOL_ADDRESS
#define POOL_SIZE DSP2_POOL_SIZE
#define MAILBOX_ADDRESS DSP2_MAILBOX_ADDRESS
#else
#error "define DSP as 1 or 2"
#endif

/* Where start.S goes once there is a stack. */
_Noreturn void dsp_main(void);

/* Turns the caches and the cycle counter on. */
void platform_start(void);
