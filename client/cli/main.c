/* tidlctl: reads the command line, runs one command and reports how it went. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "client/cli/command/help.h"
#include "client/cli/output/json.h"
#include "client/cli/output/terminal.h"
#include "proto/url.h"

struct arguments {
    struct cli cli;
    bool help, version;
};

#define AT(field) offsetof(struct arguments, field)
static const struct option_spec common_options[] = {
    {"server", OPTION_LIST, AT(cli.servers), "URL",
     "the daemon, as tcp://HOST:PORT or ipc://PATH; repeat it for several boards (default "
     "$TIDLD_SERVER, or " DEFAULT_URL ")",
     .letter = 's'},
    {"token", OPTION_TEXT, AT(cli.token), "TOKEN",
     "for a daemon that asks for one; prefer $TIDLD_TOKEN, which other users cannot see"},
    {"timeout", OPTION_REAL, AT(cli.timeout_s), "SECONDS", "how long to wait for each answer", 0,
     1000000},
    {"json", OPTION_FLAG, AT(cli.json), NULL, "print results and errors as JSON"},
    {"help", OPTION_FLAG, AT(help), NULL, "show this help", .letter = 'h'},
    {0},
};

/* After a command, --version is a model's. */
static const struct option_spec program_options[] = {
    {"version", OPTION_FLAG, AT(version), NULL, "show tidlctl's version"},
    {0},
};

static const struct arguments defaults = {.cli.timeout_s = 60};

/* Shows the defaults rather than what was typed, which may be a token. */
static void print_help(const struct command *command)
{
    struct arguments shown = defaults;
    struct option_set common = {common_options, &shown, "Options of every command"};
    if (!command) {
        help_print_overview(
            (struct option_set[]){common, {program_options, &shown, "Other options"}, {0}});
        return;
    }
    struct option_set sets[] = {{command->options, command->values}, common, {0}};
    help_print_command(command, sets + !command->options);
}

static bool settle_servers_and_token(struct cli *cli, struct error *err)
{
    const char *token = getenv("TIDLD_TOKEN"), *servers = getenv("TIDLD_SERVER");
    if (!cli->token && token && *token)
        cli->token = token;
    struct text_list given = cli->servers;
    cli->servers = (struct text_list){0};
    for (int i = 0; i < given.count; i++)
        if (!text_list_split(cli->pool, &cli->servers, given.items[i], err))
            return false;
    if (given.count) /* an unset shell variable must not send a change to the default daemon */
        return cli->servers.count || fail_usage(cli, err, "--server is empty; give it a URL");
    if (servers && !text_list_split(cli->pool, &cli->servers, servers, err))
        return false;
    return cli->servers.count || text_list_add(cli->pool, &cli->servers, DEFAULT_URL, err);
}

static bool check_operands(const struct command *command, struct cli *cli, struct error *err)
{
    if (cli->operands.count < command->min_operands)
        return fail(err, ERR_INVALID_ARGUMENT, "too few arguments; write: tidlctl %s %s",
                    command->name, command->usage);
    if (cli->operands.count > command->max_operands)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.200s' is one too many; write: tidlctl %s %s",
                    cli->operands.items[command->max_operands], command->name, command->usage);
    return true;
}

/* Parses the whole line again, now with the command's options, so that lists span both halves. */
static bool parse_command(const struct command *command, struct arguments *arguments,
                          struct command_line line, struct error *err)
{
    struct cli *cli = &arguments->cli;
    struct option_set sets[] = {
        {command->options, command->values}, {common_options, arguments}, {0}};
    if (!options_parse(cli->pool, sets + !command->options, line, &cli->operands, err))
        return false;
    cli->operands.items++;
    cli->operands.count--;
    return arguments->help || check_operands(command, cli, err);
}

/* Leaves `*command` NULL if there is none, as with a bare --help. */
static bool parse(struct arguments *arguments, struct command_line line,
                  const struct command **command, struct error *err)
{
    struct option_set sets[] = {{common_options, arguments}, {program_options, arguments}, {0}};
    struct command_line start = {line.words, line.count, .stop_at_operand = true};
    struct text_list rest;
    if (!options_parse(arguments->cli.pool, sets, start, &rest, err))
        return false;
    if (rest.count == 0 || arguments->version)
        return true;
    if (strcmp(rest.items[0], "help") == 0) {
        arguments->help = true;
        return rest.count == 1 || (*command = command_find(rest.items[1], err));
    }
    *command = command_find(rest.items[0], err);
    return *command && parse_command(*command, arguments, line, err);
}

static bool run(struct arguments *arguments, struct command_line line, struct error *err)
{
    struct cli *cli = &arguments->cli;
    const struct command *command = NULL;
    if (!parse(arguments, line, &command, err)) {
        for (int i = 0; i < line.count; i++) /* parsing may have stopped short of it */
            cli->json |= strcmp(line.words[i], "--json") == 0;
        cli->status = err->code == ERR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
        return false;
    }
    if (arguments->version) {
        printf("tidlctl %s\n", TIDLD_VERSION);
        return true;
    }
    if (!arguments->help && !command && cli->json)
        return fail_usage(cli, err, "no command was given; tidlctl --help lists them");
    if (arguments->help || !command) {
        print_help(command);
        cli->status = arguments->help ? EXIT_DONE : EXIT_USAGE;
        return true;
    }
    return settle_servers_and_token(cli, err) && command->run(cli, err);
}

static bool flush_output(struct error *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    return fail_errno(err, errno ? errno : EIO, "cannot write to standard output");
}

int main(int argc, char **argv)
{
    log_open("tidlctl", LOG_LEVEL_INFO, false);
    terminal_open();
    struct pool pool = {0};
    struct arguments arguments = defaults;
    struct cli *cli = &arguments.cli;
    cli->pool = &pool;

    struct error err;
    if (!run(&arguments, (struct command_line){argv + 1, argc - 1}, &err) || !flush_output(&err)) {
        cli->status = MAX(cli->status, EXIT_FAILED);
        fflush(stdout);
        log_error("%s", err.message);
        if (cli->json)
            json_print(json_pack("{so}", "error", json_of_error(&err)), &err);
    }
    pool_free(&pool);
    return cli->status;
}
