/*
 * Aligned tables. Cells are added from left to right, and a row ends after the last column. Text is
 * made printable. A failed allocation is remembered and reported by table_print.
 *
 *     struct table table = {(const struct column[]){{"Layer"}, {"Time", ALIGN_RIGHT}, {""}, {0}}};
 *     table_cell(&table, "%s", name);
 *     table_cell(&table, "%s", figure_of_time(us).text);
 *     table_bar(&table, STYLE_CYAN, us / slowest_us, 20);
 *     return table_print(&table, err);
 */
#pragma once

#include "client/cli/output/terminal.h"

enum { TABLE_MAX_COLUMNS = 20 };

/* A list of columns ends with a zeroed one. If every title is "", there is no title row. */
struct column {
    const char *title;
    enum { ALIGN_LEFT, ALIGN_RIGHT } align;
    int spare; /* a terminal that is too narrow loses the columns with the highest first; 0 stays */
};

struct table {
    const struct column *columns;
    int indent;
    struct buffer cells; /* for each a style byte, the text and a NUL */
};

void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_styled(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);

/* A cell of the text in a buffer, which is freed. */
void table_take(struct table *table, struct buffer *text);

/* A bar that is `width` columns long when `share` is 1. */
void table_bar(struct table *table, enum style style, double share, int width);

/* Prints to standard output and frees the cells. A column whose cells are all empty is left out. */
bool table_print(struct table *table, struct error *err);
