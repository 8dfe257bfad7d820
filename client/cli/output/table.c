#include "client/cli/output/table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { GAP = 2 };

static void add_cell(struct table *table, enum style style, const char *format, va_list args)
{
    struct buffer raw = {0};
    buffer_vprintf(&raw, format, args);
    buffer_append(&table->cells, &(uint8_t){style}, 1);
    text_append_printable(&table->cells, buffer_text(&raw));
    buffer_append(&table->cells, "", 1);
    table->cells.failed |= raw.failed;
    buffer_free(&raw);
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_cell(table, STYLE_PLAIN, format, args);
    va_end(args);
}

void table_styled(struct table *table, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_cell(table, style, format, args);
    va_end(args);
}

void table_take(struct table *table, struct buffer *text)
{
    table_cell(table, "%s", buffer_text(text));
    table->cells.failed |= text->failed;
    buffer_free(text);
}

void table_bar(struct table *table, enum style style, double share, int width)
{
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int eighths = share > 0 ? (int)lround(fmin(share, 1) * width * 8) : 0;
    buffer_append(&table->cells, &(uint8_t){style}, 1);
    for (; eighths > 0; eighths -= 8) {
        const char *plain = eighths >= 4 ? "#" : "";
        buffer_printf(&table->cells, "%s", terminal_is_unicode() ? blocks[MIN(eighths, 8)] : plain);
    }
    buffer_append(&table->cells, "", 1);
}

struct layout {
    const struct table *table;
    int column_count;
    int widths[TABLE_MAX_COLUMNS]; /* 0 for a column that is left out */
    int owed;                      /* spaces, put off so that no line ends in them */
};

static const char *next_cell(const char *cell)
{
    return cell + 1 + strlen(cell + 1) + 1;
}

static void print_cell(struct layout *layout, int column, enum style style, const char *text)
{
    if (column == 0)
        layout->owed = layout->table->indent;
    if (layout->widths[column]) {
        int padding = layout->widths[column] - terminal_width(text);
        int before = layout->table->columns[column].align == ALIGN_RIGHT ? padding : 0;
        layout->owed += before;
        if (*text) {
            printf("%*s%s%s%s", layout->owed, "", style ? terminal_style(style) : "", text,
                   style ? terminal_style(STYLE_PLAIN) : "");
            layout->owed = 0;
        }
        layout->owed += padding - before + GAP;
    }
    if (column == layout->column_count - 1)
        putchar('\n');
}

static int layout_width(const struct layout *layout)
{
    int width = layout->table->indent - GAP;
    for (int i = 0; i < layout->column_count; i++)
        width += layout->widths[i] ? layout->widths[i] + GAP : 0;
    return width;
}

/* Returns how many titled columns it left out. */
static int fit_to_terminal(struct layout *layout)
{
    const struct column *columns = layout->table->columns;
    int room = terminal_columns(STDOUT_FILENO), hidden = 0;
    while (room && layout_width(layout) > room) {
        int chosen = 0, highest = 0;
        for (int i = 0; i < layout->column_count; i++) {
            if (layout->widths[i] && columns[i].spare > highest) {
                chosen = i;
                highest = columns[i].spare;
            }
        }
        if (!highest)
            break;
        layout->widths[chosen] = 0;
        hidden += *columns[chosen].title != '\0';
    }
    return hidden;
}

static void print_rows(const struct table *table)
{
    struct layout layout = {table, .column_count = 1};
    while (layout.column_count < TABLE_MAX_COLUMNS && table->columns[layout.column_count].title)
        layout.column_count++;
    const char *first = buffer_text(&table->cells), *end = first + table->cells.size;

    int column = 0;
    for (const char *cell = first; cell < end; cell = next_cell(cell)) {
        int width = terminal_width(cell + 1);
        layout.widths[column] = MAX(layout.widths[column], width);
        column = (column + 1) % layout.column_count;
    }
    bool titled = false;
    for (int i = 0; i < layout.column_count; i++) {
        int width = layout.widths[i] ? terminal_width(table->columns[i].title) : 0;
        layout.widths[i] = MAX(layout.widths[i], width);
        titled |= width > 0;
    }
    int full_width = layout_width(&layout), hidden = fit_to_terminal(&layout);

    for (int i = 0; titled && i < layout.column_count; i++)
        print_cell(&layout, i, STYLE_BOLD, table->columns[i].title);
    column = 0;
    for (const char *cell = first; cell < end; cell = next_cell(cell)) {
        print_cell(&layout, column, (enum style)cell[0], cell + 1);
        column = (column + 1) % layout.column_count;
    }
    if (hidden)
        terminal_print(STYLE_DIM, "A window %d wide shows %d more %s\n", full_width, hidden,
                       hidden == 1 ? "column" : "columns");
}

bool table_print(struct table *table, struct error *err)
{
    bool ok = buffer_check(&table->cells, err);
    if (ok)
        print_rows(table);
    buffer_free(&table->cells);
    return ok;
}
