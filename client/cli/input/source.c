#include "client/cli/input/source.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "client/cli/input/framing.h"
#include "engine/image/picture.h"

bool source_read_size(struct cli *cli, const char *text, struct source_options *options,
                      struct error *err)
{
    int64_t w, h;
    if (!framing_parse_size(text, &w, &h, err))
        return fail_usage_as_is(cli);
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
