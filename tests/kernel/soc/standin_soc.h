/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * /dev/standin-dspN, through which a process plays a DSP.
 *
 *   read   takes a 32-bit mailbox word from the host, or fails with EAGAIN; poll waits for one
 *   write  mails one to the host
 *   mmap   the offset is a device address; touching one that the MMU does not map is an MMU fault
 */
#pragma once

#include <linux/ioctl.h>

/* Waits until the core leaves reset. The caller then is the core: the next reset kills it. */
#define STANDIN_BOOT _IO('S', 1)
