/* What surrounds a DSP on the chip: its MMU, its mailbox, its watchdog timer and its PLL. */
#pragma once

#include "board/emu/c66x/c66x.h"
#include "board/firmware/resource_table.h"

struct c66x_chip {
    struct resource_table table; /* the MMU maps what this asks for */
    uint32_t mailbox_address;
    int mailbox; /* a descriptor that carries a word in each read and write */

    /* Asked only for what the MMU maps. */
    uint8_t *(*memory)(struct c66x_chip *chip, uint32_t address, uint32_t size);

    /* Called before a word goes to the host. */
    void (*mailing)(struct c66x_chip *chip, uint32_t word);

    /* Whether Linux runs the timer, which earlier firmware left with its interrupt on. */
    bool has_watchdog;

    struct c66x *core;
    struct c66x_bus bus;
    bool found_empty;        /* the last that the core did with the mailbox */
    uint64_t overflow_at_ns; /* of the watchdog; 0 if that would raise no interrupt */
};

/* The program's resource table, as the kernel finds it in the file. */
bool c66x_chip_read_table(const struct c66x_program *program, struct resource_table *table,
                          struct error *err);

/* Sets `core`, once the members before it are filled in. Nothing is loaded. */
bool c66x_chip_reset(struct c66x_chip *chip, struct pool *pool, const struct c66x_program *program,
                     struct error *err);
