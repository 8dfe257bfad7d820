/* What a firmware's ELF file asks of the kernel. */
#pragma once

#include "base/error.h"
#include "board/firmware/resource_table.h"

enum { ELF_MACHINE_C6000 = 140 };

struct firmware_file {
    uint16_t machine;
    struct resource_table table;
};

/* Fails on a file that the kernel would refuse, or that is not tidld's firmware. */
bool firmware_file_read(struct bytes content, struct firmware_file *file, struct error *err);
