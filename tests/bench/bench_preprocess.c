/* Prints the processor time of one picture's way to a network's input. picture_to_tensor.py drives
 * it. */
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/image/preprocess.h"

enum { WIDTH = 1920, HEIGHT = 1080, REPEATS = 3 };

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err = {.message =
                            "usage: bench_preprocess 1080P_FILE FORMAT TI_TYPE WIDTH HEIGHT"};
    struct picture picture = {.width = WIDTH, .height = HEIGHT};
    int64_t type = 0, width = 0, height = 0;
    bool ok = argc == 6 && file_read(&pool, argv[1], &picture.data, &err) &&
              picture_format_named(argv[2], &picture.format, &err) &&
              text_to_int(argv[3], 0, TI_PREPROCESS_TYPES - 1, &type, &err) &&
              text_to_int(argv[4], 1, WIDTH, &width, &err) &&
              text_to_int(argv[5], 1, HEIGHT, &height, &err);
    struct preprocess preprocess = preprocess_ti((int)type);
    struct preprocess_target target = {{3, (int32_t)height, (int32_t)width}, DTYPE_U8};
    ok = ok && (target.elements = pool_alloc(&pool, shape_count(target.shape), 1, &err));
    for (int i = 0; ok && i < REPEATS; i++) {
        struct pool scratch = {0};
        clock_t start = clock();
        ok = preprocess_picture(&scratch, &preprocess, &picture, (struct picture_limits){0},
                                &target, &err);
        pool_free(&scratch);
        printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    }
    pool_free(&pool);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
