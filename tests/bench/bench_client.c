/*
 * Sends one frame again and again through libtidld, for interfaces.py:
 * bench_client URL FRAMES FILE FORMAT WIDTH HEIGHT MODEL [FEATURE VALUE]
 * The features are also, then, camera, regions and versions; the last two take a count.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidld.h>

#include "base/file.h"

enum { MAX_REGIONS = 64 };

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static bool run(struct tidld *client, struct tidld_frame *frame, int count, int versions,
                struct tidld_error *error)
{
    for (int i = 0; i < count; i++) {
        frame->version = i % versions + 1;
        if (!tidld_submit(client, frame, NULL, error))
            return false;
        while (tidld_in_flight(client)) {
            const struct tidld_result *result = tidld_next(client, NULL, error);
            if (!result)
                return false;
            tidld_free(result);
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct bytes data;
    struct error err;
    if ((argc != 8 && argc != 10) || !file_read(&pool, argv[3], &data, &err))
        return 2;
    struct tidld_frame frame = {argv[7],         .data = data.data, data.size,         argv[4],
                                number(argv[5]), number(argv[6]),   .no_tensors = true};
    const char *feature = argc == 10 ? argv[8] : "";
    struct tidld_region regions[MAX_REGIONS];
    if (strcmp(feature, "regions") == 0)
        frame.region_count = (size_t)CLAMP(number(argv[9]), 0, MAX_REGIONS);
    for (size_t i = 0; i < frame.region_count; i++)
        regions[i] = (struct tidld_region){16 * (double)i, 8 * (double)i, 200, 200};
    frame.regions = regions;
    frame.then = strcmp(feature, "then") == 0 ? argv[9] : NULL;
    frame.camera = strcmp(feature, "camera") == 0 ? argv[9] : NULL;
    int versions = strcmp(feature, "versions") == 0 ? MAX(number(argv[9]), 1) : 1;
    frame.also = (const char *const *)argv + argc - 1;
    frame.also_count = strcmp(feature, "also") == 0;

    struct tidld_error error;
    struct tidld *client = tidld_open(argv[1], NULL, &error);
    bool ok = client && run(client, &frame, number(argv[2]), versions, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    tidld_close(client);
    pool_free(&pool);
    return !ok;
}
