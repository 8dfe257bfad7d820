/* Text on standard output: colour where it is wanted, and other people's text made harmless. */
#pragma once

#include "base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_GREEN,
    STYLE_CYAN,
    STYLE_MAGENTA,
    STYLE_BLUE
};

/* Looks at the locale, NO_COLOR, TERM and standard output. Called once, at the start. */
void terminal_open(void);

/* Whether the locale is UTF-8, so that block characters can be shown. */
bool terminal_is_unicode(void);

/* The width of the terminal on `descriptor`, or 0 if it is none or cannot move its cursor. */
int terminal_columns(int descriptor);

/* The height of the terminal on standard output, or 0 if it has none or does not know. */
int terminal_rows(void);

/* The escape sequence that starts a style; STYLE_PLAIN ends it. Empty when there is no colour. */
const char *terminal_style(enum style style);

/* How many columns valid UTF-8 without controls takes. */
int terminal_width(const char *text);

/* printf, with everything made printable but the newlines that begin or end `format`. */
void terminal_print(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);

/* Short figures for people. A NAN, which stands for "not measured", gives "-". */
struct figure {
    char text[24];
};
struct figure figure_of_time(double microseconds); /* 850 us, 12.3 ms, 1.20 s */
struct figure figure_of_count(double count);       /* 812, 12.3 k, 406 M, 8.83 G */
struct figure figure_of_share(double share);       /* 0.123 gives 12.3% */
