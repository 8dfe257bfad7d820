#include "client/cli/output/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uniwidth.h>

#include "base/text.h"

static bool has_colour, has_unicode;

void terminal_open(void)
{
    has_unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    const char *no_colour = getenv("NO_COLOR");
    has_colour = terminal_columns(STDOUT_FILENO) > 0 && !(no_colour && *no_colour);
}

bool terminal_is_unicode(void)
{
    return has_unicode;
}

int terminal_columns(int descriptor)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if ((kind && strcmp(kind, "dumb") == 0) || ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80; /* a serial console does not know its size */
}

int terminal_rows(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
}

const char *terminal_style(enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",     [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_YELLOW] = "\033[33m",  [STYLE_GREEN] = "\033[32m",
        [STYLE_CYAN] = "\033[36m", [STYLE_MAGENTA] = "\033[35m", [STYLE_BLUE] = "\033[34m",
    };
    return has_colour ? sequences[style] : "";
}

int terminal_width(const char *text)
{
    return u8_strwidth((const uint8_t *)text, "UTF-8");
}

void terminal_print(enum style style, const char *format, ...)
{
    size_t before = strspn(format, "\n"), after = 0;
    format += before;
    for (size_t end = strlen(format); end > 0 && format[end - 1] == '\n'; end--)
        after++;

    struct buffer raw = {0}, shown = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&raw, format, args);
    va_end(args);
    if (!raw.failed && raw.size) {
        raw.data[raw.size - after] = '\0';
        text_append_printable(&shown, buffer_text(&raw));
    }
    printf("%.*s%s%s%s%.*s", (int)before, "\n\n\n\n", style ? terminal_style(style) : "",
           raw.failed || shown.failed ? "(out of memory)" : buffer_text(&shown),
           style ? terminal_style(STYLE_PLAIN) : "", (int)after, "\n\n\n\n");
    buffer_free(&raw);
    buffer_free(&shown);
}

/* Three significant digits, in the largest of `units` that fits. They are a thousand apart. */
static struct figure scaled(double value, const char *const *units)
{
    struct figure figure = {"-"};
    if (!isfinite(value))
        return figure;
    int unit = 0;
    for (; fabs(value) >= 999.5 && units[unit + 1]; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(figure.text, sizeof figure.text, "%.*f%s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_of_time(double microseconds)
{
    return scaled(microseconds, (const char *const[]){" us", " ms", " s", NULL});
}

struct figure figure_of_count(double count)
{
    return scaled(count, (const char *const[]){"", " k", " M", " G", " T", NULL});
}

struct figure figure_of_share(double share)
{
    struct figure figure = {"-"};
    if (isfinite(share))
        snprintf(figure.text, sizeof figure.text, "%.1f%%", 100 * share);
    return figure;
}
