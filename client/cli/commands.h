/* Every command, in the order of --help. X(name) stands for `const struct command name_command`. */
#pragma once

#include "client/cli/command/command.h"

/* clang-format off */
#define MODEL_COMMANDS(X) \
    X(load) \
    X(list) \
    X(show) \
    X(activate) \
    X(rollback) \
    X(shadow) \
    X(unload) \
    X(delete) \
    /* end of models */

#define FRAME_COMMANDS(X) \
    X(infer) \
    X(stats) \
    X(bench) \
    /* end of frames */

#define NETWORK_COMMANDS(X) \
    X(import) \
    X(check) \
    X(diff) \
    X(eval) \
    /* end of networks */

#define DAEMON_COMMANDS(X) \
    X(info) \
    X(selftest) \
    /* end of daemon */
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
MODEL_COMMANDS(DECLARE_COMMAND)
FRAME_COMMANDS(DECLARE_COMMAND)
NETWORK_COMMANDS(DECLARE_COMMAND)
DAEMON_COMMANDS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

/* For --share, of both `load` and `shadow`. */
bool shadow_check_share(const char *text, struct error *err);
