#include "client/import/caffe/prototxt.h"

#include <ctype.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

struct parser {
    const char *at;
    int line;
    struct pool *pool;
    struct error *err;
};

/* Skips blanks and comments, and returns the character after them. */
static char peek(struct parser *p)
{
    for (;; p->at++) {
        if (*p->at == '#')
            p->at += strcspn(p->at, "\n");
        if (*p->at == '\n')
            p->line++;
        else if (strncmp(p->at, "\xc2\xa0", 2) == 0) /* no-break space, pasted from a web page */
            p->at++;
        else if (!isspace((unsigned char)*p->at))
            return *p->at;
    }
}

static bool skip(struct parser *p, char wanted)
{
    if (peek(p) != wanted)
        return false;
    p->at++;
    return true;
}

static bool expected(struct parser *p, const char *what)
{
    if (!peek(p))
        return fail(p->err, ERR_INVALID_MODEL, "line %d: the file ends where %s belongs", p->line,
                    what);
    bool curly = strncmp(p->at, "\xe2\x80\x9c", 3) == 0 || strncmp(p->at, "\xe2\x80\x98", 3) == 0;
    int length = (int)MIN(strcspn(p->at, "\n"), 24);
    return fail(p->err, ERR_INVALID_MODEL, "line %d: expected %s, not '%.*s'%s", p->line, what,
                length, p->at, curly ? "; use straight quotes" : "");
}

static const char *read_word(struct parser *p, const char *what)
{
    peek(p);
    size_t length = 0;
    while (isalnum((unsigned char)p->at[length]) ||
           (p->at[length] && strchr("_.+-", p->at[length])))
        length++;
    if (length == 0) {
        expected(p, what);
        return NULL;
    }
    p->at += length;
    return pool_copy(p->pool, p->at - length, length, p->err);
}

static char read_digits(struct parser *p, int base, int most)
{
    static const char digits[] = "0123456789abcdef";
    int value = 0;
    for (const char *digit;
         most-- && (digit = memchr(digits, tolower((unsigned char)*p->at), base)); p->at++)
        value = value * base + (int)(digit - digits);
    return (char)value;
}

static char read_escape(struct parser *p)
{
    static const char letters[] = "abfnrtv";
    if (*p->at >= '0' && *p->at <= '7')
        return read_digits(p, 8, 3);
    char letter = *p->at++;
    if (letter == 'x')
        return read_digits(p, 16, 2);
    const char *known = strchr(letters, letter);
    return known ? "\a\b\f\n\r\t\v"[known - letters] : letter;
}

/* Neighbouring strings join. With `out` NULL this only measures. */
static bool scan_strings(struct parser *p, char *out, size_t *length)
{
    *length = 0;
    while (peek(p) == '"' || peek(p) == '\'') {
        char quote = *p->at++;
        while (*p->at != quote) {
            const char *letter = p->at + (*p->at == '\\');
            if (*letter == '\0' || *letter == '\n')
                return fail(p->err, ERR_INVALID_MODEL, "line %d: a string lacks its closing %c",
                            p->line, quote);
            char next = *p->at++;
            if (next == '\\')
                next = read_escape(p);
            if (out)
                out[*length] = next;
            ++*length;
        }
        p->at++;
    }
    return true;
}

static const char *read_scalar(struct parser *p)
{
    if (peek(p) != '"' && peek(p) != '\'')
        return read_word(p, "a value");
    struct parser ahead = *p;
    size_t length;
    char *text =
        scan_strings(&ahead, NULL, &length) ? pool_alloc(p->pool, length + 1, 1, p->err) : NULL;
    return text && scan_strings(p, text, &length) ? text : NULL;
}

static bool read_fields(struct parser *p, struct prototxt_field *block, char closer, int depth);

/* Reads one value into a new field at `*tail`, which then moves on. */
static bool read_value(struct parser *p, const char *name, struct prototxt_field ***tail, int depth)
{
    struct prototxt_field *field = POOL_NEW(p->pool, struct prototxt_field, 1, p->err);
    if (!field)
        return false;
    *field = (struct prototxt_field){name, .line = p->line};
    **tail = field;
    *tail = &field->next;
    if (skip(p, '{'))
        return read_fields(p, field, '}', depth + 1);
    if (skip(p, '<'))
        return read_fields(p, field, '>', depth + 1);
    return (field->value = read_scalar(p)) != NULL;
}

static bool read_field(struct parser *p, struct prototxt_field ***tail, int depth)
{
    const char *name = read_word(p, "a field's name");
    if (!name)
        return false;
    if (!skip(p, ':') && peek(p) != '{' && peek(p) != '<' && peek(p) != '[')
        return expected(p, "':' or '{' after a name");
    if (!skip(p, '['))
        return read_value(p, name, tail, depth);
    while (!skip(p, ']')) {
        if (!read_value(p, name, tail, depth))
            return false;
        if (!skip(p, ',') && peek(p) != ']')
            return expected(p, "',' or ']'");
    }
    return true;
}

static bool read_fields(struct parser *p, struct prototxt_field *block, char closer, int depth)
{
    if (depth > MAX_DEPTH)
        return fail(p->err, ERR_INVALID_MODEL, "line %d: blocks are nested more than %d deep",
                    p->line, MAX_DEPTH);
    struct prototxt_field **tail = &block->children;
    while (peek(p) != closer) {
        if (!peek(p))
            return fail(p->err, ERR_INVALID_MODEL,
                        "line %d: the block '%s' is never closed; add the missing %c", block->line,
                        block->name, closer);
        if (!read_field(p, &tail, depth))
            return false;
        if (!skip(p, ','))
            skip(p, ';');
    }
    p->at += closer != '\0';
    return true;
}

struct prototxt_field *prototxt_parse(struct pool *pool, const char *text, struct error *err)
{
    struct parser parser = {text, 1, pool, err};
    struct prototxt_field *root = POOL_NEW(pool, struct prototxt_field, 1, err);
    return root && read_fields(&parser, root, '\0', 0) ? root : NULL;
}
