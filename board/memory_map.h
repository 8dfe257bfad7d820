/*
 * Where things lie, for the firmware, its linker script, the emulator and the device tree.
 * Only macros, as the linker script includes this too. A DSP caches the shared region and its
 * image, and not its pool or the peripherals.
 */
#pragma once

/*
 * Models and frames. The device address equals the physical one. It lies below TI's pools and CMEM,
 * within the first 512 MB, and in whole cache spans. This address and the pools' are defaults: the
 * firmware reads its resource table, which `tidld --fit-firmware` rewrites.
 */
#define SHARED_REGION_ADDRESS 0x90000000
#define SHARED_REGION_SIZE 0x05000000

/* The region's node under /reserved-memory is tidld@ADDRESS. */
#define SHARED_REGION_NODE "tidld"

/* The C66x's L2 line. Whatever changes hands starts on one and is padded to one. */
#define CACHE_LINE 128

/* A C66x turns caching on or off for aligned spans of this size. */
#define CACHE_SPAN 0x01000000

/* The firmware's own memory, which the kernel carves out of a pool. DSP2's has only 8 MB. */
#define IMAGE_ADDRESS 0x95000000
#define IMAGE_SIZE 0x00600000
#define RESOURCE_TABLE_ADDRESS IMAGE_ADDRESS
#define TRACE_ADDRESS (IMAGE_ADDRESS + 0x1000)
#define TRACE_SIZE 0x7000
#define ENTRY_ADDRESS (IMAGE_ADDRESS + 0x8000)

/* The kernels' working memory. The rest of L1D's 32 KB and of L2's 288 KB is cache. */
#define L1D_SRAM_ADDRESS 0x00f00000
#define L1D_SRAM_SIZE 0x6000
#define L2_SRAM_ADDRESS 0x00800000
#define L2_SRAM_SIZE 0x38000

/* The kernel's pools, which also hold the rings and message buffers. */
#define DSP1_POOL_ADDRESS 0x99000000
#define DSP1_POOL_SIZE 0x04000000
#define DSP2_POOL_ADDRESS 0x9f000000
#define DSP2_POOL_SIZE 0x00800000

#define PERIPHERALS_ADDRESS 0x48800000
#define PERIPHERALS_SIZE 0x00800000
#define DSP1_MAILBOX_ADDRESS 0x48840000
#define DSP2_MAILBOX_ADDRESS 0x48842000
#define CLOCKS_ADDRESS 0x4a005000
#define CLOCKS_SIZE 0x5000

/* The timers that Linux starts as the DSPs' watchdogs: GPTimer 10 and 13, and their clocks. */
#define DSP1_WATCHDOG_ADDRESS 0x48086000
#define DSP2_WATCHDOG_ADDRESS 0x48828000 /* among the peripherals */
#define WATCHDOG_SIZE 0x1000
#define DSP1_WATCHDOG_CLOCK 0x4a009728
#define DSP2_WATCHDOG_CLOCK 0x4a0097c8

/* What each processor's `name` reads in sysfs. */
#define IPU1_NAME "58820000.ipu"
#define IPU2_NAME "55020000.ipu"
#define DSP1_NAME "40800000.dsp"
#define DSP2_NAME "41000000.dsp"

/* Our firmware for the processor of a given name, in /lib/firmware. */
#define FIRMWARE_FILE_FORMAT "tidld-%s.elf"
