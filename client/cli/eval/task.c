#include "client/cli/eval/task.h"

#include <stdlib.h>

#include "client/cli/output/json.h"
#include "client/cli/output/table.h"

enum { LISTED_CLASSES = 30 };

static int by_index(const void *first, const void *second)
{
    const struct eval_row *a = first, *b = second;
    return (a->index > b->index) - (a->index < b->index);
}

static int by_score(const void *first, const void *second)
{
    const struct eval_row *a = first, *b = second;
    return a->scores[0] != b->scores[0] ? (a->scores[0] < b->scores[0] ? -1 : 1) : by_index(a, b);
}

static json_t *json_of_row(const struct labels *labels, const struct eval_columns *columns,
                           const struct eval_row *row)
{
    json_t *json = json_pack("{sI sI}", "index", (json_int_t)row->index, columns->keys[0],
                             (json_int_t)row->count);
    json_put(&json, "label", json_of_text(labels_name(labels, row->index)));
    for (int i = 0; i < 2 && columns->keys[i + 1]; i++)
        json_put(&json, columns->keys[i + 1], json_real(row->scores[i]));
    return json;
}

bool eval_report_classes(const struct evaluation *evaluation, const struct eval_columns *columns,
                         struct eval_row *rows, size_t count, json_t **json, struct error *err)
{
    const struct labels *labels = &evaluation->model->meta.labels;
    if (json) {
        json_t *classes = json_array();
        for (size_t i = 0; i < count; i++)
            json_append(&classes, json_of_row(labels, columns, &rows[i]));
        json_put(json, "classes", classes);
        return true;
    }
    qsort(rows, count, sizeof *rows, by_score);
    qsort(rows, MIN(count, LISTED_CLASSES), sizeof *rows, by_index);
    struct table table = {(const struct column[]){{"Class", ALIGN_RIGHT},
                                                  {"Label"},
                                                  {columns->titles[0], ALIGN_RIGHT},
                                                  {columns->titles[1], ALIGN_RIGHT},
                                                  {""},
                                                  {columns->titles[2], ALIGN_RIGHT},
                                                  {0}}};
    for (const struct eval_row *row = rows; row < rows + MIN(count, LISTED_CLASSES); row++) {
        const char *label = labels_name(labels, row->index);
        table_cell(&table, "%zu", row->index);
        table_cell(&table, "%.40s", label ? label : "");
        table_cell(&table, "%llu", (unsigned long long)row->count);
        table_cell(&table, "%s", figure_of_share(row->scores[0]).text);
        table_bar(&table, STYLE_CYAN, row->scores[0], 20);
        if (columns->titles[2])
            table_cell(&table, "%s", figure_of_share(row->scores[1]).text);
    }
    if (!table_print(&table, err))
        return false;
    if (count > LISTED_CLASSES)
        terminal_print(STYLE_DIM, "These are the %d worst classes; --json has all.\n",
                       LISTED_CLASSES);
    return true;
}
