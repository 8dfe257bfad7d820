/* SPDX-License-Identifier: GPL-2.0-only */
/* The host's 64-bit modpost cannot read a 32-bit device table, and insmod needs none. */
#include <linux/module.h>

#undef MODULE_DEVICE_TABLE
#define MODULE_DEVICE_TABLE(type, name)
