#include "client/cli/remote/connect.h"

#include <math.h>
#include <string.h>

#include "base/json.h"

struct tidld *connect_one(struct cli *cli, const char *url, struct error *err)
{
    struct tidld_options options = {
        .token = cli->token,
        .timeout_ms = cli->timeout_s > 0 ? (uint32_t)ceil(cli->timeout_s * 1000) : UINT32_MAX,
    };
    struct tidld_error error;
    struct tidld *client = tidld_open(url, &options, &error);
    if (client)
        return client;
    errors_import(&error, err);
    if (error.code == TIDLD_INVALID_ARGUMENT)
        cli->status = EXIT_USAGE;
    return NULL;
}

struct tidld *connect_all(struct cli *cli, struct error *err)
{
    struct buffer urls = {0};
    for (int i = 0; i < cli->servers.count; i++)
        buffer_printf(&urls, "%s,", cli->servers.items[i]);
    struct tidld *client =
        buffer_check(&urls, err) ? connect_one(cli, buffer_text(&urls), err) : NULL;
    buffer_free(&urls);
    return client;
}

json_t *connect_result_json(const void *result)
{
    const char *text = tidld_json(result, NULL);
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
}
