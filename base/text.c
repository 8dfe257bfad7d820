#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"

enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, DOS_END_OF_FILE = 0x1a };
enum encoding { UTF8, LATIN1, UTF16_LE, UTF16_BE };

static bool is_surrogate(uint32_t point)
{
    return point >= 0xd800 && point < 0xe000;
}

/* The length of the valid sequence at `at`, or 0. */
static size_t utf8_read(const uint8_t *at, size_t left, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = at[0] < 0x80 ? 1 : at[0] < 0xc0 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (length == 0 || length > left || at[0] > 0xf4)
        return 0;
    *point = length == 1 ? at[0] : at[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (at[i] & 0x3f);
    }
    return *point < least[length] || *point > 0x10ffff || is_surrogate(*point) ? 0 : length;
}

static char *utf8_write(char *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

void text_append_point(struct buffer *out, uint32_t point)
{
    char bytes[4];
    buffer_append(out, bytes, (size_t)(utf8_write(bytes, point) - bytes));
}

bool text_is_utf8(struct bytes text)
{
    uint32_t point = 0;
    for (size_t at = 0, length; at < text.size; at += length) {
        length = utf8_read(text.data + at, text.size - at, &point);
        if (length == 0 || point == 0)
            return false;
    }
    return true;
}

static enum encoding detect_encoding(struct bytes content)
{
    const uint8_t *start = content.data;
    if (content.size >= 2 && content.size % 2 == 0) {
        if (load_le16(start) == BYTE_ORDER_MARK || (isprint(start[0]) && !start[1]))
            return UTF16_LE;
        if (load_le16(start) == 0xfffe || (!start[0] && isprint(start[1])))
            return UTF16_BE;
    }
    return text_is_utf8(content) ? UTF8 : LATIN1;
}

static uint32_t utf16_unit(const uint8_t *at, enum encoding encoding)
{
    return encoding == UTF16_LE ? load_le16(at) : (uint32_t)(at[0] << 8 | at[1]);
}

static size_t read_point(const uint8_t *at, size_t left, enum encoding encoding, uint32_t *point)
{
    if (encoding == UTF8)
        return utf8_read(at, left, point);
    if (encoding == LATIN1) {
        *point = *at;
        return 1;
    }
    uint32_t first = utf16_unit(at, encoding);
    uint32_t second = left >= 4 ? utf16_unit(at + 2, encoding) : 0;
    bool pair = (first & 0xfc00) == 0xd800 && (second & 0xfc00) == 0xdc00;
    if (pair)
        *point = 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
    else
        *point = is_surrogate(first) ? REPLACEMENT : first;
    return pair ? 4 : 2;
}

char *text_decode(struct pool *pool, struct bytes content, struct error *err)
{
    enum encoding encoding = detect_encoding(content);
    char *text = pool_alloc(pool, (uint64_t)content.size + 1, encoding == UTF8 ? 1 : 2, err);
    if (!text)
        return NULL;
    char *out = text;
    uint32_t point = 0, previous = 0;
    for (size_t at = 0, length; at < content.size; at += length, previous = point) {
        length = read_point(content.data + at, content.size - at, encoding, &point);
        if (point == 0) {
            error_set(err, ERR_INVALID_ARGUMENT, "byte %zu is NUL, so this is not a text file", at);
            return NULL;
        }
        bool dropped = point == BYTE_ORDER_MARK || (point == '\n' && previous == '\r') ||
                       (point == DOS_END_OF_FILE && at + length == content.size);
        if (!dropped)
            out = utf8_write(out, point == '\r' ? '\n' : point);
    }
    return text;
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
        uint32_t point = 0;
        length = utf8_read(at, left, &point);
        if (length && !is_unprintable(point)) {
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
