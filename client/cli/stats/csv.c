/* A row for each layer, as RFC 4180 has it. What was not measured is an empty field. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "client/cli/stats/views.h"

/* A spreadsheet runs a field that begins like a formula, unless an apostrophe comes first. */
static void append_text(struct buffer *row, const char *text)
{
    struct buffer shown = {0};
    text_append_printable(&shown, text);
    text = buffer_text(&shown);
    char first = text[strspn(text, " ")];
    bool is_formula = first && strchr("=+-@", first);
    bool needs_quotes = is_formula || strpbrk(text, ",;\" ");
    buffer_printf(row, ",%s%s", needs_quotes ? "\"" : "", is_formula ? "'" : "");
    for (; *text; text++)
        buffer_append(row, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_printf(row, "%s", needs_quotes ? "\"" : "");
    row->failed |= shown.failed;
    buffer_free(&shown);
}

static void append_number(struct buffer *row, double value)
{
    buffer_printf(row, isfinite(value) ? ",%.10g" : ",", value);
}

void stats_print_csv_header(void)
{
    puts("index,name,type,group,core,macs,nonzero_macs,q,saturated,mean_us,p50_us,p99_us,max_us,"
         "estimated_board_us,frames,version,server");
}

bool stats_print_csv(const char *url, const struct tidld_stats *stats, struct error *err)
{
    struct buffer rows = {0};
    for (size_t i = 0; i < stats->layer_count; i++) {
        const struct tidld_layer_stats *layer = stats->layers[i];
        buffer_printf(&rows, "%d", layer->index);
        append_text(&rows, layer->name);
        append_text(&rows, layer->type);
        buffer_printf(&rows, ",%d", layer->group);
        append_text(&rows, layer->core);
        buffer_printf(&rows, ",%" PRId64 ",%" PRId64, layer->macs, layer->nonzero_macs);
        append_number(&rows, layer->q ? (double)layer->q : NAN);
        append_number(&rows, layer->saturated);
        append_number(&rows, layer->time_us.mean);
        append_number(&rows, layer->time_us.p50);
        append_number(&rows, layer->time_us.p99);
        append_number(&rows, layer->time_us.max);
        append_number(&rows, layer->estimated_board_us);
        buffer_printf(&rows, ",%" PRId64 ",%d", stats->frames, stats->version);
        append_text(&rows, url);
        buffer_printf(&rows, "\n");
    }
    bool ok = buffer_check(&rows, err);
    if (ok)
        fputs(buffer_text(&rows), stdout);
    buffer_free(&rows);
    return ok;
}
