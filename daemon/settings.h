/* tidld's command line and config file. */
#pragma once

#include "daemon/backends.h"
#include "daemon/limits/limits.h"

struct settings {
    struct text_list listen, publish, http, http_names;
    const char *ipc_mode;
    const char *store, *tokens, *config, *pid_file;
    bool insecure;
    int log_level;
    bool doctor, fit_firmware, help, version;
    struct backend_settings backends;
    struct limits limits;
};

/* The command line has the last word over --config. */
bool settings_read(struct pool *pool, struct settings *settings, struct command_line line,
                   struct error *err);

void settings_print_help(FILE *out);
