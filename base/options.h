/*
 * Options, described once in a table that drives the command line, the config file and --help.
 * Each option fills a field of a struct, which holds the defaults beforehand.
 */
#pragma once

#include <stdio.h>

#include "base/text.h"

enum option_type {
    OPTION_FLAG,   /* bool */
    OPTION_INT,    /* int, from min to max */
    OPTION_SIZE,   /* size_t, written as 4096, 64K or 16M; from min to max */
    OPTION_REAL,   /* double, from min to max */
    OPTION_CHOICE, /* int or an enum: the index into choices */
    OPTION_TEXT,   /* const char *. This and the lists take an empty text unless min is 1 */
    OPTION_LIST,   /* struct text_list; the option may be repeated */
    OPTION_WORDS,  /* as OPTION_LIST, and it takes every word up to the next option */
};

/* A table ends with a zeroed row. */
struct option_spec {
    const char *name; /* "listen" for --listen, and the key in a config file */
    enum option_type type;
    size_t offset;
    const char *value_name; /* "URL" */
    const char *help;
    int64_t min, max;
    const char *const *choices; /* ends in NULL */
    char letter;                /* 'o' for -o */

    /* Judges a text's form as it is read, so that a mistake in a file is told with its line. */
    bool (*check)(const char *text, struct error *err);
};

/* A table and the struct that it fills. A list of sets ends with a zeroed one. */
struct option_set {
    const struct option_spec *specs;
    void *values;
    const char *title; /* of its section in the help */
};

struct command_line {
    char **words; /* without the program's name */
    int count;
    bool stop_at_operand; /* as before a subcommand: the first operand and the rest are operands */
};

/* Options and operands may be mixed, and "--" ends the options. Fails with ERR_INVALID_ARGUMENT. */
bool options_parse(struct pool *pool, const struct option_set *sets, struct command_line line,
                   struct text_list *operands, struct error *err);

/* Reads `name = value` lines, with `#` comments. A list given later replaces one given here. */
bool options_read_file(struct pool *pool, const struct option_set *sets, const char *path,
                       struct error *err);

/* Prints every option, with the value now in its field as the default, unless that is zero. */
void options_print_help(FILE *out, const struct option_set *sets);
