#include "client/pictures/picture_write.h"

#include "base/file.h"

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

bool picture_write_check_name(const char *path, struct error *err)
{
    return writer_for(path, err) != NULL;
}

bool picture_write(const char *path, const struct image *image, struct error *err)
{
    const struct writer *writer = writer_for(path, err);
    struct buffer file = {0};
    bool ok =
        writer && writer->encode(image, &file, err) && file_write(path, buffer_bytes(&file), err);
    buffer_free(&file);
    return ok;
}
