/* The files under --root: what a board has in /sys, /dev and /lib/firmware, and ROOT/cores. */
#pragma once

#include "board/emu/machine.h"
#include "board/remoteproc/sysfs.h"

/*
 * Takes a folder that is new or an emulator's own, for as long as the process lives. Lays out all
 * but the processors, and maps the shared region.
 */
bool tree_create(struct machine *machine, struct error *err);

/* Processors are added out of sight and then shown together. */
bool tree_add_processor(const struct machine *machine, int number, const char *name,
                        struct error *err);
bool tree_show_processors(const struct machine *machine, struct error *err);

/* Replaces a file as a whole with one line, and makes its folder if need be. */
bool tree_put(const char *folder, const char *name, const char *line, struct error *err);

void tree_remove(const struct machine *machine);
