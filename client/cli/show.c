/* tidlctl show */
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/output/served.h"
#include "client/cli/output/table.h"
#include "client/cli/remote/boards.h"

static struct show_options {
    int version;
} options;

static const struct option_spec option_specs[] = {
    {"version", OPTION_INT, offsetof(struct show_options, version), "N",
     "this version instead of the active one", 1, INT32_MAX},
    {0},
};

static const void *get_model(struct tidld *client, const struct board_task *task,
                             struct tidld_error *error)
{
    return tidld_get_model(client, task->name, task->version, error);
}

static bool print_layers(const struct tidld_model *model, struct error *err)
{
    static const struct column columns[] = {{"#", ALIGN_RIGHT},
                                            {"Layer"},
                                            {"Type", .spare = 1},
                                            {"Output", ALIGN_RIGHT},
                                            {"Group", ALIGN_RIGHT, .spare = 3},
                                            {"Core"},
                                            {"MACs", ALIGN_RIGHT},
                                            {"Non-zero", ALIGN_RIGHT, .spare = 4},
                                            {"Board est.", ALIGN_RIGHT, .spare = 2},
                                            {0}};
    struct table table = {columns};
    double macs = 0, nonzero_macs = 0;
    for (size_t i = 0; i < model->layer_count; i++) {
        const struct tidld_layer *layer = model->layers[i];
        table_cell(&table, "%d", layer->index);
        table_cell(&table, "%s", layer->name);
        table_cell(&table, "%s", layer->type);
        table_cell(&table, "%dx%dx%d", layer->channels, layer->height, layer->width);
        table_cell(&table, "%d", layer->group);
        table_styled(&table, served_core_style(layer->core), "%s", layer->core);
        served_add_work(&table, layer->macs, layer->nonzero_macs);
        table_cell(&table, "%s", figure_of_time(layer->estimated_board_us).text);
        macs += (double)layer->macs;
        nonzero_macs += (double)layer->nonzero_macs;
    }
    if (!table_print(&table, err))
        return false;
    terminal_print(STYLE_PLAIN, "\n%zu layers, %s MACs of which %s are not zero, %s of memory\n",
                   model->layer_count, figure_of_count(macs).text,
                   figure_of_count(nonzero_macs).text,
                   text_of_size((uint64_t)model->memory_bytes).text);
    return true;
}

static bool print_model(const void *result, const struct board_task *task, struct error *err)
{
    (void)task;
    const struct tidld_model *model = result;
    terminal_print(STYLE_BOLD, "%s version %d", model->name, model->version);
    terminal_print(STYLE_PLAIN, ", %s, identity %.12s\n",
                   model->active == model->version   ? "active"
                   : model->shadow == model->version ? "the shadow"
                                                     : "not active",
                   model->identity);
    if (!served_print_outline(model, err))
        return false;
    putchar('\n');
    if (!print_layers(model, err))
        return false;
    served_print_warnings(model);
    return true;
}

static bool run_show(struct cli *cli, struct error *err)
{
    struct board_task task = {get_model, print_model, cli->operands.items[0], options.version};
    return boards_ask(cli, task, err);
}

const struct command show_command = {
    .name = "show",
    .usage = "NAME",
    .summary = "show a model's inputs, outputs, groups and layers",
    .description =
        "Shows a served model: its inputs and outputs, what happens to a picture, its layer "
        "groups,\n"
        "and each layer's shape, core and work. Board times are estimates from the cost model.\n",
    .examples = "tidlctl show classifier\n"
                "tidlctl show classifier --version 2 --json\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = option_specs,
    .values = &options,
    .run = run_show,
};
