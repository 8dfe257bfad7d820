#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistr.h>

#include "base/bytes.h"
#include "base/file.h"

enum { DOS_END_OF_FILE = 0x1a };

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* The first byte that is a NUL or no part of valid UTF-8, or NULL. */
static const uint8_t *first_bad_byte(struct bytes text)
{
    if (!text.size)
        return NULL;
    const uint8_t *nul = memchr(text.data, 0, text.size);
    const uint8_t *invalid = u8_check(text.data, nul ? (size_t)(nul - text.data) : text.size);
    return invalid ? invalid : nul;
}

bool text_is_utf8(struct bytes text)
{
    return !first_bad_byte(text);
}

char *text_normalise(struct pool *pool, struct bytes content, struct error *err)
{
    size_t at = bytes_start_with(content, byte_order_mark) ? strlen(byte_order_mark) : 0;
    size_t end = content.size - (content.size && content.data[content.size - 1] == DOS_END_OF_FILE);
    char *text = pool_alloc(pool, (uint64_t)content.size + 1, 1, err), *out = text;
    for (; text && at < end; at++)
        if (content.data[at] != '\r' || at + 1 == end || content.data[at + 1] != '\n')
            *out++ = (char)(content.data[at] == '\r' ? '\n' : content.data[at]);
    return text;
}

char *text_decode(struct pool *pool, struct bytes content, struct error *err)
{
    const uint8_t *bad = first_bad_byte(content);
    if (!bad)
        return text_normalise(pool, content, err);
    int line = 1;
    for (const uint8_t *at = content.data; at < bad; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    error_set(err, ERR_INVALID_ARGUMENT, "line %d is not UTF-8 text; save it as UTF-8", line);
    return NULL;
}

char *text_read_file(struct pool *pool, const char *path, struct error *err)
{
    struct bytes content;
    if (!file_read(pool, path, &content, err))
        return NULL;
    char *text = text_decode(pool, content, err);
    if (!text)
        error_prefix(err, "%s", path);
    return text;
}

bool text_list_add(struct pool *pool, struct text_list *list, const char *item, struct error *err)
{
    bool full = (list->count & (list->count - 1)) == 0; /* capacities are powers of two */
    if (full) {
        const char **items = POOL_NEW(pool, const char *, MAX(2 * list->count, 1), err);
        if (!items)
            return false;
        for (int i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = item;
    return true;
}

bool text_list_split(struct pool *pool, struct text_list *list, const char *text, struct error *err)
{
    char *rest = pool_copy(pool, text, strlen(text), err);
    if (!rest)
        return false;
    for (char *item; (item = strsep(&rest, ","));) {
        item = text_trim(item);
        if (*item && !text_list_add(pool, list, item, err))
            return false;
    }
    return true;
}

char *text_next_line(struct text_lines *lines)
{
    char *line = lines->rest;
    if (!*line)
        return NULL;
    lines->rest += strcspn(line, "\n");
    if (*lines->rest)
        *lines->rest++ = '\0';
    lines->number++;
    return text_trim(line);
}

static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text) || is_no_break_space(text))
        text += is_no_break_space(text) ? 2 : 1;
    size_t length = strlen(text);
    for (;;) {
        if (length >= 1 && isspace((unsigned char)text[length - 1]))
            length -= 1;
        else if (length >= 2 && is_no_break_space(text + length - 2))
            length -= 2;
        else
            break;
    }
    text[length] = '\0';
    return text;
}

char *text_cut_comment(char *text)
{
    char *at = text;
    while (*at && !(*at == '#' && (at == text || isspace((unsigned char)at[-1]))))
        at++;
    *at = '\0';
    return text_trim(text);
}

size_t text_whole_length(struct bytes text, size_t most)
{
    size_t length = MIN(text.size, most);
    while (length > 0 && length < text.size && (text.data[length] & 0xc0) == 0x80)
        length--;
    return length;
}

bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a whole number from %lld to %lld",
                    text, (long long)min, (long long)max);
    *value = number;
    return true;
}

bool text_to_real(const char *text, double *value, struct error *err)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a number such as 2 or 0.017", text);
    *value = number;
    return true;
}

bool text_next_reals(char **rest, double *values, size_t count)
{
    struct error ignored;
    for (size_t i = 0; i < count; i++)
        if (!*rest || !text_to_real(strsep(rest, ","), &values[i], &ignored))
            return false;
    return true;
}

bool text_to_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const char units[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    bool has_number = end != text;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        number = ldexp(number, 10 * (int)(unit - units + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (!has_number || (*end && strcasecmp(end, "B") != 0) || !(number >= 0 && number < 0x1p62))
        return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is not a size such as 4096, 64K or 16M",
                    text);
    *bytes = (uint64_t)number;
    return true;
}

bool text_to_bool(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return fail(err, ERR_INVALID_ARGUMENT, "'%.60s' is neither true nor false", text);
}

int text_find_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(text, choices[i]) == 0)
            return i;
    return -1;
}

struct choices_text text_of_choices(const char *const *choices)
{
    struct choices_text list = {""};
    for (int i = 0; choices[i]; i++) {
        const char *joint = i == 0 ? "" : choices[i + 1] ? ", " : " or ";
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%s", joint, choices[i]);
    }
    return list;
}

/* Controls, and the marks that reorder the text around them. */
static bool is_unprintable(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void text_append_printable(struct buffer *out, const char *text)
{
    const uint8_t *at = (const uint8_t *)text;
    for (size_t left = strlen(text), length; left; at += length, left -= length) {
        ucs4_t point = 0;
        int valid = u8_mbtoucr(&point, at, left);
        length = (size_t)valid;
        if (valid > 0 && !is_unprintable(point)) {
            buffer_append(out, at, length);
        } else {
            buffer_printf(out, "\\x%02x", *at);
            length = 1;
        }
    }
}

int text_distance(const char *a, const char *b)
{
    enum { LONGEST = 128 };
    int row[LONGEST + 1];
    int a_length = (int)strnlen(a, LONGEST), b_length = (int)strnlen(b, LONGEST);
    for (int j = 0; j <= LONGEST; j++)
        row[j] = j;
    for (int i = 0; i < a_length; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < b_length; j++) {
            int replace = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            int insert_or_delete = MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, insert_or_delete);
        }
    }
    return row[b_length];
}

struct size_text text_of_size(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KB", "MB", "GB", "TB"};
    struct size_text size;
    double number = (double)bytes;
    size_t unit = 0;
    for (; number >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        number /= 1024;
    snprintf(size.text, sizeof size.text, "%.*f %s", number != floor(number), number, units[unit]);
    return size;
}
