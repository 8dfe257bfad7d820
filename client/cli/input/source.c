#include "client/cli/input/source.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/image/picture.h"

bool source_read_size(struct cli *cli, const char *text, struct source_options *options,
                      struct error *err)
{
    char *height = pool_copy(cli->pool, text, strlen(text), err);
    if (!height)
        return false;
    const char *width = strsep(&height, "xX");
    int64_t w, h;
    if (!height)
        return fail_usage(cli, err, "--size: '%s' is no size; write it as 480x200, width first",
                          text);
    if (!text_to_int(width, 1, IMAGE_MAX_SIDE, &w, err) ||
        !text_to_int(height, 1, IMAGE_MAX_SIDE, &h, err))
        return fail_usage_within(cli, err, "--size");
    options->width = (int32_t)w;
    options->height = (int32_t)h;
    return true;
}

bool source_fail_with_all_layers(const struct cli *cli, const struct graph *graph,
                                 const char *verdict, struct error *err)
{
    struct buffer text = {0};
    graph_describe_unsupported(graph, &text);
    if (!text.failed && text.size >= sizeof err->message - 1) {
        char *line;
        for (struct text_lines lines = {(char *)text.data}; (line = text_next_line(&lines));)
            log_error("%s", line);
        if (!cli->json)
            error_set(err, ERR_UNSUPPORTED, "%s", verdict);
    }
    buffer_free(&text);
    return false;
}
