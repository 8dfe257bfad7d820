#include "daemon/service/token_reload.h"

#include "base/log.h"

static void read_file(struct job *job)
{
    struct token_reload *reload = CONTAINER_OF(job, struct token_reload, job);
    reload->ok = tokens_read_file(&reload->fresh, reload->path, &reload->error);
}

static void adopt(struct job *job)
{
    struct token_reload *reload = CONTAINER_OF(job, struct token_reload, job);
    if (reload->ok) {
        tokens_free(reload->in_use);
        *reload->in_use = reload->fresh;
        reload->fresh = (struct tokens){0};
        log_info("tokens reloaded: there are %zu", reload->in_use->count);
    } else {
        log_error("the old tokens stay: %s", reload->error.message);
    }
    reload->running = false;
    if (reload->asked_again)
        token_reload_start(reload);
}

bool token_reload_open(struct token_reload *reload, struct tokens *in_use, const char *path,
                       struct mailbox *mailbox, struct error *err)
{
    *reload = (struct token_reload){in_use, path, .job = {read_file, adopt}};
    return worker_start(&reload->worker, mailbox, (struct worker_options){"tokens", 1}, err);
}

void token_reload_start(struct token_reload *reload)
{
    /* A read that is under way may have missed the latest edit. */
    reload->asked_again = reload->running;
    if (!reload->running) {
        reload->running = true;
        worker_submit(&reload->worker, &reload->job);
    }
}

void token_reload_close(struct token_reload *reload)
{
    reload->asked_again = false;
    worker_stop(&reload->worker);
}
