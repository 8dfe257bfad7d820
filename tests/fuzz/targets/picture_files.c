/* BMP, TIFF and WebP. Libraries decode them, between our checks of sizes and our file in memory. */
#include "client/pictures/picture_file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"

enum { MOST_PIXELS = 20000 };

static void run(struct pool *pool, struct bytes input)
{
    static const struct codec *const codecs[] = {&codec_bmp, &codec_tiff, &codec_webp};
    const struct codec *codec = codecs[take_byte(&input) % COUNT_OF(codecs)];
    struct error err = {0};
    struct picture_header header = {.orientation = 1};
    struct picture picture;
    struct image image;
    /* A header is read apart first, so that the large pictures that are allowed are passed over. */
    if (!picture_file_is_known(input) ||
        !accepted(codec->read_header(input, &header, &err), &err) ||
        MAX(header.width, header.height) > MOST_PIXELS ||
        header.width * header.height > MOST_PIXELS)
        return;
    if (accepted(picture_file_identify(pool, input, &picture, &err), &err) &&
        accepted(picture_decode(pool, &picture, (struct picture_limits){0}, &image, &err), &err))
        REQUIRE((int64_t)image.width * image.height == header.width * header.height);
}

static void make_seeds(struct seeds *seeds)
{
    /* In the order of the codecs: 2x1 in colour, 2x2 in grey, and one lossless pixel. */
    static const struct bytes files[] = {
        LITERAL_BYTES("BM\x3e\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\2\0\0\0\1\0\0\0\1\0\x18\0"
                      "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0pixels\0\0"),
        LITERAL_BYTES("II*\0\x0c\0\0\0grey\7\0"
                      "\0\1\3\0\1\0\0\0\2\0\0\0\1\1\3\0\1\0\0\0\2\0\0\0\2\1\3\0\1\0\0\0\x08\0\0\0"
                      "\6\1\3\0\1\0\0\0\1\0\0\0\x11\1\4\0\1\0\0\0\x08\0\0\0"
                      "\x12\1\3\0\1\0\0\0\6\0\0\0\x17\1\4\0\1\0\0\0\4\0\0\0\0\0\0\0"),
        LITERAL_BYTES(
            "RIFF\036\0\0\0WEBPVP\070L\021\0\0\0\057\0\0\0\0\7P\204\046\364\240\377\201\210\350"
            "\177\0\0"),
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct error err;
        struct picture picture;
        REQUIRE_OK(picture_file_identify(&seeds->pool, files[i], &picture, &err), &err);
        seeds_add(seeds, (uint8_t)i, files[i]);
    }
}

const struct fuzz_target picture_files_target = {"picture_files", 1024, run, make_seeds};
