#include "tests/support/test.h"

#include <string.h>

#include "base/file.h"
#include "base/rng.h"
#include "client/cli/input/mjpeg.h"
#include "engine/image/preprocess.h"

static struct pool pool;
static struct error err;

static struct image noise(int width, int height, int channels)
{
    struct image image;
    assert_ok(image_create(&pool, width, height, channels, &image, &err), &err);
    rng_fill(&(struct rng){1}, image.pixels, image_row_bytes(&image) * (size_t)height);
    return image;
}

static void check_ti_frame(const char *picture_path, int type, struct shape shape,
                           const char *frame_path)
{
    struct bytes jpeg, expected;
    assert_ok(file_read(&pool, picture_path, &jpeg, &err), &err);
    assert_ok(file_read(&pool, frame_path, &expected, &err), &err);
    struct preprocess preprocess = preprocess_ti(type);
    struct preprocess_target target = {shape, DTYPE_U8,
                                       pool_alloc(&pool, shape_count(shape), 1, &err)};
    assert_ok(preprocess_picture(&pool, &preprocess, &(struct picture){PICTURE_JPEG, jpeg},
                                 (struct picture_limits){0}, &target, &err),
              &err);
    assert_true(memcmp(target.elements, expected.data, shape_count(shape)) == 0);
}

static void the_street_gives_the_expected_frame(void **state)
{
    (void)state;
    check_ti_frame(test_data("tidl/test/testvecs/input/roads/pexels-photo-972355.jpeg").text, 4,
                   (struct shape){3, 512, 1024}, test_data("tidl/expected/street_1024x512.y").text);
}

static void lossless_files_come_back_and_cut_ones_are_refused(void **state)
{
    (void)state;
    bool (*const encoders[])(const struct image *, struct buffer *, struct error *) = {
        image_encode_png, image_encode_pnm, image_encode_jpeg};
    for (size_t i = 0; i < 2 * COUNT_OF(encoders); i++) {
        struct image image = noise(13, 7, i % 2 ? 1 : 3), back;
        struct buffer file = {0};
        assert_ok(encoders[i / 2](&image, &file, &err), &err);
        struct picture picture = {PICTURE_JPEG, buffer_bytes(&file)};
        assert_ok(picture_decode(&pool, &picture, (struct picture_limits){0}, &back, &err), &err);
        assert_int_equal(image_row_bytes(&back), image_row_bytes(&image));
        if (encoders[i / 2] != image_encode_jpeg)
            assert_memory_equal(back.pixels, image.pixels, image_row_bytes(&image) * 7);
        assert_fails(
            picture_decode(&pool, &picture, (struct picture_limits){90, 0, "--more"}, &back, &err),
            &err, ERR_TOO_LARGE, "raise --more");
        for (picture.data.size = 0; picture.data.size < file.size - 20; picture.data.size++)
            assert_fails(picture_decode(&pool, &picture, (struct picture_limits){0}, &back, &err),
                         &err, ERR_INVALID_ARGUMENT, "");
        buffer_free(&file);
    }
}

static void odd_frames_round_their_chroma_up(void **state)
{
    (void)state;
    uint8_t data[24];
    memset(data, 128, sizeof data);
    struct image image;
    struct picture nv12 = {PICTURE_NV12, {data, 17}, 3, 3}, yuyv = {PICTURE_YUYV, {data, 24}, 3, 3};
    assert_ok(picture_decode(&pool, &nv12, (struct picture_limits){0}, &image, &err), &err);
    assert_int_equal(image.pixels[26], 130);
    assert_ok(picture_decode(&pool, &yuyv, (struct picture_limits){0}, &image, &err), &err);
    assert_int_equal(image.pixels[26], 130);
    nv12.data.size = 13;
    assert_fails(picture_decode(&pool, &nv12, (struct picture_limits){0}, &image, &err), &err,
                 ERR_INVALID_ARGUMENT, "17 bytes");
}

/* The sizes end with 0. */
static void check_split(struct bytes stream, const size_t *sizes)
{
    for (size_t read = 1; read <= stream.size; read++) {
        struct mjpeg_splitter splitter = {0};
        const size_t *size = sizes;
        for (size_t used = 0, end = 0; end < stream.size;) {
            end = MIN(end + read, stream.size);
            struct bytes picture;
            do {
                used +=
                    mjpeg_next(&splitter, (struct bytes){stream.data + used, end - used}, &picture);
                if (picture.size)
                    assert_int_equal(picture.size, *size ? *size++ : 0);
            } while (picture.size);
        }
        assert_int_equal(*size, 0);
    }
}

static void a_stream_splits_wherever_its_reads_end(void **state)
{
    (void)state;
    static const uint8_t stream[] = {'x',  0xff, 0xd8, 0xff, 0xe1, 0,    4,    0xff,
                                     0xd9, 0xff, 0,    0xff, 0xd9, '\n', 0xff, 0xd8,
                                     0xff, 0xd0, 0xff, 0xd8, 0xff, 0xd9};
    check_split((struct bytes){stream, sizeof stream}, (size_t[]){12, 4, 4, 0});
}

#define JPEG(segments) "\xff\xd8" segments "\xff\xd9"
#define COMMENT(four_letters) "\xff\xfe\0\6" four_letters

static void what_is_attached_to_a_photo_is_no_frame(void **state)
{
    (void)state;
    static const char stream[] =
        /* A big-endian MPF list of itself and of 16 bytes; 12 of those, and padding. */
        JPEG("\xff\xe2\0\x3cMPF\0MM\0*\0\0\0\x08\0\1\xb0\2\0\7\0\0\0\x20\0\0\0\x16"
             "itself itself it\0\0\0\0\0\0\0\x10 at any ") JPEG(COMMENT("gain")) "\0\0\0\0"
        /* The list is used up, so one of the same size is a frame. */
        JPEG(COMMENT("next"))
        /* An XMP directory, a picture that it lists and one that is marked, and a video. */
        JPEG("\xff\xe1\0\x21Item:Length=\"4\" Item:Length>999") JPEG("")
            JPEG("\xff\xe2\0\6MPF\0") "\0\0\0\10ftyp\0\0\0\1mdat\0\0\0\0\0\0\0\x14" JPEG(
                "") "\0\0\0\14moov" JPEG("") JPEG(COMMENT("last") COMMENT("last"));
    check_split((struct bytes)LITERAL_BYTES(stream), (size_t[]){66, 12, 39, 20, 0});
}

static void a_box_smaller_than_its_head_opens_no_video(void **state)
{
    (void)state;
    static const char stream[] = JPEG("") "\0\0\0\7ftyp and more" JPEG("");
    check_split((struct bytes)LITERAL_BYTES(stream), (size_t[]){4, 4, 0});
}

static void boxes_land_on_the_part_that_the_network_saw(void **state)
{
    (void)state;
    struct preprocess crop = preprocess_ti(0), letterbox = {-1, .fit = FIT_LETTERBOX};
    struct picture_region region =
        preprocess_region(&letterbox, (struct shape){3, 100, 100}, 400, 200);
    assert_true(region.x == 0 && region.y == -100 && region.height == 400);
    region = preprocess_region(&crop, (struct shape){3, 224, 224}, 512, 256);
    assert_true(region.x == 32 && region.y == 16 && region.width == 448 && region.height == 224);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_street_gives_the_expected_frame),
        cmocka_unit_test(lossless_files_come_back_and_cut_ones_are_refused),
        cmocka_unit_test(odd_frames_round_their_chroma_up),
        cmocka_unit_test(a_stream_splits_wherever_its_reads_end),
        cmocka_unit_test(what_is_attached_to_a_photo_is_no_frame),
        cmocka_unit_test(a_box_smaller_than_its_head_opens_no_video),
        cmocka_unit_test(boxes_land_on_the_part_that_the_network_saw),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
