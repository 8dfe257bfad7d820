#include "client/package/label_lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { SYNSET_LENGTH = 9, MOST_DIGITS = 5, MOST_TITLE_LINES = 16 };

static const char digits[] = "0123456789", separators[] = "\t:,;|=";

/* A line, and what it is if its number is its class. */
struct line {
    char *text;
    long number; /* or -1 */
    char *name, *name_end;
    bool spaced; /* only a space parts the two, as it would in "2 people" */
};

static struct line line_of(char *text)
{
    struct line line = {text, -1};
    char *number = text + (*text == '"' || *text == '{'), *end = strchr(text, '\0');
    size_t length = strspn(number, digits);
    char *gap = number + length + (*text == '"' && number[length] == '"');
    gap += length && strchr(".)", *gap) && *gap && gap[1] == ' ';
    char *name = gap + strspn(gap, " \t:,;|=");
    if (length && length <= MOST_DIGITS && name > gap && *name)
        return (struct line){text, strtol(number, NULL, 10), name, end,
                             name == number + length + 1 && *gap == ' '};
    /* The number may come last, as in "cat,0". */
    for (number = end; number > text && isdigit((unsigned char)number[-1]);)
        number--;
    for (gap = number; gap > text && gap[-1] == ' ';)
        gap--;
    if (number < end && end - number <= MOST_DIGITS && gap > text + 1 &&
        strchr(separators, gap[-1]))
        line = (struct line){text, strtol(number, NULL, 10), text, gap - 1};
    return line;
}

/* Without regard to a plural's s. */
static int compare_names(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    size_t a_length = (size_t)(a->name_end - a->name) - (a->name_end[-1] == 's');
    size_t b_length = (size_t)(b->name_end - b->name) - (b->name_end[-1] == 's');
    int order = strncasecmp(a->name, b->name, MIN(a_length, b_length));
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

static int compare_numbers(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

static bool is_placeholder(const struct line *line)
{
    return !strcasecmp(line->name, "n/a") || !strcmp(line->name, "???") ||
           !strcasecmp(line->name, "unlabeled") || !strcmp(line->name, "-");
}

/*
 * Numbers are classes only if every line has one of its own, from 0 or 1 on. Even then "0 people"
 * to "9 people" are names, which shows in what would be left of them. Sorts `lines`.
 */
static bool numbers_are_classes(struct line *lines, size_t count)
{
    size_t repeats = 0;
    bool spaced = true;
    for (size_t i = 0; i < count; i++) {
        if (lines[i].number < 0)
            return false;
        spaced &= lines[i].spaced;
    }
    qsort(lines, count, sizeof *lines, compare_names);
    for (size_t i = 1; i < count; i++)
        repeats += compare_names(&lines[i - 1], &lines[i]) == 0 && !is_placeholder(&lines[i]);
    qsort(lines, count, sizeof *lines, compare_numbers);
    for (size_t i = 1; i < count; i++)
        if (lines[i].number == lines[i - 1].number)
            return false;
    return count && lines[0].number <= 1 && (!spaced || repeats * 10 <= count);
}

/* Spreadsheets pad short rows with separators, and Python's dictionaries end theirs in a comma. */
static char *unquote(char *text)
{
    text = text_trim(text);
    size_t length = strlen(text);
    bool quoted = *text == '"' || *text == '\'';
    while (length && strchr(quoted ? ",;\t }" : ",;\t ", text[length - 1]))
        text[--length] = '\0';
    if (length < 2 || !quoted || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool starts_with_synset(const char *text)
{
    return text[0] == 'n' && strspn(text + 1, digits) == SYNSET_LENGTH - 1 && text[SYNSET_LENGTH] &&
           strchr(" \t,:;", text[SYNSET_LENGTH]);
}

static struct label label_of_text(char *text)
{
    text = unquote(text);
    if (!starts_with_synset(text))
        return (struct label){text};
    text[SYNSET_LENGTH] = '\0';
    return (struct label){unquote(text + SYNSET_LENGTH + 1), text};
}

static bool is_skipped(const char *line)
{
    return !line[strspn(line, ",;\t \"")] || (line[0] == '#' && (line[1] == ' ' || !line[1]));
}

/* Where a table's cell ends. A separator within quotes is part of it. */
static char *cell_end(char *cell, char separator)
{
    for (bool quoted = false; *cell && (quoted || *cell != separator); cell++)
        quoted ^= *cell == '"';
    return cell;
}

/* NULL if the row has no such column. */
static char *cell_at(char *row, char separator, size_t column)
{
    for (; row && column > 0; column--) {
        row = cell_end(row, separator);
        row = *row ? row + 1 : NULL;
    }
    return row;
}

static bool find_name_column(char *header, char separator, size_t *column)
{
    static const char *const headings[] = {"display_name", "class_name", "label_name", "name",
                                           "label",        "class",      "category"};
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        char *cell;
        for (*column = 1; (cell = cell_at(header, separator, *column)); ++*column) {
            char *word = cell + strspn(cell, " \"");
            size_t length = strlen(headings[i]);
            if (strncasecmp(word, headings[i], length) == 0 &&
                word + length + strspn(word + length, " \"") == cell_end(cell, separator))
                return true;
        }
    }
    return false;
}

/* A table has a third cell in every row. The space in "0,tench, Tinca" shows one name. */
static bool check_no_further_column(const struct line *rows, size_t count, char separator,
                                    struct error *err)
{
    const char *example = NULL;
    for (const struct line *row = rows; row < rows + count; row++) {
        char *second = cell_at(row->text, separator, 1), *third = cell_at(second, separator, 1);
        if (!third || starts_with_synset(row->name))
            return true;
        if (!example && !is_skipped(third) && (*third != ' ' || *second == ' '))
            example = row->text;
    }
    return !example ||
           fail(err, ERR_INVALID_MODEL,
                "rows such as '%.80s' have more columns than a number and a name; add a header "
                "that calls one 'name', or put each whole name in double quotes",
                example);
}

/* Of a table with more columns than number and name, the header, or NULL, says which has names. */
static bool choose_name_column(char *header, struct line *rows, size_t count, struct error *err)
{
    char separator = rows->text[strspn(rows->text, "\"0123456789")];
    if (!separator || !strchr(separators, separator) || !cell_at(rows->text, separator, 2))
        return true;
    char *third = cell_at(header, separator, 2);
    size_t column;
    if (!third || is_skipped(third))
        return cell_at(header, separator, 1) ||
               check_no_further_column(rows, count, separator, err);
    if (!find_name_column(header, separator, &column))
        return fail(err, ERR_INVALID_MODEL,
                    "it has the columns '%.80s'; head the one with the classes 'name'", header);
    for (struct line *row = rows; row < rows + count; row++) {
        row->name = cell_at(row->text, separator, column);
        if (!row->name)
            return fail(err, ERR_INVALID_MODEL, "the row '%.80s' has no name", row->text);
        row->name_end = cell_end(row->name, separator);
    }
    return true;
}

static bool take_numbered(struct pool *pool, const struct line *sorted, size_t count,
                          struct labels *labels, struct error *err)
{
    if (!labels_create(pool, (size_t)sorted[count - 1].number + 1, labels, err))
        return false;
    for (const struct line *line = sorted; line < sorted + count; line++) {
        *line->name_end = '\0';
        labels->items[line->number] = label_of_text(line->name);
    }
    return true;
}

bool labels_from_lines(struct pool *pool, char *text, struct labels *labels, struct error *err)
{
    size_t count = 0, most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    if (!labels_create(pool, most, labels, err))
        return false;
    struct line *lines = POOL_NEW(pool, struct line, 2 * most, err);
    if (!lines)
        return false;
    char *line;
    for (struct text_lines rest = {text}; (line = text_next_line(&rest));)
        if (!is_skipped(line))
            lines[count++] = line_of(line);

    /* Lines above the numbered ones are a title or a header, unless "1 car" follows "none". */
    size_t titles = 0;
    while (titles < count && lines[titles].number < 0)
        titles++;
    struct line *sorted = memcpy(lines + most, lines + titles, (count - titles) * sizeof *lines);
    size_t numbered = count - titles;
    if (titles <= MOST_TITLE_LINES && numbered > (titles > 0) &&
        numbers_are_classes(sorted, numbered) &&
        (!titles || !sorted->spaced || sorted->number == 0))
        return choose_name_column(titles ? lines[titles - 1].text : NULL, sorted, numbered, err) &&
               take_numbered(pool, sorted, numbered, labels, err);
    labels->count = count;
    for (size_t i = 0; i < count; i++)
        labels->items[i] = label_of_text(lines[i].text);
    return true;
}

/* What follows `key:` in an item of a label map, or NULL. */
static const char *item_field(const char *item, const char *key)
{
    for (const char *at = item; (at = strstr(at, key)); at++) {
        const char *after = at + strlen(key) + strspn(at + strlen(key), " \t");
        if (*after == ':' && (at == item || isspace((unsigned char)at[-1]) || at[-1] == '{'))
            return after + 1 + strspn(after + 1, " \t");
    }
    return NULL;
}

/* item { name: "dog" label: 12 display_name: "dog" }, where TensorFlow writes `id` for `label`. */
bool labels_from_label_map(struct pool *pool, char *text, struct labels *labels, struct error *err)
{
    if (!labels_create(pool, LABELS_MAX, labels, err))
        return false;
    labels->count = 0;
    for (char *item = text, *end; (end = strchr(item, '}')); item = end + 1) {
        *end = '\0';
        const char *number = item_field(item, "label"), *name = item_field(item, "display_name");
        number = number ? number : item_field(item, "id");
        name = name ? name : item_field(item, "name");
        const char *quote =
            name && (*name == '"' || *name == '\'') ? strchr(name + 1, *name) : NULL;
        unsigned long index = number ? strtoul(number, NULL, 10) : LABELS_MAX;
        if (!quote || index >= LABELS_MAX)
            return fail(err, ERR_INVALID_MODEL,
                        "each item of a label map needs a quoted name and a number below %d",
                        LABELS_MAX);
        labels->items[index].name = pool_copy(pool, name + 1, (size_t)(quote - name - 1), err);
        if (!labels->items[index].name)
            return false;
        labels->count = MAX(labels->count, index + 1);
    }
    return true;
}
