/*
 * Picture files, camera frames and MJPEG streams, through decoding and preprocessing. A head of
 * HEAD_SIZE bytes gives the kind, a frame's size, the network's input and how to fit it.
 */
#include <string.h>

#include "client/cli/input/mjpeg.h"
#include "engine/image/preprocess.h"
#include "tests/fuzz/fuzz.h"

enum { HEAD_SIZE = 10, KIND_MJPEG = PICTURE_FORMAT_COUNT, MAX_INPUT_SIDE = 40 };

static const struct picture_limits limits = {.max_pixels = 20000, .max_scans = 20};

static struct preprocess take_preprocess(struct bytes *input)
{
    int kind = take_byte(input), width = take_byte(input), height = take_byte(input);
    if (kind < TI_PREPROCESS_TYPES)
        return preprocess_ti(kind);
    struct preprocess preprocess = preprocess_plain(kind & 8 ? ORDER_RGB : ORDER_BGR);
    preprocess.fit = (enum picture_fit)(kind % (FIT_LETTERBOX + 1));
    if (preprocess.fit == FIT_CROP || preprocess.fit == FIT_COVER) {
        preprocess.resize_width = 1 + width * width;
        preprocess.resize_height = 1 + height * height;
    }
    preprocess.crop_fraction = (width + 1) / 256.0;
    preprocess.to_element.mean[1] = kind & 16 ? height : 0;
    preprocess.to_element.scale[2] = kind & 32 ? height / 16.0 - 3 : 1;
    return preprocess;
}

/* The quick way to an input must give the bytes of the plain way. */
static void decode(struct pool *pool, const struct picture *picture,
                   const struct preprocess *preprocess, struct preprocess_target quick)
{
    struct error err = {0};
    struct picture_size size;
    struct image image;
    if (!accepted(picture_measure(picture, limits, &size, &err), &err))
        return;
    struct preprocess_target plain = quick;
    size_t count = shape_count(quick.shape);
    quick.elements = pool_alloc(pool, count, 1, &err);
    plain.elements = pool_alloc(pool, count, 1, &err);
    REQUIRE_OK(quick.elements && plain.elements, &err);
    bool ok = accepted(preprocess_picture(pool, preprocess, picture, limits, &quick, &err), &err);
    if (!accepted(picture_decode(pool, picture, limits, &image, &err), &err))
        return;
    REQUIRE(ok && image.width == size.width && image.height == size.height);
    struct raster raster =
        raster_of_pixels(image.pixels, image.width, image.height, image.channels);
    REQUIRE_OK(preprocess_raster(pool, preprocess, &raster, NULL, &plain, &err), &err);
    /* A YUV frame is scaled before it is converted, which rounds differently. */
    REQUIRE(picture_format_is_yuv(picture->format) ||
            memcmp(quick.elements, plain.elements, count) == 0);
}

static void split(struct bytes stream)
{
    struct mjpeg_splitter splitter = {0};
    struct bytes picture;
    do {
        size_t used = mjpeg_next(&splitter, stream, &picture);
        REQUIRE(used <= stream.size && picture.size <= used);
        REQUIRE(!picture.size ||
                (picture.data >= stream.data && picture.data + picture.size <= stream.data + used));
        take_bytes(&stream, used);
    } while (picture.size > 0);
}

static void run(struct pool *pool, struct bytes input)
{
    struct bytes head = take_bytes(&input, HEAD_SIZE);
    int kind = take_byte(&head) % (KIND_MJPEG + 1);
    if (kind == KIND_MJPEG) {
        split(input);
        return;
    }
    struct picture picture = {(enum picture_format)kind, input};
    picture.width = take_byte(&head);
    picture.height = take_byte(&head);
    struct preprocess preprocess = take_preprocess(&head);
    struct preprocess_target target = {.dtype = take_byte(&head) & 1 ? DTYPE_S8 : DTYPE_U8};
    target.shape.c = 1 + take_byte(&head) % 4;
    target.shape.h = 1 + take_byte(&head) % MAX_INPUT_SIDE;
    target.shape.w = 1 + take_byte(&head) % MAX_INPUT_SIDE;

    struct error err = {0};
    if (picture_format_is_frame(picture.format)) {
        uint64_t bytes = picture_frame_bytes(picture.format, MAX((int)picture.width, 1),
                                             MAX((int)picture.height, 1));
        if (input.size % 8 == 6) {
            for (int p = 0; p < PICTURE_MAX_PLANES; p++) {
                picture.layout.strides[p] = take_byte(&input);
                picture.layout.offsets[p] = take_byte(&input);
            }
            bytes += take_byte(&input);
        }
        uint8_t *frame = pool_alloc(pool, bytes, 1, &err);
        REQUIRE_OK(frame, &err);
        for (size_t at = 0; input.size && at < bytes; at += input.size)
            memcpy(frame + at, input.data, MIN(input.size, (size_t)bytes - at));
        if (input.size % 8 != 7)
            picture.data = (struct bytes){frame, (size_t)bytes};
    } else if (kind == PICTURE_PNM && !accepted(picture_identify(input, &picture, &err), &err)) {
        return;
    }
    decode(pool, &picture, &preprocess, target);
}

static void add(struct seeds *seeds, int kind, int fit, struct bytes first, struct bytes second)
{
    const uint8_t head[HEAD_SIZE - 1] = {9, 7, (uint8_t)fit, 4, 5, 0, 2, 4, 11};
    struct buffer body = {0};
    buffer_append(&body, head, sizeof head);
    buffer_append(&body, first.data, first.size);
    buffer_append(&body, second.data, second.size);
    seeds_add(seeds, (uint8_t)kind, buffer_bytes(&body));
    buffer_free(&body);
}

static void add_jpegs(struct seeds *seeds, struct bytes jpeg)
{
    /* A picture's start and its EXIF data, in each byte order. The orientation goes at the ?. */
    static const char turned[][39] = {
        "\xff\xd8\xff\xe1\0\x22"
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?",
        "\xff\xd8\xff\xe1\0\x22"
        "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?",
    };
    /* A photo that lists its attachments in MPF and in XMP, one of them, and a video. */
    static const char photo[] =
        "\xff\xd8\xff\xe2\0\x3cMPF\0II*\0\x08\0\0\0\1\0\2\xb0\7\0\x20\0\0\0\x16\0\0\0"
        "................\0\0\0\0\4\0\0\0........"
        "\xff\xe1\0\x11Item:Length=\"9\"\xff\xd9\xff\xd8\xff\xd9"
        "\0\0\0\10ftyp\0\0\0\1mdat\0\0\0\0\0\0\0\x10";
    add(seeds, KIND_MJPEG, 0, (struct bytes){(const uint8_t *)photo, sizeof photo - 1}, jpeg);
    add(seeds, KIND_MJPEG, 0, jpeg, jpeg);
    take_bytes(&jpeg, 2);
    for (int orientation = 1; orientation <= 8; orientation++) {
        char start[sizeof turned[0] - 1];
        memcpy(start, turned[orientation % 2], sizeof start);
        start[31 - orientation % 2] = (char)orientation;
        add(seeds, PICTURE_JPEG, orientation + 1, (struct bytes){(uint8_t *)start, sizeof start},
            jpeg);
    }
}

static void make_seeds(struct seeds *seeds)
{
    static const char *const texts[] = {"P2 # grey\n2 2\n1000\n0 10 500 1000\n",
                                        "P3\n1 2 15 1 2 3 4 5 6", "P5 2 1 65535\nabcd"};
    static bool (*const encoders[])(const struct image *, struct buffer *, struct error *) = {
        image_encode_jpeg, image_encode_png, image_encode_pnm};
    const struct bytes none = {0};
    uint8_t pixels[11 * 9 * 3];
    rng_fill(&(struct rng){1}, pixels, sizeof pixels);
    for (int channels = 1; channels <= 3; channels += 2) {
        for (int format = PICTURE_JPEG; format <= PICTURE_PNM; format++) {
            struct error err;
            struct buffer file = {0};
            REQUIRE_OK(encoders[format](&(struct image){11, 9, channels, pixels}, &file, &err),
                       &err);
            add(seeds, format, 5 + format, buffer_bytes(&file), none);
            if (format == PICTURE_JPEG)
                add_jpegs(seeds, buffer_bytes(&file));
            buffer_free(&file);
        }
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        add(seeds, PICTURE_PNM, 9, bytes_of_text(texts[i]), none);
    for (int format = PICTURE_NV12; format < PICTURE_FORMAT_COUNT; format++)
        add(seeds, format, 2 + format, (struct bytes){pixels, 33}, none);
}

const struct fuzz_target pictures_target = {"pictures", 2048, run, make_seeds};
