#include "base/options.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/wording.h"

enum { MAX_LIST_OPTIONS = 16 };

struct parser {
    struct pool *pool;
    const struct option_set *sets;
    const struct text_list *started[MAX_LIST_OPTIONS]; /* lists that this source has added to */
    int started_count;
};

struct match {
    const struct option_spec *spec;
    void *field;
};

static bool find_option(const struct parser *parser, const char *name, const char *dashes,
                        struct match *match, struct error *err)
{
    struct nearest nearest = {name};
    bool has_help = false;
    for (const struct option_set *set = parser->sets; set->specs; set++) {
        for (const struct option_spec *spec = set->specs; spec->name; spec++) {
            if (strcmp(spec->name, name) == 0 || (name[0] && !name[1] && spec->letter == name[0])) {
                *match = (struct match){spec, (char *)set->values + spec->offset};
                return true;
            }
            nearest_offer(&nearest, spec->name);
            has_help |= spec->help != NULL;
        }
    }
    if (!*dashes && !has_help) /* a file that a program wrote */
        return fail(err, ERR_INVALID_ARGUMENT, "there is no field '%.60s'", name);
    if (nearest_is_typo(&nearest))
        return fail(err, ERR_INVALID_ARGUMENT, "there is no option %s%s; did you mean %s%s?",
                    dashes, name, *dashes ? "--" : "", nearest.name);
    return fail(err, ERR_INVALID_ARGUMENT, "there is no option %s%s; --help lists them", dashes,
                name);
}

static bool set_choice(const struct option_spec *spec, const char *value, int *field,
                       struct error *err)
{
    int choice = text_find_choice(value, spec->choices);
    if (choice < 0)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a choice; use %s", value,
                    text_of_choices(spec->choices).text);
    *field = choice;
    return true;
}

static bool set_size(const struct option_spec *spec, const char *value, size_t *field,
                     struct error *err)
{
    uint64_t bytes, most = MIN((uint64_t)spec->max, SIZE_MAX);
    if (!text_to_size(value, &bytes, err))
        return false;
    if (bytes < (uint64_t)spec->min || bytes > most)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a size from %s to %s", value,
                    text_of_size((uint64_t)spec->min).text, text_of_size(most).text);
    *field = (size_t)bytes;
    return true;
}

static bool set_real(const struct option_spec *spec, const char *value, double *field,
                     struct error *err)
{
    if (!text_to_real(value, field, err))
        return false;
    if (*field < (double)spec->min || *field > (double)spec->max)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a number from %lld to %lld", value,
                    (long long)spec->min, (long long)spec->max);
    return true;
}

static bool add_item(struct parser *parser, struct text_list *list, const char *value,
                     struct error *err)
{
    bool started = false;
    for (int i = 0; i < parser->started_count; i++)
        started |= parser->started[i] == list;
    if (!started && parser->started_count < MAX_LIST_OPTIONS) {
        parser->started[parser->started_count++] = list;
        *list = (struct text_list){0};
    }
    return text_list_add(parser->pool, list, value, err);
}

static bool set_value(struct parser *parser, struct match match, const char *value,
                      struct error *err)
{
    if (match.spec->type >= OPTION_TEXT && match.spec->min > 0 && !*value)
        return fail(err, ERR_INVALID_ARGUMENT, "it is empty; give it a value (%s), or leave it out",
                    match.spec->value_name);
    if (match.spec->check && !match.spec->check(value, err))
        return false;
    int64_t number;
    switch (match.spec->type) {
    case OPTION_FLAG:
        return text_to_bool(value, match.field, err);
    case OPTION_INT:
        if (!text_to_int(value, match.spec->min, match.spec->max, &number, err))
            return false;
        *(int *)match.field = (int)number;
        return true;
    case OPTION_SIZE:
        return set_size(match.spec, value, match.field, err);
    case OPTION_REAL:
        return set_real(match.spec, value, match.field, err);
    case OPTION_CHOICE:
        return set_choice(match.spec, value, match.field, err);
    case OPTION_TEXT:
        *(const char **)match.field = value;
        return true;
    default:
        return add_item(parser, match.field, value, err);
    }
}

/* A lone "-" and negative numbers are values. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && word[1] != '.' && !isdigit((unsigned char)word[1]);
}

/* Takes the option at `*next` with its values, and moves past them. */
static bool take_option(struct parser *parser, struct command_line line, int *next,
                        struct error *err)
{
    const char *word = line.words[(*next)++];
    const char *dashes = word[1] == '-' ? "--" : "-";
    word += strlen(dashes);
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    struct match match;
    if (!find_option(parser, name, dashes, &match, err))
        return false;

    const char *value = strchr(word, '=');
    if (value)
        value++;
    else if (match.spec->type == OPTION_FLAG)
        value = "true";
    else if (*next < line.count && strncmp(line.words[*next], "--", 2) != 0)
        value = line.words[(*next)++];
    else
        return fail(err, ERR_INVALID_ARGUMENT, "%s%s needs a value: %s", dashes, name,
                    match.spec->value_name ? match.spec->value_name : "see --help");

    bool ok = set_value(parser, match, value, err);
    while (ok && match.spec->type == OPTION_WORDS && *next < line.count &&
           !is_option(line.words[*next]))
        ok = set_value(parser, match, line.words[(*next)++], err);
    return ok || fail_within(err, "%s%s", dashes, name);
}

bool options_parse(struct pool *pool, const struct option_set *sets, struct command_line line,
                   struct text_list *operands, struct error *err)
{
    struct parser parser = {pool, sets};
    *operands = (struct text_list){0};
    bool only_operands = false;
    for (int next = 0; next < line.count;) {
        const char *word = line.words[next];
        if (only_operands || !is_option(word)) {
            if (!text_list_add(pool, operands, word, err))
                return false;
            only_operands |= line.stop_at_operand;
            next++;
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
            next++;
        } else if (!take_option(&parser, line, &next, err)) {
            return false;
        }
    }
    return true;
}

/* Drops the quotes around a value, and a comment after it. NULL if more follows the quotes. */
static char *bare_value(char *value)
{
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (closing) {
        *closing = '\0';
        char next = *text_trim(closing + 1);
        return !next || next == '#' || next == ';' ? value + 1 : NULL;
    }
    return text_cut_comment(value);
}

static bool take_line(struct parser *parser, char *line, struct error *err)
{
    char *equals = strchr(line, '=');
    if (equals)
        *equals = '\0';
    char *name = text_trim(line + strspn(line, "-"));
    /* Only the first word is quoted, as this may be the tokens file, given by mistake. */
    size_t word = strcspn(name, " \t");
    if (!equals || name[word])
        return fail(err, ERR_INVALID_ARGUMENT, "'%.*s%s' is not of the form name = value",
                    (int)MIN(word, 60), name, name[word] ? " ..." : "");
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    struct match match;
    if (!find_option(parser, name, "", &match, err))
        return false;
    char *value = bare_value(text_trim(equals + 1));
    if (!value)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s: text follows the closing quote; give one value on each line", name);
    return set_value(parser, match, value, err) || fail_within(err, "%s", name);
}

bool options_read_file(struct pool *pool, const struct option_set *sets, const char *path,
                       struct error *err)
{
    struct parser parser = {pool, sets};
    struct text_lines lines = {text_read_file(pool, path, err)};
    if (!lines.rest)
        return false;
    for (char *line; (line = text_next_line(&lines));)
        if (*line && *line != '#' && *line != ';' && !take_line(&parser, line, err))
            return fail_within(err, "%s:%d", path, lines.number);
    return true;
}
