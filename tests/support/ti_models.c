#include "tests/support/ti_models.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/test.h"

struct bytes ti_file(struct pool *pool, const char *path)
{
    struct error err;
    struct bytes content;
    assert_ok(file_read(pool, test_data("tidl/%s", path).text, &content, &err), &err);
    return content;
}

struct ti_model ti_model_named(struct pool *pool, const char *name)
{
    struct error err;
    struct text_lines lines = {text_decode(pool, ti_file(pool, "expected/index.tsv"), &err)};
    assert_ok(lines.rest, &err);
    for (char *line; (line = text_next_line(&lines));) {
        char listed[64], net[256], param[256], input[256];
        if (sscanf(line, "%63s %255s %255s %255s", listed, net, param, input) != 4 ||
            strcmp(listed, name) != 0)
            continue;
        struct ti_model model = {name, {ti_file(pool, net), ti_file(pool, param)}};
        model.net = net_read(pool, model.files, &err);
        assert_ok(model.net, &err);
        struct bytes frames = ti_file(pool, input);
        assert_true(frames.size >= net_frame_bytes(model.net));
        model.frame = frames.data;
        return model;
    }
    fail_test("the test data has no model %s", name);
}

struct net *ti_net(struct pool *pool, const char *name_or_path)
{
    if (!strchr(name_or_path, '/'))
        return ti_model_named(pool, name_or_path).net;
    struct error err;
    struct net *net = net_read_graph(pool, ti_file(pool, name_or_path), &err);
    assert_ok(net, &err);
    return net;
}
