/* The memory that a firmware's ELF file asks of the kernel, and fitting that to a board. */
#pragma once

#include "board/firmware/resource_table.h"
#include "board/protocol.h"
#include "board/remoteproc/choose.h"
#include "board/remoteproc/device_tree.h"

enum { ELF_MACHINE_C6000 = 140 };

struct firmware_file {
    struct sysfs_path path;
    struct bytes content;
    uint16_t machine;
    size_t table_offset;
    struct resource_table table;
};

/* Fails on a file that the kernel would refuse, or that is not tidld's firmware. */
bool firmware_file_read(struct pool *pool, const struct chosen_processor *processor,
                        struct firmware_file *file, struct error *err);

/* Whether a C66x can use a shared region at this place, beside a pool if that is not empty. */
bool firmware_file_check_layout(struct extent region, struct extent pool, struct error *err);

bool firmware_file_fits(const struct firmware_file *file, struct extent region, struct extent pool);

/* Replaces the file with one whose table has these addresses. The code goes by the table. */
bool firmware_file_fit(struct firmware_file *file, struct extent region, struct extent pool,
                       struct error *err);
