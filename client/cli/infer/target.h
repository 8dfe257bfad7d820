/* The served model that frames go to, and how many of them keep its cores fed. */
#pragma once

#include "client/cli/remote/connect.h"
#include "engine/meta/meta.h"

enum { MAX_IN_FLIGHT = 1024 };

struct target {
    struct tidld *client;
    const char *name;
    int server_count;
    int window; /* frames in flight */

    /* As it was at the start. Only raw frames depend on it. */
    const struct tidld_model *model;
    struct meta meta;
    size_t raw_bytes;       /* of the network's input */
    size_t short_raw_bytes; /* see struct input_reader */
};

/* `version` is 0 for the active one. Close the target even after a failure. */
bool target_open(struct cli *cli, int version, struct target *target, struct error *err);
void target_close(struct target *target);
