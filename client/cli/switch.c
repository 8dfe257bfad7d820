/* tidlctl activate, rollback, unload and delete: changing which versions a name has. */
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/output/terminal.h"
#include "client/cli/remote/boards.h"

static const void *activate(struct tidld *client, const struct board_task *task,
                            struct tidld_error *error)
{
    return tidld_activate(client, task->name, task->version, error);
}

static const void *roll_back(struct tidld *client, const struct board_task *task,
                             struct tidld_error *error)
{
    return tidld_rollback(client, task->name, error);
}

static const void *unload(struct tidld *client, const struct board_task *task,
                          struct tidld_error *error)
{
    return tidld_unload(client, task->name, error);
}

static const void *delete_version(struct tidld *client, const struct board_task *task,
                                  struct tidld_error *error)
{
    return tidld_delete(client, task->name, task->version, error);
}

static bool print_change(const void *result, const struct board_task *task, struct error *err)
{
    (void)err;
    const struct tidld_change *change = result;
    if (task->call == delete_version)
        terminal_print(STYLE_PLAIN, "%s: version %d is deleted\n", change->name, task->version);
    else if (!change->active)
        terminal_print(STYLE_PLAIN, "%s: no version is active\n", change->name);
    else if (change->previous)
        terminal_print(STYLE_PLAIN, "%s: version %d is active, after version %d\n", change->name,
                       change->active, change->previous);
    else
        terminal_print(STYLE_PLAIN, "%s: version %d is active\n", change->name, change->active);
    return true;
}

static bool run_change(struct cli *cli, struct board_task task, struct error *err)
{
    int64_t version = 0;
    if (cli->operands.count > 1 &&
        !text_to_int(cli->operands.items[1], 1, INT32_MAX, &version, err))
        return fail_usage_within(cli, err, "VERSION");
    task.print = print_change;
    task.name = cli->operands.items[0];
    task.version = (int)version;
    return boards_change(cli, task, err);
}

static bool run_activate(struct cli *cli, struct error *err)
{
    return run_change(cli, (struct board_task){activate}, err);
}

static bool run_rollback(struct cli *cli, struct error *err)
{
    return run_change(cli, (struct board_task){roll_back}, err);
}

static bool run_unload(struct cli *cli, struct error *err)
{
    return run_change(cli, (struct board_task){unload}, err);
}

static bool run_delete(struct cli *cli, struct error *err)
{
    return run_change(cli, (struct board_task){delete_version}, err);
}

const struct command activate_command = {
    .name = "activate",
    .usage = "NAME VERSION",
    .summary = "switch a model to one of its versions",
    .description =
        "Makes VERSION the one that serves NAME. No frame is lost: those already accepted keep\n"
        "the old version. Each daemon numbers its own versions; 'tidlctl list' shows them.\n",
    .examples = "tidlctl activate classifier 2\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_activate,
};

const struct command rollback_command = {
    .name = "rollback",
    .usage = "NAME",
    .summary = "switch a model back to the version before",
    .description = "Activates the version that was active before the present one, or before an "
                   "unload. A second\n"
                   "rollback undoes the first.\n",
    .examples = "tidlctl rollback classifier\n"
                "tidlctl --server board1 --server board2 rollback classifier\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rollback,
};

const struct command unload_command = {
    .name = "unload",
    .usage = "NAME",
    .summary = "stop serving a model and free its memory",
    .description =
        "Stops serving NAME, which releases its memory. No version is deleted, so 'activate' or\n"
        "'rollback' brings one back.\n",
    .examples = "tidlctl unload classifier\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_unload,
};

const struct command delete_command = {
    .name = "delete",
    .usage = "NAME VERSION",
    .summary = "remove a version for good",
    .description = "Removes a version from the daemon and its store. For the active one, first "
                   "activate another or\n"
                   "unload the model. The number is never given to other content.\n",
    .examples = "tidlctl delete classifier 1\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_delete,
};
