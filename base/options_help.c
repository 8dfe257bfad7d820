/* --help from the option tables. */
#include <string.h>

#include "base/options.h"
#include "base/text.h"

enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

static void append_default(struct buffer *help, const struct option_spec *spec, const void *field)
{
    if (spec->type == OPTION_INT && *(const int *)field > 0)
        buffer_printf(help, " (default %d)", *(const int *)field);
    else if (spec->type == OPTION_SIZE && *(const size_t *)field)
        buffer_printf(help, " (default %s)", text_of_size(*(const size_t *)field).text);
    else if (spec->type == OPTION_REAL && *(const double *)field != 0)
        buffer_printf(help, " (default %g)", *(const double *)field);
    else if (spec->type == OPTION_CHOICE && *(const int *)field >= 0)
        buffer_printf(help, " (default %s)", spec->choices[*(const int *)field]);
    else if (spec->type == OPTION_TEXT && *(const char *const *)field)
        buffer_printf(help, " (default %s)", *(const char *const *)field);
}

static void print_wrapped(FILE *out, int column, const char *text)
{
    if (column >= HELP_COLUMN - 1)
        column = LINE_WIDTH;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > LINE_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

static void print_option(FILE *out, const struct option_spec *spec, const void *field)
{
    int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "  ");
    column += fprintf(out, "--%s", spec->name);
    for (int i = 0; spec->type == OPTION_CHOICE && spec->choices[i]; i++)
        column += fprintf(out, "%c%s", i ? '|' : ' ', spec->choices[i]);
    if (spec->value_name && spec->type != OPTION_CHOICE)
        column += fprintf(out, " %s%s", spec->value_name, spec->type == OPTION_WORDS ? "..." : "");

    struct buffer help = {0};
    buffer_printf(&help, "%s", spec->help);
    append_default(&help, spec, field);
    print_wrapped(out, column, buffer_text(&help));
    buffer_free(&help);
}

void options_print_help(FILE *out, const struct option_set *sets)
{
    for (const struct option_set *set = sets; set->specs; set++) {
        if (set->specs->name)
            fprintf(out, "\n%s:\n", set->title ? set->title : "Options");
        for (const struct option_spec *spec = set->specs; spec->name; spec++)
            print_option(out, spec, (const char *)set->values + spec->offset);
    }
}
