/* Putting one question to each of the servers, or making one change on each. */
#pragma once

#include "client/cli/remote/connect.h"

struct board_task {
    /* Returns a result of libtidld. */
    const void *(*call)(struct tidld *client, const struct board_task *task,
                        struct tidld_error *error);
    /* Shows that result, unless --json does. */
    bool (*print)(const void *result, const struct board_task *task, struct error *err);
    const char *name; /* of a model */
    int version;
    void *context;
    bool headless; /* print names the server itself, if it wants to */

    const char *url; /* set for each call */
};

/* Asks every server, whatever the others say. */
bool boards_ask(struct cli *cli, struct board_task task, struct error *err);

/* Goes from server to server, and at the first failure stops and says where things stand. */
bool boards_change(struct cli *cli, struct board_task task, struct error *err);
