/* Finding a command by name, and the help pages. */
#pragma once

#include "client/cli/frame/command.h"

const struct command *catalogue_find_command(const char *name, struct error *err);

void catalogue_print_overview(const struct option_set *sets);
void catalogue_print_help(const struct command *command, const struct option_set *sets);
