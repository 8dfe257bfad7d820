/*
 * Reading the tokens file again while the daemon serves. It has a thread of its own, so that a slow
 * disk does not stop the loop, and a revoked token does not wait for a model to load.
 */
#pragma once

#include "daemon/loop/worker.h"
#include "daemon/service/tokens.h"

struct token_reload {
    struct tokens *in_use;
    const char *path;
    struct worker worker;
    bool running, asked_again;

    /* The worker's, while it is running. */
    struct job job;
    bool ok;
    struct tokens fresh;
    struct error error;
};

bool token_reload_open(struct token_reload *reload, struct tokens *in_use, const char *path,
                       struct mailbox *mailbox, struct error *err);

/* The result is logged. The old tokens hold until then, and stay if the file is bad. */
void token_reload_start(struct token_reload *reload);

/* Blocks. A zeroed one may be closed too. */
void token_reload_close(struct token_reload *reload);
