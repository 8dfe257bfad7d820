/* What a tidlctl command is, and what it is given. Each is defined in its own file in cli/. */
#pragma once

#include "base/options.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

/* One run of tidlctl. */
struct cli {
    struct pool *pool;         /* freed at exit */
    struct text_list operands; /* those after the command's name; their number is checked */
    struct text_list servers;  /* at least one */
    const char *token;         /* or NULL */
    double timeout_s;
    bool json; /* standard output then carries JSON and nothing else */

    /* The exit status. A command that has printed its own bad verdict sets it and returns true. */
    int status;
};

enum { ANY_NUMBER = INT32_MAX };

struct command {
    const char *name;
    const char *usage;       /* what follows the name: "NAME FILE..." */
    const char *summary;     /* a few words for the list of commands */
    const char *description; /* lines of at most 100 columns, each ending in a newline */
    const char *examples;    /* likewise; they are indented when printed */
    int min_operands, max_operands;
    const struct option_spec *options; /* or NULL */
    void *values;                      /* the struct that the options fill, holding the defaults */

    /* The error of a command that returns false is printed for it, as JSON too under --json. */
    bool (*run)(struct cli *cli, struct error *err);
};

/* As fail(), for a mistake on the command line: the exit status is 2. */
#define fail_usage(cli, err, ...) \
    ((cli)->status = EXIT_USAGE, fail(err, ERR_INVALID_ARGUMENT, __VA_ARGS__))

/* The same for an error that is already filled in, such as one from reading an option's value. */
#define fail_usage_as_is(cli) ((cli)->status = EXIT_USAGE, false)
#define fail_usage_within(cli, err, ...) ((cli)->status = EXIT_USAGE, fail_within(err, __VA_ARGS__))
