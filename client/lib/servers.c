#include "client/lib/servers.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "client/lib/errors.h"

enum { QUICK_ANSWER_MS = 1000, IDENTITY_DIGITS = 16 };

/* Servers differ for a moment during every roll-out, so frames go on for this long. */
#define ROLLOUT_NS (30 * NS_PER_S)
#define RECHECK_NS (1 * NS_PER_S)

/* What is known of whether the servers have the same network under a name. */
struct model_check {
    const char *model;
    int version;
    char identity[IDENTITY_DIGITS + 1]; /* of the latest result */
    enum { AGREED, IN_DOUBT, DIFFERED_ONCE, REFUSED } state;
    uint64_t check_at_ns;
    unsigned rollout_count; /* the client's at the last check, since a change calls for another */
    struct tidld_error refusal;
    struct model_check *next;
};

static bool list_board(struct tidld *client, const struct tidld_options *options, const char *name,
                       int server, struct server_models *boards, struct tidld_error *error)
{
    struct tidld *board = client_open_board(client, server, options, error);
    const struct tidld_list *list = board ? tidld_list_models(board, error) : NULL;
    client_close_board(client, board);
    for (size_t i = 0; list && name && i < list->model_count; i++)
        if (strcmp(list->models[i]->name, name) == 0)
            boards->models[server] = list->models[i];
    return (boards->lists[server] = list);
}

bool servers_list(struct tidld *client, const char *name, struct server_models *boards,
                  struct tidld_error *error)
{
    *boards = (struct server_models){client->session.url_count, client->session.urls};
    for (int i = 0; i < boards->count; i++)
        if (!list_board(client, &client->options, name, i, boards, error))
            return false;
    return true;
}

void servers_free_models(struct server_models *boards)
{
    for (int i = 0; i < boards->count; i++)
        tidld_free(boards->lists[i]);
}

const char *servers_identity(const struct tidld_name *model, int version)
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
    return errors_export(&err, error);
}

bool servers_fail_as_different(const struct server_models *boards, const char *what, int other,
                               const char *const identities[2], struct tidld_error *error)
{
    return fail_as_different(what, (const char *[]){boards->urls[0], boards->urls[other]},
                             identities, error);
}

/* A server that is silent or lacks the model gets no frames, so it is not compared. */
static bool servers_agree(struct tidld *client, struct model_check *known)
{
    struct tidld_options quick = client->options;
    quick.timeout_ms = quick.connect_ms = QUICK_ANSWER_MS;
    struct server_models boards = {client->session.url_count, client->session.urls};
    const char *urls[2] = {0}, *identities[2] = {0};
    for (int i = 0; i < boards.count && !urls[1]; i++) {
        list_board(client, &quick, known->model, i, &boards, NULL);
        const struct tidld_name *model = boards.models[i];
        const char *identity =
            servers_identity(model, known->version || !model ? known->version : model->active);
        if (*identity && (!urls[0] || strcmp(identity, identities[0]) != 0)) {
            identities[urls[0] != NULL] = identity;
            urls[urls[0] ? 1 : 0] = boards.urls[i];
        }
    }
    if (urls[1])
        fail_as_different(known->model, urls, identities, &known->refusal);
    servers_free_models(&boards);
    return !urls[1];
}

static struct model_check *find_check(const struct tidld *client, const char *model, int version)
{
    struct model_check *known = client->model_checks;
    while (known && (known->version != version || strcmp(known->model, model) != 0))
        known = known->next;
    return known;
}

bool servers_check_frame(struct tidld *client, const char *model, int version,
                         struct tidld_error *error)
{
    if (client->session.url_count == 1)
        return true;
    struct model_check *known = find_check(client, model, version);
    if (!known) {
        struct error err;
        known = POOL_NEW(&client->pool, struct model_check, 1, &err);
        const char *name = pool_copy(&client->pool, model, strlen(model), &err);
        if (!known || !name)
            return errors_export(&err, error);
        *known =
            (struct model_check){name, version, .state = REFUSED, .next = client->model_checks};
        client->model_checks = known;
    }
    if (known->state != AGREED &&
        (clock_ns() >= known->check_at_ns || known->rollout_count != client->rollout_count)) {
        known->rollout_count = client->rollout_count;
        known->state = servers_agree(client, known) ? AGREED
                       : known->state == IN_DOUBT   ? DIFFERED_ONCE
                                                    : REFUSED;
        known->check_at_ns = clock_ns() + (known->state == REFUSED ? RECHECK_NS : ROLLOUT_NS);
    }
    if (known->state == REFUSED && error)
        *error = known->refusal;
    return known->state != REFUSED;
}

void servers_note_result(struct tidld *client, int version, const struct tidld_result *result)
{
    struct model_check *known = find_check(client, result->model, version);
    if (!known || strncmp(known->identity, result->identity, IDENTITY_DIGITS) == 0)
        return;
    if (known->identity[0] && known->state == AGREED)
        known->state = IN_DOUBT;
    snprintf(known->identity, sizeof known->identity, "%s", result->identity);
}
