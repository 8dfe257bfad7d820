#include "engine/image/image.h"

#include <string.h>

#include "base/file.h"

bool image_create(struct pool *pool, int width, int height, int channels, struct image *image,
                  struct error *err)
{
    uint8_t *pixels = pool_alloc(pool, (uint64_t)width * (uint64_t)height, (size_t)channels, err);
    *image = (struct image){width, height, channels, pixels};
    return pixels != NULL;
}

bool image_make_colour(struct pool *pool, struct image *image, struct error *err)
{
    if (image->channels == 3)
        return true;
    struct image colour;
    if (!image_create(pool, image->width, image->height, 3, &colour, err))
        return false;
    for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++)
        memset(colour.pixels + 3 * i, image->pixels[i], 3);
    *image = colour;
    return true;
}

struct writer {
    const char *extension;
    bool (*encode)(const struct image *image, struct buffer *out, struct error *err);
};

static const struct writer *writer_for(const char *path, struct error *err)
{
    static const struct writer writers[] = {
        {".png", image_encode_png}, {".jpg", image_encode_jpeg}, {".jpeg", image_encode_jpeg},
        {".ppm", image_encode_pnm}, {".pgm", image_encode_pnm},  {".pnm", image_encode_pnm},
    };
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        if (file_has_extension(path, writers[i].extension))
            return &writers[i];
    error_set(err, ERR_INVALID_ARGUMENT,
              "cannot tell a picture format from the name %s; end it in .png, .jpg or .ppm", path);
    return NULL;
}

bool image_check_file_name(const char *path, struct error *err)
{
    return writer_for(path, err) != NULL;
}

bool image_write(const char *path, const struct image *image, struct error *err)
{
    const struct writer *writer = writer_for(path, err);
    struct buffer file = {0};
    bool ok =
        writer && writer->encode(image, &file, err) && file_write(path, buffer_bytes(&file), err);
    buffer_free(&file);
    return ok;
}
