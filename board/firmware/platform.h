/*
 * What the portable firmware needs from the processor under it. Whoever links the firmware defines
 * these functions: c66x/platform.c on a DSP, emu/platform.c in the emulator.
 */
#pragma once

#include "base/util.h"

/* Mailbox words that Linux's omap_remoteproc gives a meaning. Small ones name a ring. */
#define MAILBOX_CRASH UINT32_C(0xffffff02)
#define MAILBOX_ECHO_REQUEST UINT32_C(0xffffff03)
#define MAILBOX_ECHO_REPLY UINT32_C(0xffffff04)
#define MAILBOX_SUSPEND_AUTO UINT32_C(0xffffff10)
#define MAILBOX_SUSPEND_SYSTEM UINT32_C(0xffffff11)
#define MAILBOX_SUSPEND_CANCEL UINT32_C(0xffffff13)

/* Takes a word from the host if there is one. Never waits. */
bool platform_mailbox_read(uint32_t *word);

void platform_mailbox_write(uint32_t word);

/* There is nothing to do. May sleep until a word arrives, but for no more than about 100 ms. */
void platform_idle(void);

/* A pointer to `size` bytes at a device address, or NULL if they are not mapped. */
void *platform_address(uint32_t address, uint32_t size);

/* Both act on every line that the range touches, and have finished when they return. */
void platform_cache_invalidate(const volatile void *start, size_t size);
void platform_cache_write_back(const volatile void *start, size_t size);

/* Orders accesses to uncached memory: all before it are done before any after it. */
void platform_fence(void);

/* Counts up at the `clock_khz` that the firmware announces. */
uint64_t platform_cycles(void);
