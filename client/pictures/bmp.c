/* BMP through stb_image. */
#include <limits.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "client/pictures/picture_file.h"

enum { PIXELS_OFFSET_AT = 10, HEADER_SIZE_AT = 14, OS2_HEADER = 12, SHORTEST = 32 };

static bool refuse(struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "cannot decode the BMP (%s); save it as PNG",
                stbi_failure_reason());
}

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    int width, height, channels;
    if (data.size < SHORTEST || data.size > INT_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "a BMP cannot have %zu bytes", data.size);
    if (!stbi_info_from_memory(data.data, (int)data.size, &width, &height, &channels))
        return refuse(err);
    header->width = width;
    header->height = llabs(height);
    /* The library would take missing rows for black. Compressed files it refuses. */
    bool is_os2 = load_le32(data.data + HEADER_SIZE_AT) == OS2_HEADER;
    int64_t row = DIVIDE_UP(header->width * load_le16(data.data + (is_os2 ? 24 : 28)), 32) * 4;
    int64_t present = (int64_t)data.size - load_le32(data.data + PIXELS_OFFSET_AT);
    return row <= 0 || present / row >= header->height ||
           fail(err, ERR_INVALID_ARGUMENT, "the BMP is cut short or compressed; save it as PNG");
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    (void)header;
    int width, height, channels;
    uint8_t *pixels =
        stbi_load_from_memory(data.data, (int)data.size, &width, &height, &channels, 3);
    if (!pixels)
        return refuse(err);
    const uint8_t *copy = pool_copy(pool, pixels, (size_t)width * (size_t)height * 3, err);
    stbi_image_free(pixels);
    *raster = raster_of_pixels(copy, width, height, 3);
    return copy != NULL;
}

const struct codec codec_bmp = {read_header, decode};
