#include "board/firmware/runtime/format.h"

#include <string.h>

struct output {
    char *text;
    size_t size, length; /* the length goes on counting past the end */
};

struct conversion {
    size_t precision;
    int longs;
    char letter;
};

static void put(struct output *out, char letter)
{
    if (++out->length < out->size)
        out->text[out->length - 1] = letter;
}

static void put_text(struct output *out, const char *text, size_t most)
{
    for (; most && *text; most--)
        put(out, *text++);
}

static void put_digits(struct output *out, uint64_t value, unsigned base, int least)
{
    char digits[20];
    int count = 0;
    for (; value || count < least; value /= base)
        digits[count++] = "0123456789abcdef"[value % base];
    while (count)
        put(out, digits[--count]);
}

static void put_signed(struct output *out, int64_t value)
{
    if (value < 0)
        put(out, '-');
    put_digits(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 10, 1);
}

static void put_real(struct output *out, double value)
{
    if (!(value > -1e15 && value < 1e15)) {
        put_text(out, value > 0 ? "huge" : value < 0 ? "-huge" : "nan", SIZE_MAX);
        return;
    }
    if (value < 0)
        put(out, '-');
    uint64_t thousandths = (uint64_t)((value < 0 ? -value : value) * 1000 + 0.5);
    put_digits(out, thousandths / 1000, 10, 1);
    put(out, '.');
    put_digits(out, thousandths % 1000, 10, 3);
}

/* Gives the place of the conversion's letter. */
static const char *read_conversion(const char *at, va_list *args, struct conversion *conversion)
{
    *conversion = (struct conversion){SIZE_MAX};
    while (*at && strchr("-+ #0123456789", *at))
        at++;
    if (at[0] == '.' && at[1] == '*') {
        conversion->precision = (size_t)va_arg(*args, int);
        at += 2;
    } else if (*at == '.') {
        for (conversion->precision = 0; *++at >= '0' && *at <= '9';)
            conversion->precision = conversion->precision * 10 + (size_t)(*at - '0');
    }
    _Static_assert(sizeof(size_t) == sizeof(long), "z is read as l");
    for (; *at == 'l' || *at == 'z'; at++)
        conversion->longs++;
    conversion->letter = *at;
    return at;
}

static void put_argument(struct output *out, const struct conversion *conversion, va_list *args)
{
    int longs = conversion->longs;
    switch (conversion->letter) {
    case 'd':
        put_signed(out, longs == 2 ? va_arg(*args, long long)
                        : longs    ? va_arg(*args, long)
                                   : va_arg(*args, int));
        break;
    case 'u':
    case 'x':
        put_digits(out,
                   longs == 2 ? va_arg(*args, unsigned long long)
                   : longs    ? va_arg(*args, unsigned long)
                              : va_arg(*args, unsigned),
                   conversion->letter == 'x' ? 16 : 10, 1);
        break;
    case 'f':
    case 'g':
        put_real(out, va_arg(*args, double));
        break;
    case 'c':
        put(out, (char)va_arg(*args, int));
        break;
    case 's':
        put_text(out, va_arg(*args, const char *), conversion->precision);
        break;
    default:
        put(out, conversion->letter);
    }
}

int format_text(char *text, size_t size, const char *format, va_list args)
{
    struct output out = {text, size};
    va_list rest;
    va_copy(rest, args);
    for (const char *at = format; *at; at++) {
        struct conversion conversion;
        if (*at != '%')
            put(&out, *at);
        else if (*(at = read_conversion(at + 1, &rest, &conversion)))
            put_argument(&out, &conversion, &rest);
        else
            break;
    }
    va_end(rest);
    if (size)
        text[MIN(out.length, size - 1)] = '\0';
    return (int)out.length;
}
