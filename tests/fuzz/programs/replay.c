/*
 * fuzz-replay FOLDER [TARGET...]
 *
 * Runs each target, without libFuzzer, on its seeds and on the files in FOLDER/TARGET.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

struct replay {
    struct seeds seeds;
    const struct fuzz_target *target;
    int count;
};

static void run_seed(struct seeds *seeds, struct bytes input)
{
    struct replay *replay = CONTAINER_OF(seeds, struct replay, seeds);
    fuzz_run(replay->target, input);
    replay->count++;
}

static size_t run_files(struct pool *pool, const struct fuzz_target *target, const char *root)
{
    struct error err;
    struct file_list files = {0};
    const char *folder = pool_printf(pool, &err, "%s/%s", root, target->name);
    REQUIRE_OK(folder && (!file_exists(folder) || file_list_folder(pool, folder, &files, &err)),
               &err);
    for (size_t i = 0; i < files.count; i++) {
        struct bytes input;
        printf("  %s\n", file_name(files.paths[i]));
        REQUIRE_OK(file_read(pool, files.paths[i], &input, &err), &err);
        fuzz_run(target, input);
    }
    return files.count;
}

static void replay_target(const struct fuzz_target *target, const char *root)
{
    printf("%s\n", target->name);
    struct replay replay = {{run_seed}, target};
    target->make_seeds(&replay.seeds);
    REQUIRE(replay.count > 0);
    size_t files = run_files(&replay.seeds.pool, target, root);
    printf("  passed: %d seeds, %zu files\n", replay.count, files);
    pool_free(&replay.seeds.pool);
}

int main(int argc, char **argv)
{
    if (argc < 2 || !file_is_folder(argv[1])) {
        fputs("usage: fuzz-replay FOLDER [TARGET...]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc == 2 && fuzz_targets[i]; i++)
        replay_target(fuzz_targets[i], argv[1]);
    for (int i = 2; i < argc; i++)
        replay_target(fuzz_target_named(argv[i]), argv[1]);
    return EXIT_SUCCESS;
}
