/* tidlctl list */
#include "client/cli/commands.h"
#include "client/cli/output/table.h"
#include "client/cli/remote/boards.h"
#include "client/lib/servers.h"

static const void *get_list(struct tidld *client, const struct board_task *task,
                            struct tidld_error *error)
{
    (void)task;
    return tidld_list_models(client, error);
}

/* Three or more in a row are written as a span, since a name may have hundreds. */
static void add_versions(struct table *table, const struct tidld_name *model)
{
    struct buffer text = {0};
    const int *versions = model->versions;
    for (size_t i = 0; i < model->version_count; i++) {
        size_t last = i;
        while (last + 1 < model->version_count && versions[last + 1] - versions[last] == 1)
            last++;
        buffer_printf(&text, "%s%d", i ? ", " : "", versions[i]);
        if (last >= i + 2)
            buffer_printf(&text, "-%d", versions[i = last]);
    }
    table_take(table, &text);
}

static bool print_list(const void *result, const struct board_task *task, struct error *err)
{
    (void)task;
    const struct tidld_list *list = result;
    if (list->model_count == 0)
        terminal_print(STYLE_PLAIN, "No models; add one with: tidlctl load NAME MODEL\n");
    struct table table = {(const struct column[]){{"Model"},
                                                  {"Active", ALIGN_RIGHT},
                                                  {"Previous", ALIGN_RIGHT},
                                                  {"Versions"},
                                                  {"Shadow", ALIGN_RIGHT},
                                                  {"Identity"},
                                                  {"Problem"},
                                                  {0}}};
    for (size_t i = 0; i < list->model_count; i++) {
        const struct tidld_name *model = list->models[i];
        table_cell(&table, "%s", model->name);
        table_styled(&table, model->active ? STYLE_GREEN : STYLE_DIM, model->active ? "%d" : "none",
                     model->active);
        table_cell(&table, model->previous ? "%d" : "-", model->previous);
        add_versions(&table, model);
        table_cell(&table, "%.0d", model->shadow); /* nothing for 0 */
        table_styled(&table, STYLE_DIM, "%.12s", servers_identity(model, model->active));
        table_styled(&table, STYLE_RED, "%s", model->problem ? model->problem : "");
    }
    return table_print(&table, err);
}

static bool run_list(struct cli *cli, struct error *err)
{
    return boards_ask(cli, (struct board_task){get_list, print_list}, err);
}

const struct command list_command = {
    .name = "list",
    .usage = "",
    .summary = "list the models and their versions",
    .description = "Lists each model with its active version, the one that a rollback would return "
                   "to, and all\n"
                   "that the daemon holds.\n",
    .examples = "tidlctl list\n"
                "tidlctl --server board1 --server board2 list\n",
    .run = run_list,
};
