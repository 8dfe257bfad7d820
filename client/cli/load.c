/* tidlctl load */
#include "base/log.h"
#include "client/cli/commands.h"
#include "client/cli/output/served.h"
#include "client/cli/remote/boards.h"
#include "client/package/label_file.h"
#include "client/package/package.h"
#include "engine/place/groups.h"

static const char *const range_modes[] = {"auto", "stored", "frame", NULL};

static struct load_options {
    int range;
    const char *groups, *labels;
    int preproc;
    bool no_activate, shadow, force;
    double share;
} options = {.preproc = -1};

#define AT(field) offsetof(struct load_options, field)
static const struct option_spec option_specs[] = {
    {"range", OPTION_CHOICE, AT(range), "auto|stored|frame",
     "'stored' keeps the file's ranges, which gives TI's result bit for bit; 'frame' takes them "
     "from each frame and never clips; 'auto' is 'stored' only for what 'tidlctl import' "
     "calibrated",
     .choices = range_modes},
    {"groups", OPTION_TEXT, AT(groups), "SPEC",
     "where layers run: 'auto', or such as 1-11:eve,12-14:dsp, with + joining ranges into one "
     "group (default: as the files say)"},
    {"no-activate", OPTION_FLAG, AT(no_activate), NULL,
     "add the version but keep serving the active one"},
    {"shadow", OPTION_FLAG, AT(shadow), NULL,
     "run it on the active version's frames without answering them; 'stats' compares the two"},
    {"share", OPTION_REAL, AT(share), "SHARE", "of the frames, for --shadow (default: up to all)",
     0, 1, .check = shadow_check_share},
    {"force", OPTION_FLAG, AT(force), NULL,
     "even if it gives another kind of result than the active version"},
    {"labels", OPTION_TEXT, AT(labels), "FILE",
     "class names, one on a line, or TI's JSON with colours"},
    {"preproc", OPTION_INT, AT(preproc), "N",
     "TI's preProcType, instead of the model's own: 0 resizes to 256x256 and crops; 1 also "
     "subtracts ImageNet's mean; 2 crops to 7/8, resizes and subtracts 128, in RGB; 3 is for "
     "CIFAR; "
     "4 only resizes, for detectors and segmenters",
     0, TI_PREPROCESS_TYPES - 1},
    {0},
};

static bool amend_meta(struct pool *pool, struct package *package, struct error *err)
{
    struct meta *meta = &package->meta;
    if (options.labels && !labels_read(pool, options.labels, &meta->labels, err))
        return false;
    if (options.preproc >= 0) {
        meta->has_preprocess = true;
        meta->preprocess = preprocess_ti(options.preproc);
    }
    return meta_check(meta, package->net, err);
}

static bool choose_groups(struct cli *cli, const struct package *package,
                          struct group_request *request, struct error *err)
{
    *request = (struct group_request){0};
    if (!options.groups)
        return !package->regrouped || groups_of_net(cli->pool, package->net, request, err);
    const char *names[NET_MAX_LAYERS];
    int count = package->net->layer_count;
    for (int i = 0; i < count; i++)
        names[i] = meta_layer_name(&package->meta, i);
    return groups_parse(cli->pool, options.groups, names, count, request, err) ||
           fail_usage_within(cli, err, "--groups");
}

static const void *load(struct tidld *client, const struct board_task *task,
                        struct tidld_error *error)
{
    return tidld_load(client, task->context, error);
}

static bool print_changes(const struct tidld_model *model, struct error *err)
{
    struct table table = {(const struct column[]){{""}, {""}, {0}}, .indent = 2};
    if (model->change_count)
        terminal_print(STYLE_YELLOW, "Changes from the version that was active:\n");
    for (size_t i = 0; i < model->change_count; i++) {
        const struct tidld_difference *change = model->changes[i];
        table_styled(&table, STYLE_YELLOW, "%s", change->what);
        table_styled(&table, STYLE_DIM, "was %s", *change->from ? change->from : "none");
        table_cell(&table, "%s", "");
        table_cell(&table, "now %s", *change->to ? change->to : "none");
    }
    return table_print(&table, err);
}

static bool print_loaded(const void *result, const struct board_task *task, struct error *err)
{
    (void)task;
    const struct tidld_model *model = result;
    if (model->active == model->version)
        terminal_print(STYLE_BOLD, "%s: version %d is active\n", model->name, model->version);
    else if (model->shadow == model->version)
        terminal_print(STYLE_BOLD,
                       "%s: version %d is the shadow; compare it with: tidlctl stats %s\n",
                       model->name, model->version, model->name);
    else
        terminal_print(STYLE_BOLD,
                       "%s: version %d is loaded; serve it with: tidlctl activate %s %d\n",
                       model->name, model->version, model->name, model->version);
    if (!served_print_outline(model, err) || !print_changes(model, err))
        return false;
    served_print_warnings(model);
    return true;
}

static bool send_package(struct cli *cli, const struct package *package,
                         struct group_request groups, struct error *err)
{
    struct buffer meta = {0}, spec = {0};
    if (groups.source == GROUPS_RANGES)
        groups_format(&spec, groups.ranges, groups.range_count);
    if (groups.source == GROUPS_AUTO)
        buffer_printf(&spec, "auto");
    bool ok = buffer_check(&spec, err) && meta_format(&package->meta, &meta, err);
    struct tidld_source source = {
        .name = cli->operands.items[0],
        .net = package->files.net.data,
        .net_size = package->files.net.size,
        .param = package->files.param.data,
        .param_size = package->files.param.size,
        .meta = buffer_text(&meta),
        .range = range_modes[options.range],
        .groups = spec.size ? buffer_text(&spec) : NULL,
        .no_activate = options.no_activate,
        .force = options.force,
        .shadow = !options.shadow     ? 0
                  : options.share > 0 ? options.share
                                      : 1,
    };
    ok = ok && boards_change(cli, (struct board_task){load, print_loaded, .context = &source}, err);
    buffer_free(&meta);
    buffer_free(&spec);
    return ok;
}

static bool run_load(struct cli *cli, struct error *err)
{
    if (options.share > 0 && !options.shadow)
        return fail_usage(cli, err, "--share goes with --shadow");
    const char *param = cli->operands.count > 2 ? cli->operands.items[2] : NULL;
    struct package package;
    if (!package_open(cli->pool, cli->operands.items[1], param, PACKAGE_TO_SERVE, &package, err))
        return false;
    for (int i = 0; !cli->json && i < package.paths.count; i++)
        terminal_print(STYLE_DIM, "Read %s\n", package.paths.items[i]);
    fflush(stdout);
    for (int i = 0; i < package.warnings.count; i++)
        log_warning("%s", package.warnings.items[i]);
    struct group_request groups;
    return amend_meta(cli->pool, &package, err) && choose_groups(cli, &package, &groups, err) &&
           send_package(cli, &package, groups, err);
}

const struct command load_command = {
    .name = "load",
    .usage = "NAME MODEL [PARAM]",
    .summary = "send a model to the daemon and serve it under a name",
    .description =
        "Adds a version to NAME and switches to it without losing a frame. MODEL is a package's\n"
        "folder, one of TI's inference configs, or the two files net.bin and param.bin, in that\n"
        "order. A load that fails changes nothing, and loading the same again gives the same\n"
        "version. With several --server, it goes from board to board and stops at the first\n"
        "that fails.\n",
    .examples = "tidlctl load classifier my-package/\n"
                "tidlctl load j11 tidl_config_j11_v2.txt --labels imagenet.txt\n"
                "tidlctl load roads net.bin param.bin --preproc 4 --range frame --groups auto\n"
                "tidlctl load detector retrained/ --shadow\n"
                "tidlctl --server board1 --server board2 load classifier my-package/\n",
    .min_operands = 2,
    .max_operands = 3,
    .options = option_specs,
    .values = &options,
    .run = run_load,
};
