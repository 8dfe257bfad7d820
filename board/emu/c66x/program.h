/* A C6000 ELF executable: what to load, where its code lies, and the names in that code. */
#pragma once

#include "base/pool.h"

struct c66x_segment {
    uint32_t address, size; /* zeros follow the content, up to the size */
    struct bytes content;
};

struct c66x_range {
    uint32_t address, size;
};

struct c66x_symbol {
    uint32_t address;
    const char *name;
};

struct c66x_program {
    uint32_t entry;
    struct c66x_segment *segments;
    struct c66x_range *code;
    struct c66x_symbol *symbols; /* in order of address */
    size_t segment_count, code_count, symbol_count;
    struct c66x_range resource_table; /* empty if there is none */
};

/* The program borrows the file's bytes. */
bool c66x_program_parse(struct pool *pool, struct bytes file, struct c66x_program *program,
                        struct error *err);
bool c66x_program_read(struct pool *pool, const char *path, struct c66x_program *program,
                       struct error *err);

bool c66x_program_is_code(const struct c66x_program *program, uint32_t address);

/* The index of the last symbol at or before the address, or symbol_count if there is none. */
size_t c66x_program_symbol(const struct c66x_program *program, uint32_t address);
