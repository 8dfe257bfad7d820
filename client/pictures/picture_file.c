#include "client/pictures/picture_file.h"

#include <string.h>

#include "base/bytes.h"
#include "base/endian.h"
#include "base/file.h"

static const struct codec *own_codec(struct bytes start)
{
    enum { SHORTEST = 16 };
    if (start.size < SHORTEST)
        return NULL;
    /* Two letters are weak evidence, so the size of the BMP's header must be plausible too. */
    if (bytes_start_with(start, "BM") && load_le16(start.data + 14) <= 124 &&
        load_le16(start.data + 14) >= 12)
        return &codec_bmp;
    if (bytes_start_with(start, "RIFF") && memcmp(start.data + 8, "WEBP", 4) == 0)
        return &codec_webp;
    uint16_t version = bytes_start_with(start, "II")   ? load_le16(start.data + 2)
                       : bytes_start_with(start, "MM") ? load_be16(start.data + 2)
                                                       : 0;
    return version == 42 || version == 43 ? &codec_tiff : NULL;
}

bool picture_file_is_known(struct bytes start)
{
    return own_codec(start) || picture_identify(start, &(struct picture){0}, &(struct error){0});
}

bool picture_file_identify(struct pool *pool, struct bytes content, struct picture *picture,
                           struct error *err)
{
    const struct codec *codec = own_codec(content);
    struct image image;
    if (!codec)
        return picture_identify(content, picture, err);
    if (!codec_decode_image(pool, codec, content, &image, err))
        return false;
    *picture = (struct picture){image.channels == 1 ? PICTURE_GRAY : PICTURE_RGB,
                                {image.pixels, image_row_bytes(&image) * (size_t)image.height},
                                image.width,
                                image.height};
    return true;
}

bool picture_has_extension(const char *path)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".png",
                                             ".ppm", ".pgm",  ".pnm", ".bmp",  ".dib",
                                             ".tif", ".tiff", ".webp"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (file_has_extension(path, extensions[i]))
            return true;
    return false;
}

bool picture_file_has_frames(const char *path)
{
    return picture_has_extension(path) || file_has_extension(path, ".y");
}
