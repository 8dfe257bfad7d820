/* Drawing on frames in every layout. */
#include <stdlib.h>
#include <string.h>

#include "client/draw/draw.h"
#include "tests/support/test.h"

enum { WIDTH = 1101, HEIGHT = 61, STRIDE = 3 * WIDTH + 9, GREY = 128 };

static void assert_colour(const struct image *image, int x, int y, struct colour wanted)
{
    const uint8_t *pixel = image_pixel(image, x, y),
                  parts[] = {wanted.red, wanted.green, wanted.blue};
    for (int i = 0; i < 3; i++)
        assert_true(abs(pixel[i] - parts[i]) <= 4);
}

/* A box that leaves the picture, and a mask of two cells over the picture's right half. */
static void draw_on(const struct picture *frame, uint8_t *pixels)
{
    static const uint8_t colours[] = {0, 0, 0, 200, 40, 40, 28, 228, 128};
    struct tidld_detection box = {1, "caf\xc3\xa9", 0.5, 100, 30, 1e30, 1e30};
    struct tidld_tensor boxes = {.kind = TIDLD_KIND_BOXES,
                                 .boxes = &(const struct tidld_detection *){&box},
                                 .box_count = 1,
                                 .colours = colours,
                                 .colour_count = 3};
    struct tidld_tensor mask = {
        .mask = (const uint8_t[]){0, 2}, 1, 2, .colours = colours, .colour_count = 3};
    struct tidld_result result = {.outputs = (const struct tidld_tensor *[]){&boxes, &mask},
                                  .output_count = 2,
                                  .picture_width = WIDTH,
                                  .region = {550, -20, 560, 100}};
    struct canvas canvas;
    struct error err;
    assert_ok(canvas_open(frame, pixels, &canvas, &err), &err);
    draw_results(&canvas, &(const struct tidld_result *){&result}, 1);
}

static void every_format_shows_the_same_colours(void **state)
{
    (void)state;
    for (int format = PICTURE_NV12; format <= PICTURE_RGB; format++) {
        struct pool pool = {0};
        struct error err;
        struct picture frame = {(enum picture_format)format,
                                .width = WIDTH,
                                HEIGHT,
                                {{STRIDE}},
                                {format % 2 ? YUV_BT709 : YUV_BT601, .full_range = true}};
        size_t size = format <= PICTURE_I420 ? picture_frame_bytes(frame.format, STRIDE, HEIGHT)
                                             : (size_t)STRIDE * HEIGHT;
        uint8_t *pixels = memset(pool_alloc(&pool, size, 1, &err), GREY, size);
        frame.data = (struct bytes){pixels, size};
        draw_on(&frame, pixels);
        assert_int_equal(pixels[STRIDE - 1], GREY);

        struct image image;
        assert_ok(picture_decode(&pool, &frame, (struct picture_limits){0}, &image, &err), &err);
        assert_colour(&image, 540, 10, (struct colour){GREY, GREY, GREY});
        assert_colour(&image, 700, 10, (struct colour){77, 77, 77});
        assert_colour(&image, 1090, 10, (struct colour){88, 168, 128});
        assert_colour(&image, 90, 45, (struct colour){GREY, GREY, GREY});
        if (!picture_format_is_yuv(frame.format)) {
            assert_colour(&image, 100, 45, (struct colour){200, 40, 40});
            assert_colour(&image, WIDTH - 1, HEIGHT - 1, (struct colour){200, 40, 40});
        }
        pool_free(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_format_shows_the_same_colours)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
