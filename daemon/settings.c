#include "daemon/settings.h"

#include <stdlib.h>

#include "base/log.h"
#include "daemon/http/server.h"
#include "proto/url.h"

#define FIELD(name) offsetof(struct settings, name)

static bool check_url(const char *text, struct error *err)
{
    return url_parse(text, &(struct url){0}, err);
}

static bool check_mode(const char *text, struct error *err)
{
    char *end;
    long mode = strtol(text, &end, 8);
    return (end > text && !*end && mode >= 0 && mode <= 0777) ||
           fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is no octal mode, such as 660", text);
}

static const struct option_spec serving_options[] = {
    {"listen", OPTION_LIST, FIELD(listen), "URL",
     "tcp://HOST:PORT or ipc://PATH, and may be repeated; port 0 picks a free one; without "
     "it, " DEFAULT_URL,
     .min = 1, .check = check_url},
    {"publish", OPTION_LIST, FIELD(publish), "URL",
     "send each camera's results to nanomsg SUB sockets, from this tcp:// or ipc:// address",
     .min = 1, .check = check_url},
    {"http", OPTION_LIST, FIELD(http), "HOST:PORT",
     "also serve the dashboard, KServe v2 and /metrics over HTTP; may be repeated", .min = 1,
     .check = http_check_address},
    {"http-name", OPTION_LIST, FIELD(http_names), "NAME",
     "without --tokens, a further host name that HTTP clients may use for this machine"},
    {"ipc-mode", OPTION_TEXT, FIELD(ipc_mode), "MODE", "permissions of ipc:// sockets, in octal",
     .min = 1, .check = check_mode},
    {"store", OPTION_TEXT, FIELD(store), "DIR",
     "where models are kept, or none for memory only; by default a folder for the listening "
     "address under $XDG_STATE_HOME/tidld, and with port 0 none",
     .min = 1},
    {"tokens", OPTION_TEXT, FIELD(tokens), "FILE",
     "admit only calls with a token from this file, whose lines are 'infer TOKEN' or 'admin "
     "TOKEN'; SIGHUP reads it again",
     .min = 1},
    {"insecure", OPTION_FLAG, FIELD(insecure), NULL,
     "listen beyond loopback without --tokens, and publish on any address"},
    {"pid-file", OPTION_TEXT, FIELD(pid_file), "FILE",
     "write the process id there once ready, for an init script", .min = 1},
    {"log-level", OPTION_CHOICE, FIELD(log_level), "LEVEL", "how much goes to standard error",
     .choices = log_level_names},
    {0},
};

static const struct option_spec program_options[] = {
    {"config", OPTION_TEXT, FIELD(config), "FILE",
     "read the options above from lines of 'name = value'"},
    {"doctor", OPTION_FLAG, FIELD(doctor), NULL,
     "check whether this board is set up, and say how to mend what is not"},
    {"fit-firmware", OPTION_FLAG, FIELD(fit_firmware), NULL,
     "give tidld's installed DSP firmware the addresses of this board's device tree"},
    {"version", OPTION_FLAG, FIELD(version), NULL, "print the version"},
    {"help", OPTION_FLAG, FIELD(help), NULL, "print this help", .letter = 'h'},
    {0},
};

struct sets {
    struct option_set items[BACKEND_OPTION_SETS + 4];
};

static struct sets sets_of(struct settings *settings, bool for_file)
{
    struct sets sets = {{{serving_options, settings, "Serving"}}};
    backend_option_sets(&settings->backends, &sets.items[1]);
    int count = 1 + BACKEND_OPTION_SETS;
    sets.items[count++] = (struct option_set){limit_options, &settings->limits, "Limits"};
    if (!for_file)
        sets.items[count] = (struct option_set){program_options, settings, "General"};
    return sets;
}

static struct settings settings_default(void)
{
    return (struct settings){
        .ipc_mode = "660",
        .log_level = LOG_LEVEL_INFO,
        .backends = backend_settings_default(),
        .limits = limits_default(),
    };
}

bool settings_read(struct pool *pool, struct settings *settings, struct command_line line,
                   struct error *err)
{
    *settings = settings_default();
    struct sets all = sets_of(settings, false), in_file = sets_of(settings, true);
    struct text_list operands = {0};
    if (!options_parse(pool, all.items, line, &operands, err))
        return false;
    if (operands.count > 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "'%s' is not an option; models are loaded with tidlctl load",
                    operands.items[0]);
    const char *config = settings->config;
    if (!config || settings->help)
        return true;
    *settings = settings_default();
    return options_read_file(pool, in_file.items, config, err) &&
           options_parse(pool, all.items, line, &operands, err);
}

void settings_print_help(FILE *out)
{
    struct settings defaults = settings_default();
    defaults.limits.max_memory = 0; /* this machine's figure must not go into the man page */
    struct sets sets = sets_of(&defaults, false);
    fputs("Usage: tidld [OPTION]...\n\n"
          "Serves TIDL networks over nanomsg and msgpack-rpc, until SIGTERM. Load models and send\n"
          "frames with tidlctl.\n",
          out);
    options_print_help(out, sets.items);
}
