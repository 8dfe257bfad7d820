#include "daemon/service/service.h"

#include <sodium.h>

#include "base/clock.h"
#include "base/text.h"

bool service_open(struct service *service, const struct service_options *options, struct error *err)
{
    *service = (struct service){
        .options = *options,
        .limits = &service->options.limits,
        .budget.limit = options->limits.max_memory,
        .started_ns = clock_ns(),
    };
    list_init(&service->calls);
    list_init(&service->watchers);
    list_init(&service->memories);
    list_init(&service->peers);
    if (sodium_init() < 0)
        return fail(err, ERR_UNAVAILABLE, "cannot start libsodium");
    uint8_t id[SERVICE_ID_BYTES];
    randombytes_buf(id, sizeof id);
    sodium_bin2hex(service->id, sizeof service->id, id, sizeof id);
    const char *path = options->tokens_path;
    if (path &&
        !(tokens_read_file(&service->tokens, path, err) &&
          token_reload_open(&service->reload, &service->tokens, path, options->mailbox, err)))
        return false;

    struct store_options store = {options->store_folder, service->limits,
                                  &service->budget,      options->scheduler,
                                  options->mailbox,      &options->backend->capabilities};
    service->store = store_open(&store, err);
    return service->store;
}

void service_close(struct service *service)
{
    while (service->shadow.running)
        uv_run(service->options.mailbox->wake.loop, UV_RUN_ONCE);
    token_reload_close(&service->reload);
    if (service->store)
        store_close(service->store);
    tokens_free(&service->tokens);
}

enum role service_role(const struct service *service, struct bytes token)
{
    return service->options.tokens_path ? tokens_role(&service->tokens, token) : ROLE_ADMIN;
}

bool service_check_request_size(const struct service *service, uint64_t bytes, struct error *err)
{
    if (bytes <= service->limits->max_request)
        return true;
    return fail(err, ERR_TOO_LARGE,
                "the call has at least %s, and the limit is %s; raise --max-request",
                text_of_size(bytes).text, text_of_size(service->limits->max_request).text);
}
