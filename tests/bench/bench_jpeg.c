/* Times one JPEG's way to a 224x224 input for each line read. jpeg_to_tensor.py drives it. */
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "engine/image/preprocess.h"

enum { SIDE = 224 };

int main(int argc, char **argv)
{
    static uint8_t elements[3 * SIDE * SIDE];
    struct pool pool = {0};
    struct error err = {.message = "usage: bench_jpeg FILE.jpg"};
    struct picture picture = {PICTURE_JPEG};
    bool ok = argc == 2 && file_read(&pool, argv[1], &picture.data, &err);
    for (char line[8]; ok && fgets(line, sizeof line, stdin);) {
        struct preprocess preprocess = preprocess_ti(line[0] == '0' ? 0 : 4);
        struct preprocess_target target = {{3, SIDE, SIDE}, DTYPE_U8, elements};
        struct pool scratch = {0};
        clock_t start = clock();
        ok = preprocess_picture(&scratch, &preprocess, &picture, (struct picture_limits){0},
                                &target, &err);
        pool_free(&scratch);
        printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
        fflush(stdout);
    }
    pool_free(&pool);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
