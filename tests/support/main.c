/* make-model: writes a sample or a random network, and a frame for it, for the system tests. */
#include <string.h>

#include "base/file.h"
#include "base/options.h"
#include "engine/model/net_file.h"
#include "engine/sample/sample_nets.h"
#include "tests/support/random_net.h"

struct settings {
    int seed, side;
};

static const struct option_spec options[] = {
    {"seed", OPTION_INT, offsetof(struct settings, seed), "N", "of the weights", 0, INT32_MAX},
    {"side", OPTION_INT, offsetof(struct settings, side), "N", "of a sample's input", 16, 8192},
    {0},
};

static struct net *make_net(struct pool *pool, const char *kind, const struct settings *settings,
                            struct error *err)
{
    if (strcmp(kind, "random") == 0)
        return random_net(pool, (uint64_t)settings->seed,
                          (struct random_net_options){12, .within_ti_limits = true});
    for (enum sample_kind each = 0; each < SAMPLE_KIND_COUNT; each++)
        if (strcmp(kind, sample_kind_name(each)) == 0)
            return sample_net(pool, each, settings->side, (uint64_t)settings->seed, err);
    error_set(err, ERR_INVALID_ARGUMENT, "there is no kind '%s'", kind);
    return NULL;
}

static bool write_into(struct pool *pool, const char *folder, const char *name,
                       struct bytes content, struct error *err)
{
    const char *path = pool_printf(pool, err, "%s/%s", folder, name);
    return path && file_write(path, content, err);
}

static bool make_model(struct pool *pool, struct command_line line, struct error *err)
{
    struct settings settings = {.seed = 1, .side = 32};
    struct text_list operands;
    if (!options_parse(pool, (struct option_set[]){{options, &settings}, {0}}, line, &operands,
                       err))
        return false;
    if (operands.count != 2)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "usage: make-model classifier|segmenter|detector|every-layer|random FOLDER");
    const char *folder = operands.items[1];
    struct net *net = make_net(pool, operands.items[0], &settings, err);
    struct net_files files;
    if (!net || !net_write(pool, net, NET_LAYOUT_NEW, &files, err))
        return false;
    struct bytes frame = {random_frame(pool, net, (uint64_t)settings.seed), net_frame_bytes(net)};
    return file_make_folder(folder, err) && write_into(pool, folder, "net.bin", files.net, err) &&
           write_into(pool, folder, "param.bin", files.param, err) &&
           write_into(pool, folder, "frame.y", frame, err);
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err;
    bool ok = make_model(&pool, (struct command_line){argv + 1, argc - 1}, &err);
    if (!ok)
        fprintf(stderr, "make-model: %s\n", err.message);
    pool_free(&pool);
    return ok ? 0 : 1;
}
