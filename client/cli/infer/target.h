/* The served model that frames go to, and how many of them keep its cores fed. */
#pragma once

#include "client/cli/infer/served_model.h"
#include "client/cli/remote/connect.h"

enum { TARGET_VERSIONS = 8, MAX_IN_FLIGHT = 1024 };

struct target {
    struct tidld *client;
    const char *name;
    int server_count;
    int window;             /* frames in flight */
    size_t raw_bytes;       /* of the network's input */
    size_t short_raw_bytes; /* see struct input_reader */

    /* The model may be swapped at any moment, and each board numbers its versions itself. */
    struct known_version {
        const char *digest; /* of the results that it describes */
        struct pool pool;
        struct served_model served;
    } known[TARGET_VERSIONS];
    unsigned known_count; /* the oldest is replaced */
};

/* `version` is 0 for the active one. Close the target even after a failure. */
bool target_open(struct cli *cli, int version, struct target *target, struct error *err);
void target_close(struct target *target);

/* The version that gave a result. Valid until the next call. */
const struct served_model *target_describe(struct target *target, const struct tidld_result *result,
                                           struct error *err);
