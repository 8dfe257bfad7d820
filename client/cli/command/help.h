/* Finding a command by name, and the help pages. */
#pragma once

#include "client/cli/command/command.h"

const struct command *command_find(const char *name, struct error *err);

void help_print_overview(const struct option_set *sets);
void help_print_command(const struct command *command, const struct option_set *sets);
