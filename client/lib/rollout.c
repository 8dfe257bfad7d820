#include "client/lib/rollout.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>

#include "client/lib/errors.h"

void tidld_observe_changes(struct tidld *client, tidld_observer *observer, void *context)
{
    client->observer = observer;
    client->observer_context = context;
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

void *rollout_run(struct tidld *client, struct rollout *rollout, struct tidld_error *error)
{
    struct error err;
    if (!draw_change_id(rollout, &err))
        return errors_export(&err, error);
    const struct session *all = &client->session;
    void *result = NULL;
    for (rollout->server = 0; rollout->server < all->url_count; rollout->server++) {
        const char *url = all->urls[rollout->server];
        struct tidld_error cause;
        tidld_free(result);
        struct tidld *board = client_open_board(client, rollout->server, &client->options, &cause);
        result = board ? rollout->apply(board, rollout, &cause) : NULL;
        client_close_board(client, board);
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
    client->rollout_count++;
    return result;
}
