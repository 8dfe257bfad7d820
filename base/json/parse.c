/*
 * When an allocation fails in jansson's lexer (2.14), it drops a character and goes on: a label
 * changes, or a string loses its closing quote and is read past its end. Only its allocator could
 * stop it in time, and that belongs to the whole process, so libtidld must leave it alone. Hence
 * this parser, which builds jansson's values through calls that report their failures.
 */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json/text.h"
#include "base/text.h"

enum { MAX_DEPTH = 2048, END = -1 };

struct parser {
    const uint8_t *at, *end;
    size_t flags;
    int depth;
    const char *problem;   /* NULL after a failure means no memory */
    struct buffer scratch; /* a stack: the keys of the open objects, then the token being read */
};

static bool refuse(struct parser *parser, const char *problem)
{
    parser->problem = problem;
    return false;
}

static int peek(const struct parser *parser)
{
    return parser->at < parser->end ? *parser->at : END;
}

/* Takes the next byte if it is one of these. */
static bool take(struct parser *parser, const char *bytes)
{
    bool found = peek(parser) > 0 && strchr(bytes, peek(parser));
    parser->at += found;
    return found;
}

static bool take_run(struct parser *parser, const char *bytes)
{
    const uint8_t *start = parser->at;
    while (take(parser, bytes))
        continue;
    return parser->at > start;
}

static bool take_word(struct parser *parser, const char *word)
{
    size_t length = strlen(word);
    bool found = (size_t)(parser->end - parser->at) >= length && !memcmp(parser->at, word, length);
    parser->at += found ? length : 0;
    return found;
}

static void skip_blanks(struct parser *parser)
{
    take_run(parser, " \t\r\n");
}

static bool take_mark(struct parser *parser, const char *mark)
{
    skip_blanks(parser);
    return take(parser, mark);
}

static const char *scratch_from(const struct parser *parser, size_t start)
{
    return (const char *)parser->scratch.data + start;
}

/* ---- Strings ---- */

static bool read_hex_unit(struct parser *parser, uint32_t *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = peek(parser);
        if (!take(parser, "0123456789abcdefABCDEF"))
            return refuse(parser, "\\u needs four hexadecimal digits");
        *unit = *unit << 4 | (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return true;
}

/* What follows a backslash. */
static bool read_escape(struct parser *parser, uint32_t *point)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (take(parser, letters)) {
        *point = (uint8_t)meanings[strchr(letters, parser->at[-1]) - letters];
        return true;
    }
    if (!take(parser, "u"))
        return refuse(parser, "no such escape; write a backslash as \\\\");
    if (!read_hex_unit(parser, point))
        return false;
    if ((*point & 0xf800) != 0xd800)
        return true;
    uint32_t low;
    if (*point >= 0xdc00 || !take_word(parser, "\\u") || !read_hex_unit(parser, &low) ||
        (low & 0xfc00) != 0xdc00)
        return refuse(parser, "half of a surrogate pair is missing");
    *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
    return true;
}

/* Adds to the scratch what follows an opening quote. */
static bool read_string(struct parser *parser, bool allow_nul)
{
    for (;;) {
        struct bytes plain = {parser->at};
        while (peek(parser) >= ' ' && peek(parser) != '"' && peek(parser) != '\\')
            parser->at++;
        plain.size = (size_t)(parser->at - plain.data);
        if (!text_is_utf8(plain))
            return refuse(parser, "a string is not UTF-8");
        buffer_append(&parser->scratch, plain.data, plain.size);
        if (take(parser, "\""))
            return !parser->scratch.failed;
        if (!take(parser, "\\"))
            return refuse(parser, "a string lacks its closing quote, or holds a control character");
        uint32_t point;
        if (!read_escape(parser, &point))
            return false;
        if (point == 0 && !allow_nul)
            return refuse(parser, "\\u0000 is not allowed");
        text_append_point(&parser->scratch, point);
    }
}

static json_t *parse_string(struct parser *parser)
{
    size_t start = parser->scratch.size;
    if (!read_string(parser, parser->flags & JSON_ALLOW_NUL))
        return NULL;
    json_t *json = json_stringn_nocheck(scratch_from(parser, start), parser->scratch.size - start);
    parser->scratch.size = start;
    return json;
}

/* ---- Numbers ---- */

static bool scan_number(struct parser *parser, bool *whole)
{
    static const char digits[] = "0123456789";
    take(parser, "-");
    if (!take(parser, "0") && !take_run(parser, digits))
        return refuse(parser, "a value is expected");
    bool has_fraction = take(parser, ".");
    if (has_fraction && !take_run(parser, digits))
        return refuse(parser, "a digit is expected");
    bool has_exponent = take(parser, "eE");
    if (has_exponent)
        take(parser, "+-");
    *whole = !has_fraction && !has_exponent;
    return !has_exponent || take_run(parser, digits) || refuse(parser, "a digit is expected");
}

static json_t *make_integer(struct parser *parser, const char *text)
{
    errno = 0;
    long long value = strtoll(text, NULL, 10);
    return errno != ERANGE || refuse(parser, "an integer is too large") ? json_integer(value)
                                                                        : NULL;
}

/* The program's own locale may write a comma for the point. */
static json_t *make_real(struct parser *parser, const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    double value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return isfinite(value) || refuse(parser, "a number is too large") ? json_real(value) : NULL;
}

static json_t *parse_number(struct parser *parser)
{
    const uint8_t *first = parser->at;
    size_t start = parser->scratch.size;
    bool whole;
    if (!scan_number(parser, &whole))
        return NULL;
    buffer_append(&parser->scratch, first, (size_t)(parser->at - first));
    parser->scratch.size = start;
    if (parser->scratch.failed)
        return NULL;
    return (whole ? make_integer : make_real)(parser, scratch_from(parser, start));
}

/* ---- Arrays and objects ---- */

static json_t *parse_value(struct parser *parser);

static bool add_item(struct parser *parser, json_t *array)
{
    return json_array_append_new(array, parse_value(parser)) == 0;
}

static bool add_member(struct parser *parser, json_t *object)
{
    size_t key = parser->scratch.size;
    if (!take_mark(parser, "\""))
        return refuse(parser, "a key in double quotes is expected");
    if (!read_string(parser, false))
        return false;
    if ((parser->flags & JSON_REJECT_DUPLICATES) &&
        json_object_get(object, scratch_from(parser, key)))
        return refuse(parser, "a key is given twice");
    if (!take_mark(parser, ":"))
        return refuse(parser, "':' is expected");
    buffer_append(&parser->scratch, "", 1);
    json_t *value = parser->scratch.failed ? NULL : parse_value(parser);
    parser->scratch.size = key;
    return json_object_set_new_nocheck(object, scratch_from(parser, key), value) == 0;
}

/* Fills an empty array or object, which may be NULL, up to its closing bracket. */
static json_t *fill(struct parser *parser, json_t *json)
{
    bool is_array = json_is_array(json), ok = json;
    const char *closing = is_array ? "]" : "}";
    parser->depth++;
    for (bool first = true; ok && !take_mark(parser, closing); first = false) {
        if (first || take(parser, ","))
            ok = (is_array ? add_item : add_member)(parser, json);
        else
            ok = refuse(parser, is_array ? "',' or ']' is expected" : "',' or '}' is expected");
    }
    parser->depth--;
    if (ok)
        return json;
    json_decref(json);
    return NULL;
}

static json_t *parse_value(struct parser *parser)
{
    if (parser->depth == MAX_DEPTH) {
        refuse(parser, "it is nested too deeply");
        return NULL;
    }
    if (take_mark(parser, "["))
        return fill(parser, json_array());
    if (take(parser, "{"))
        return fill(parser, json_object());
    if (take(parser, "\""))
        return parse_string(parser);
    if (take_word(parser, "true"))
        return json_true();
    if (take_word(parser, "false"))
        return json_false();
    return take_word(parser, "null") ? json_null() : parse_number(parser);
}

static json_t *parse_document(struct parser *parser)
{
    skip_blanks(parser);
    if (peek(parser) != '[' && peek(parser) != '{') {
        refuse(parser, "'{' or '[' is expected");
        return NULL;
    }
    json_t *json = parse_value(parser);
    skip_blanks(parser);
    if (!json || peek(parser) == END || refuse(parser, "more follows the last bracket"))
        return json;
    json_decref(json);
    return NULL;
}

/* Columns count characters, from 1. What follows is quoted as far as it is plain ASCII. */
static void describe(const struct parser *parser, const uint8_t *text, json_error_t *problem)
{
    enum { MOST_QUOTED = 20 };
    problem->line = problem->column = 1;
    for (const uint8_t *at = text; at < parser->at; at++) {
        problem->line += *at == '\n';
        problem->column = *at == '\n' ? 1 : problem->column + ((*at & 0xc0) != 0x80);
    }
    int quoted = 0;
    while (quoted < MIN(MOST_QUOTED, parser->end - parser->at) && parser->at[quoted] >= ' ' &&
           parser->at[quoted] <= '~')
        quoted++;
    if (quoted)
        snprintf(problem->text, sizeof problem->text, "before '%.*s', %s", quoted,
                 (const char *)parser->at, parser->problem);
    else
        snprintf(problem->text, sizeof problem->text, "%s%s",
                 peek(parser) == END ? "at the end, " : "", parser->problem);
}

json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    const uint8_t *start = (const uint8_t *)text;
    struct parser parser = {start, start + size, flags};
    json_t *json = parse_document(&parser);
    buffer_free(&parser.scratch);
    if (problem)
        *problem = (json_error_t){0};
    if (problem && parser.problem)
        describe(&parser, start, problem);
    return json;
}
