/* Frames are encoded here by the standards' formulas, and must come back as the same picture. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/image/preprocess.h"

static struct pool pool;
static struct error err;

enum { WIDTH = 854, HEIGHT = 481, PADDING = 10, GAP = 100 };

/* Slow waves through saturated colours, so that halving the chroma loses little. */
static struct image waves(void)
{
    struct image image;
    assert_ok(image_create(&pool, WIDTH, HEIGHT, 3, &image, &err), &err);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int c = 0; c < 3; c++)
                image_pixel(&image, x, y)[c] =
                    (uint8_t)(127.5 + 127 * sin(x / (50.0 + 20 * c) + y / (90.0 - 15 * c)));
    return image;
}

static void encode_pixel(const uint8_t *rgb, struct yuv_colour colour, uint8_t *const yuv[3])
{
    double kr = colour.matrix == YUV_BT709 ? 0.2126 : 0.299;
    double kb = colour.matrix == YUV_BT709 ? 0.0722 : 0.114;
    double luma = kr * rgb[0] + (1 - kr - kb) * rgb[1] + kb * rgb[2];
    double swing = colour.full_range ? 0.5 : 112 / 255.0;
    *yuv[0] = (uint8_t)lround(colour.full_range ? luma : 16 + luma * 219 / 255);
    *yuv[1] = (uint8_t)lround(128 + swing * (rgb[2] - luma) / (1 - kb));
    *yuv[2] = (uint8_t)lround(128 + swing * (rgb[0] - luma) / (1 - kr));
}

/* Rows are padded; with `gap`, so are the planes. */
static struct picture encode(const struct image *image, enum picture_format format,
                             struct yuv_colour colour, size_t gap)
{
    bool packed = format == PICTURE_YUYV || format == PICTURE_UYVY, planar = format == PICTURE_I420;
    size_t stride = (packed ? 2 * WIDTH : WIDTH) + PADDING, half = DIVIDE_UP(HEIGHT, 2);
    size_t second = stride * HEIGHT + gap, third = second + stride / 2 * half + gap;
    size_t size = packed ? second : third + stride / 2 * half;
    uint8_t *data = pool_alloc(&pool, size, 1, &err);
    for (size_t y = 0; y < HEIGHT; y++) {
        for (size_t x = 0; x < WIDTH; x++) {
            uint8_t *row = data + y * stride, *pair = data + second + y / 2 * stride + x / 2 * 2;
            uint8_t *chroma = data + y / 2 * (stride / 2) + x / 2;
            size_t swap = format == PICTURE_UYVY || format == PICTURE_NV21;
            uint8_t *const places[3][3] = {
                {row + x, pair + swap, pair + !swap},
                {row + x, chroma + second, chroma + third},
                {row + 2 * x + swap, row + x / 2 * 4 + !swap, row + x / 2 * 4 + 2 + !swap}};
            encode_pixel(image_pixel(image, (int)x, (int)y), colour, places[planar + 2 * packed]);
        }
    }
    struct picture frame = {format, {data, size}, WIDTH, HEIGHT, {{(int64_t)stride}}, colour};
    frame.layout.offsets[1] = gap && !packed ? (int64_t)second : 0;
    frame.layout.offsets[2] = gap && planar ? (int64_t)third : 0;
    return frame;
}

static struct preprocess_target fill(const struct preprocess *preprocess, struct shape shape,
                                     const struct picture *picture, const struct picture_rect *part)
{
    struct raster raster;
    struct preprocess_target target = {shape, DTYPE_U8,
                                       pool_alloc(&pool, shape_count(shape), 1, &err)};
    assert_ok(picture_raster(&pool, picture, (struct picture_limits){0}, &raster, &err), &err);
    assert_ok(preprocess_raster(&pool, preprocess, &raster, part, &target, &err), &err);
    return target;
}

static void every_format_and_colour_gives_the_picture(void **state)
{
    (void)state;
    static const struct {
        enum picture_fit fit;
        struct shape shape;
        struct picture_rect part;
    } uses[] = {
        {FIT_STRETCH, {3, 320, 768}, {0, 0, WIDTH, HEIGHT}},
        {FIT_LETTERBOX, {3, 96, 96}, {0, 0, WIDTH, HEIGHT}},
        {FIT_COVER, {1, 60, 50}, {101, 33, 333, 301}},
        {FIT_STRETCH, {3, 64, 64}, {835, 455, 100, 100}},
    };
    struct image image = waves();
    struct picture rgb = {PICTURE_RGB, {image.pixels, (size_t)3 * WIDTH * HEIGHT}, WIDTH, HEIGHT};
    for (int i = 0; i < 10; i++) {
        struct yuv_colour colour = {i % 2 ? YUV_BT709 : YUV_BT601, i / 2 % 2};
        struct picture frame = encode(&image, PICTURE_NV12 + i % 5, colour, i < 5 ? 0 : GAP);
        for (size_t u = 0; u < COUNT_OF(uses); u++) {
            struct preprocess preprocess = preprocess_plain(u % 2 ? ORDER_RGB : ORDER_BGR);
            preprocess.fit = uses[u].fit;
            struct preprocess_target wanted = fill(&preprocess, uses[u].shape, &rgb, &uses[u].part);
            struct preprocess_target got = fill(&preprocess, uses[u].shape, &frame, &uses[u].part);
            size_t count = shape_count(uses[u].shape), total = 0;
            for (size_t at = 0; at < count; at++) {
                int error = abs(got.elements[at] - wanted.elements[at]);
                assert_in_range(error, 0, 8);
                total += (size_t)error;
            }
            assert_in_range(total, 0, 3 * count / 2);
        }
    }
}

static void fine_stripes_average_out(void **state)
{
    (void)state;
    enum { SIDE = 900, SIZE = SIDE * SIDE * 3 / 2 };
    uint8_t *data = memset(pool_alloc(&pool, SIZE, 1, &err), 128, SIZE);
    for (size_t i = 0; i < SIDE * SIDE; i++)
        data[i] = i % 3 ? 0 : 255;
    struct picture frame = {PICTURE_NV12, {data, SIZE}, SIDE, SIDE, .colour.full_range = true};
    struct preprocess plain = preprocess_plain(ORDER_RGB);
    const uint8_t *got = fill(&plain, (struct shape){3, 50, 50}, &frame, NULL).elements;
    for (size_t i = 0; i < 3 * 50 * 50; i++)
        assert_in_range(got[i], 85 - 8, 85 + 8);
}

static void a_layout_that_does_not_add_up_is_refused(void **state)
{
    (void)state;
    static const uint8_t data[200];
    static const struct {
        struct picture frame;
        const char *complaint;
    } cases[] = {
        {{PICTURE_NV12, {data, 72}, 6, 6}, "has 54 bytes and this one has 72"},
        {{PICTURE_NV12, {data, 96}, 6, 6, {{8}}}, "offsets of padded planes"},
        {{PICTURE_NV12, {data, 54}, 6, 6, {{5}}}, "rows have 6 bytes"},
        {{PICTURE_NV12, {data, 100}, 6, 6, {{8}, {0, 90}}}, "has 114 bytes"},
        {{PICTURE_RGB, {data, 108}, 6, 6, {{18, 18}}}, "has 1 plane"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(picture_measure(&cases[i].frame, (struct picture_limits){0},
                                     &(struct picture_size){0}, &err),
                     &err, ERR_INVALID_ARGUMENT, cases[i].complaint);
}

static void a_part_is_placed_in_the_whole_picture(void **state)
{
    (void)state;
    static const uint8_t grey[100 * 100];
    struct picture picture = {PICTURE_GRAY, {grey, sizeof grey}, 100, 100};
    struct preprocess corner = preprocess_plain(ORDER_RGB);
    corner.fit = FIT_LETTERBOX, corner.top_left = true, corner.pad = 114;
    struct preprocess_target got =
        fill(&corner, (struct shape){1, 10, 10}, &picture, &(struct picture_rect){60, 80, 50, 50});
    assert_true(got.region.x == 60 && got.region.y == 80 && got.region.height == 40);
    assert_true(got.region.padding.bottom == 0.5 && got.region.picture_width == 100);
    assert_true(got.elements[49] == 0 && got.elements[50] == 114);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_and_colour_gives_the_picture),
        cmocka_unit_test(fine_stripes_average_out),
        cmocka_unit_test(a_layout_that_does_not_add_up_is_refused),
        cmocka_unit_test(a_part_is_placed_in_the_whole_picture),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
