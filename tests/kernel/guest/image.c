/* The file that the kernel loads. The firmware's code runs in dsp.c, so this has only its table. */
#include "board/firmware/resource_table.h"

__attribute__((used, section(".resource_table"))) static const struct resource_table table =
    RESOURCE_TABLE(POOL_ADDRESS, POOL_SIZE);
