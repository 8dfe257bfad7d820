/* A DSP that runs the real firmware's file on the C66x simulator. */
#pragma once

#include "board/emu/processor.h"

/* Reads a firmware file, and the table in which it asks for memory. */
bool simulated_read(struct pool *pool, const char *path, struct c66x_program *program,
                    struct resource_table *table, struct error *err);

/* In the DSP's process. If the core stops, it logs why and ends, which counts as a crash. */
_Noreturn void simulated_main(const struct emulated *dsp);
