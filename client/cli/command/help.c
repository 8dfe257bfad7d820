#include "client/cli/command/help.h"

#include <string.h>

#include "base/text.h"
#include "base/wording.h"
#include "client/cli/commands.h"

#define ADDRESS(name) &name##_command,
#define LIST(commands) ((const struct command *const[]){commands(ADDRESS) NULL})

static const struct section {
    const char *title;
    const struct command *const *commands;
} sections[] = {
    {"Serve models", LIST(MODEL_COMMANDS)},
    {"Run frames", LIST(FRAME_COMMANDS)},
    {"Convert and debug networks", LIST(NETWORK_COMMANDS)},
    {"Inspect a daemon", LIST(DAEMON_COMMANDS)},
};

const struct command *command_find(const char *name, struct error *err)
{
    struct nearest nearest = {name};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        for (const struct command *const *command = sections[i].commands; *command; command++) {
            if (strcmp((*command)->name, name) == 0)
                return *command;
            nearest_offer(&nearest, (*command)->name);
        }
    }
    if (nearest_is_typo(&nearest))
        error_set(err, ERR_INVALID_ARGUMENT, "there is no command '%s'; did you mean %s?", name,
                  nearest.name);
    else
        error_set(err, ERR_INVALID_ARGUMENT,
                  "there is no command '%.60s'; tidlctl --help lists them", name);
    return NULL;
}

void help_print_overview(const struct option_set *sets)
{
    printf("Usage: tidlctl [OPTION]... COMMAND [ARGUMENT]...\n\n"
           "Loads models into tidld, runs pictures through them and shows where the time goes.\n");
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        printf("\n%s:\n", sections[i].title);
        for (const struct command *const *command = sections[i].commands; *command; command++)
            printf("  %-12s%s\n", (*command)->name, (*command)->summary);
    }
    options_print_help(stdout, sets);
    printf("\n'tidlctl COMMAND --help' gives a command's options and examples.\n"
           "The exit status is 0 when done, 1 when failed and 2 for a wrong command line.\n");
}

void help_print_command(const struct command *command, const struct option_set *sets)
{
    printf("Usage: tidlctl %s%s%s [OPTION]...\n\n%s", command->name, *command->usage ? " " : "",
           command->usage, command->description);
    options_print_help(stdout, sets);
    if (!command->examples)
        return;
    printf("\nExamples:\n");
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}
