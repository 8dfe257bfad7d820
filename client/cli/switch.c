/* tidlctl activate, rollback, shadow, unload and delete: changing which versions a name has. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/output/terminal.h"
#include "client/cli/remote/boards.h"
#include "proto/message.h"

static struct tidld_switch change;

static const struct option_spec activate_options[] = {
    {"force", OPTION_FLAG, offsetof(struct tidld_switch, force), NULL,
     "even if it gives another kind of result than the active version"},
    {0},
};

/* To the library, a share of 0 means the default, which is all frames. */
bool shadow_check_share(const char *text, struct error *err)
{
    double share;
    return text_to_real(text, &share, err) &&
           (share != 0 || fail(err, ERR_INVALID_ARGUMENT, "a shadow needs a share above 0"));
}

static const struct option_spec shadow_options[] = {
    {"share", OPTION_REAL, offsetof(struct tidld_switch, share), "SHARE",
     "of the live frames, up to 1 (default: all that the cores have time for)", 0, 1,
     .check = shadow_check_share},
    {0},
};

static const void *send_change(struct tidld *client, const struct board_task *task,
                               struct tidld_error *error)
{
    (void)task;
    return tidld_switch_version(client, &change, error);
}

static bool print_change(const void *result, const struct board_task *task, struct error *err)
{
    (void)err;
    const struct tidld_change *now = result;
    terminal_print(STYLE_PLAIN, "%s: ", now->name);
    if (change.action == TIDLD_DELETE)
        terminal_print(STYLE_PLAIN, "version %s is deleted\n", (const char *)task->context);
    else if (change.action == TIDLD_SHADOW)
        terminal_print(STYLE_PLAIN,
                       now->shadow ? "version %d is the shadow\n" : "there is no shadow\n",
                       now->shadow);
    else if (!now->active)
        terminal_print(STYLE_PLAIN, "no version is active\n");
    else
        terminal_print(STYLE_PLAIN,
                       now->previous ? "version %d is active, after version %d\n"
                                     : "version %d is active\n",
                       now->active, now->previous);
    if (now->repeated && change.action == TIDLD_ROLLBACK) {
        fflush(stdout);
        log_info("%s had made this rollback already, so nothing changed now", task->url);
    }
    return true;
}

/* A file for this name on these servers, in the user's state folder. NULL if there can be none. */
static const char *rollback_note_path(struct cli *cli, enum tidld_action action)
{
    uint8_t hash[crypto_shorthash_KEYBYTES] = {0}; /* each is the key of the next */
    for (int i = -1; i < cli->servers.count; i++) {
        const char *text = i < 0 ? cli->operands.items[0] : cli->servers.items[i];
        crypto_shorthash(hash, (const uint8_t *)text, strlen(text), hash);
    }
    char hex[2 * crypto_shorthash_BYTES + 1];
    sodium_bin2hex(hex, sizeof hex, hash, crypto_shorthash_BYTES);
    struct error err;
    const char *state = file_state_folder(cli->pool, &err);
    const char *folder = state ? pool_printf(cli->pool, &err, "%s/tidlctl", state) : NULL;
    return folder && (action != TIDLD_ROLLBACK || file_make_folder(folder, &err))
               ? pool_printf(cli->pool, &err, "%s/rollback-%s", folder, hex)
               : NULL;
}

static bool run_change(struct cli *cli, enum tidld_action action, struct error *err)
{
    change.action = action;
    change.name = cli->operands.items[0];
    change.rollback_note = rollback_note_path(cli, action);
    const char *version = cli->operands.count > 1 ? cli->operands.items[1] : NULL;
    int64_t number = 0;
    if (version && strspn(version, "0123456789abcdefABCDEF") >= IDENTITY_LEAST_DIGITS)
        change.identity = version;
    else if (version && !text_to_int(version, 1, INT32_MAX, &number, err))
        return fail_usage_within(cli, err, "VERSION");
    change.version = (int)number;
    return boards_change(
        cli, (struct board_task){send_change, print_change, .context = (void *)version}, err);
}

static bool run_activate(struct cli *cli, struct error *err)
{
    return run_change(cli, TIDLD_ACTIVATE, err);
}

static bool run_rollback(struct cli *cli, struct error *err)
{
    return run_change(cli, TIDLD_ROLLBACK, err);
}

static bool run_shadow(struct cli *cli, struct error *err)
{
    return run_change(cli, TIDLD_SHADOW, err);
}

static bool run_unload(struct cli *cli, struct error *err)
{
    return run_change(cli, TIDLD_UNLOAD, err);
}

static bool run_delete(struct cli *cli, struct error *err)
{
    return run_change(cli, TIDLD_DELETE, err);
}

const struct command activate_command = {
    .name = "activate",
    .usage = "NAME VERSION",
    .summary = "switch a model to one of its versions",
    .description =
        "Makes VERSION the one that serves NAME. No frame is lost: those already accepted keep\n"
        "the old version. VERSION is a number, or an identity as 'tidlctl list' shows it. With\n"
        "several servers, it must stand for the same content on all.\n",
    .examples = "tidlctl activate classifier 2\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = activate_options,
    .values = &change,
    .run = run_activate,
};

const struct command rollback_command = {
    .name = "rollback",
    .usage = "NAME",
    .summary = "switch a model back to the version before",
    .description =
        "Activates the version that was active before the present one, or before an unload. A\n"
        "second rollback undoes the first, but one that got no answer is safe to run again: that\n"
        "completes it.\n",
    .examples = "tidlctl rollback classifier\n"
                "tidlctl --server board1 --server board2 rollback classifier\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rollback,
};

const struct command shadow_command = {
    .name = "shadow",
    .usage = "NAME [VERSION]",
    .summary = "try a version on live frames, beside the active one",
    .description =
        "Runs VERSION on the active version's frames, in time that the cores have to spare. It\n"
        "answers nobody, and 'tidlctl stats' compares the two. Without VERSION, the shadow ends.\n",
    .examples = "tidlctl shadow detector 3 --share 0.25\n"
                "tidlctl shadow detector\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = shadow_options,
    .values = &change,
    .run = run_shadow,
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
