/*
 * fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's options] FOLDER_OR_FILE...
 *
 * libFuzzer's entry points. With --seeds the target's seeds are first written to that folder.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const struct fuzz_target *target;

struct seed_folder {
    struct seeds seeds;
    const char *path;
    int count;
};

static void write_seed(struct seeds *seeds, struct bytes input)
{
    struct seed_folder *folder = CONTAINER_OF(seeds, struct seed_folder, seeds);
    struct error err;
    const char *path = pool_printf(&seeds->pool, &err, "%s/seed-%d", folder->path, folder->count++);
    REQUIRE_OK(path && file_make_folder(folder->path, &err) && file_write(path, input, &err), &err);
}

static const char *option(char **words, const char *prefix)
{
    for (; *words; words++)
        if (strncmp(*words, prefix, strlen(prefix)) == 0)
            return *words + strlen(prefix);
    return "";
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    target = fuzz_target_named(option(*argv, "--target="));
    struct seed_folder folder = {{write_seed}, option(*argv, "--seeds=")};
    if (*folder.path)
        target->make_seeds(&folder.seeds);
    pool_free(&folder.seeds.pool);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(target, (struct bytes){data, size});
    return 0;
}

/* Half of the changes are the target's own, if it has any. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    max_size = MIN(max_size, MAX(size, target->max_size));
    struct rng rng = {seed};
    struct buffer changed = {0};
    if (target->mutate && rng_chance(&rng, 50) &&
        target->mutate((struct bytes){data, size}, &rng, &changed) && changed.size > 0 &&
        changed.size <= max_size) {
        memcpy(data, changed.data, changed.size);
        size = changed.size;
    } else {
        size = LLVMFuzzerMutate(data, MIN(size, max_size), max_size);
    }
    buffer_free(&changed);
    return size;
}
