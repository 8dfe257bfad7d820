#include "client/lib/boards.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "client/lib/errors.h"

enum { QUICK_ANSWER_MS = 1000, IDENTITY_DIGITS = 16 };

/* Boards differ for a moment during every roll-out, and that must not cost a frame. */
#define ROLLOUT_NS (30 * NS_PER_S)
#define RECHECK_NS (1 * NS_PER_S)

/* What is known of whether the servers have the same network under a name. */
struct agreement {
    const char *model;
    int version;
    char identity[IDENTITY_DIGITS + 1]; /* of the latest result */
    enum { AGREED, IN_DOUBT, DIFFERED_ONCE, REFUSED } state;
    uint64_t check_at_ns;
    struct tidld_error refusal;
    struct agreement *next;
};

void tidld_observe_changes(struct tidld *client, tidld_observer *observer, void *context)
{
    client->observer = observer;
    client->observer_context = context;
}

/* A client of one of the servers. It makes no frames, so client_free closes it. */
static struct tidld *open_board(struct tidld *client, int server,
                                const struct tidld_options *options, struct tidld_error *error)
{
    const struct session *all = &client->session;
    return all->url_count == 1 ? client : tidld_open(all->urls[server], options, error);
}

static void close_board(const struct tidld *client, struct tidld *board)
{
    if (board && board != client)
        client_free(board);
}

static bool draw_change_id(struct rollout *rollout, struct error *err)
{
    uint8_t bytes[sizeof rollout->change_id / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno(err, errno, "cannot draw an id for the change");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(rollout->change_id + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

void *boards_roll_out(struct tidld *client, struct rollout *rollout, struct tidld_error *error)
{
    struct error err;
    if (!draw_change_id(rollout, &err))
        return export_error(&err, error);
    const struct session *all = &client->session;
    void *result = NULL;
    for (rollout->server = 0; rollout->server < all->url_count; rollout->server++) {
        const char *url = all->urls[rollout->server];
        struct tidld_error cause;
        tidld_free(result);
        struct tidld *board = open_board(client, rollout->server, &client->options, &cause);
        result = board ? rollout->apply(board, rollout, &cause) : NULL;
        close_board(client, board);
        if (client->observer)
            client->observer(client->observer_context, url, result, result ? NULL : &cause);
        if (result)
            continue;
        if (error)
            *error = cause;
        if (error && all->url_count > 1)
            snprintf(error->message, sizeof error->message,
                     "stopped at %s, with %d of %d servers changed: %s", url, rollout->server,
                     all->url_count, cause.message);
        break;
    }
    for (struct agreement *known = client->agreements; known; known = known->next)
        known->check_at_ns = 0;
    return result;
}

static bool list_board(struct tidld *client, const struct tidld_options *options, const char *name,
                       int server, struct board_models *boards, struct tidld_error *error)
{
    struct tidld *board = open_board(client, server, options, error);
    const struct tidld_list *list = board ? tidld_list_models(board, error) : NULL;
    close_board(client, board);
    for (size_t i = 0; list && name && i < list->model_count; i++)
        if (strcmp(list->models[i]->name, name) == 0)
            boards->models[server] = list->models[i];
    return (boards->lists[server] = list);
}

bool boards_list(struct tidld *client, const char *name, struct board_models *boards,
                 struct tidld_error *error)
{
    *boards = (struct board_models){client->session.url_count, client->session.urls};
    for (int i = 0; i < boards->count; i++)
        if (!list_board(client, &client->options, name, i, boards, error))
            return false;
    return true;
}

void board_models_free(struct board_models *boards)
{
    for (int i = 0; i < boards->count; i++)
        tidld_free(boards->lists[i]);
}

const char *boards_identity(const struct tidld_name *model, int version)
{
    for (size_t i = 0; model && i < MIN(model->version_count, model->identity_count); i++)
        if (model->versions[i] == version)
            return model->identities[i];
    return "";
}

static bool fail_as_different(const char *what, const char *const urls[2],
                              const char *const identities[2], struct tidld_error *error)
{
    struct error err;
    error_set(&err, ERR_INVALID_ARGUMENT,
              "the servers differ: %s is %.12s on %s and %.12s on %s; name a version by its "
              "identity, load the same model on all, or take one server at a time",
              what, *identities[0] ? identities[0] : "missing", urls[0],
              *identities[1] ? identities[1] : "missing", urls[1]);
    return export_error(&err, error);
}

bool boards_fail_as_different(const struct board_models *boards, const char *what, int other,
                              const char *const identities[2], struct tidld_error *error)
{
    return fail_as_different(what, (const char *[]){boards->urls[0], boards->urls[other]},
                             identities, error);
}

/* A server that is silent or lacks the model gets no frames, so it has no say. */
static bool servers_agree(struct tidld *client, struct agreement *known)
{
    struct tidld_options quick = client->options;
    quick.timeout_ms = quick.connect_ms = QUICK_ANSWER_MS;
    struct board_models boards = {client->session.url_count, client->session.urls};
    const char *urls[2] = {0}, *identities[2] = {0};
    for (int i = 0; i < boards.count && !urls[1]; i++) {
        list_board(client, &quick, known->model, i, &boards, NULL);
        const struct tidld_name *model = boards.models[i];
        const char *identity =
            boards_identity(model, known->version || !model ? known->version : model->active);
        if (*identity && (!urls[0] || strcmp(identity, identities[0]) != 0)) {
            identities[urls[0] != NULL] = identity;
            urls[urls[0] ? 1 : 0] = boards.urls[i];
        }
    }
    if (urls[1])
        fail_as_different(known->model, urls, identities, &known->refusal);
    board_models_free(&boards);
    return !urls[1];
}

static struct agreement *find_agreement(const struct tidld *client, const char *model, int version)
{
    struct agreement *known = client->agreements;
    while (known && (known->version != version || strcmp(known->model, model) != 0))
        known = known->next;
    return known;
}

bool boards_check_frame(struct tidld *client, const char *model, int version,
                        struct tidld_error *error)
{
    if (client->session.url_count == 1)
        return true;
    struct agreement *known = find_agreement(client, model, version);
    if (!known) {
        struct error err;
        known = POOL_NEW(&client->pool, struct agreement, 1, &err);
        const char *name = pool_copy(&client->pool, model, strlen(model), &err);
        if (!known || !name)
            return export_error(&err, error);
        *known = (struct agreement){name, version, .state = REFUSED, .next = client->agreements};
        client->agreements = known;
    }
    if (known->state != AGREED && clock_ns() >= known->check_at_ns) {
        known->state = servers_agree(client, known) ? AGREED
                       : known->state == IN_DOUBT   ? DIFFERED_ONCE
                                                    : REFUSED;
        known->check_at_ns = clock_ns() + (known->state == REFUSED ? RECHECK_NS : ROLLOUT_NS);
    }
    if (known->state == REFUSED && error)
        *error = known->refusal;
    return known->state != REFUSED;
}

void boards_note_result(struct tidld *client, int version, const struct tidld_result *result)
{
    struct agreement *known = find_agreement(client, result->model, version);
    if (!known || strncmp(known->identity, result->identity, IDENTITY_DIGITS) == 0)
        return;
    if (known->identity[0] && known->state == AGREED)
        known->state = IN_DOUBT;
    snprintf(known->identity, sizeof known->identity, "%s", result->identity);
}
