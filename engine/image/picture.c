#include "engine/image/picture.h"

#include <inttypes.h>
#include <string.h>

#include "engine/image/codec.h"
#include "engine/image/frame_layout.h"
#include "engine/image/yuv.h"

static const struct codec *const codecs[] = {
    [PICTURE_JPEG] = &codec_jpeg, [PICTURE_PNG] = &codec_png, [PICTURE_PNM] = &codec_pnm};

static bool check_limits(const struct picture_header *header, struct picture_limits limits,
                         struct error *err)
{
    int64_t width = header->width, height = header->height;
    uint64_t max_pixels = limits.max_pixels ? limits.max_pixels : PICTURE_DEFAULT_MAX_PIXELS;
    int max_scans = limits.max_scans ? limits.max_scans : PICTURE_DEFAULT_MAX_SCANS;
    if (width < 1 || height < 1)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the picture is %" PRId64 "x%" PRId64
                    "; its width and height must be at least 1",
                    width, height);
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE)
        return fail(err, ERR_TOO_LARGE,
                    "the picture is %" PRId64 "x%" PRId64
                    " and the limit is %d pixels a side; make it smaller",
                    width, height, IMAGE_MAX_SIDE);
    if ((uint64_t)(width * height) > max_pixels)
        return fail(err, ERR_TOO_LARGE,
                    "the picture is %" PRId64 "x%" PRId64 " and the limit is %" PRIu64
                    " pixels; make it smaller%s%s",
                    width, height, max_pixels, limits.pixels_option ? " or raise " : "",
                    limits.pixels_option ? limits.pixels_option : "");
    if (header->scans > max_scans)
        return fail(err, ERR_TOO_LARGE,
                    "the JPEG has %d scans and the limit is %d; save it as a baseline JPEG%s%s",
                    header->scans, max_scans, limits.scans_option ? " or raise " : "",
                    limits.scans_option ? limits.scans_option : "");
    return true;
}

/* Files are often misnamed, so their content decides which codec reads them. */
static bool read_header(const struct picture *picture, struct picture_limits limits,
                        struct picture_header *header, const struct codec **codec,
                        struct error *err)
{
    *header = (struct picture_header){picture->width, picture->height, .orientation = 1};
    *codec = NULL;
    if (picture_format_is_frame(picture->format))
        return check_limits(header, limits, err) &&
               frame_layout_resolve(picture, &header->layout, err);
    struct picture found;
    if (!picture_identify(picture->data, &found, err))
        return false;
    *codec = codecs[found.format];
    return (*codec)->read_header(picture->data, header, err) && check_limits(header, limits, err);
}

bool picture_measure(const struct picture *picture, struct picture_limits limits,
                     struct picture_size *size, struct error *err)
{
    struct picture_header header;
    const struct codec *codec;
    if (!read_header(picture, limits, &header, &codec, err))
        return false;
    bool sideways = header.orientation >= 5;
    size->width = (int)(sideways ? header.height : header.width);
    size->height = (int)(sideways ? header.width : header.height);
    size->decode_bytes = (uint64_t)(header.width * header.height * header.bytes_per_pixel);
    return true;
}

bool picture_raster(struct pool *pool, const struct picture *picture, struct picture_limits limits,
                    struct raster *raster, struct error *err)
{
    struct picture_header header;
    const struct codec *codec;
    if (!read_header(picture, limits, &header, &codec, err))
        return false;
    if (!codec)
        *raster = raster_of_frame(picture, &header.layout);
    else if (!codec->decode(pool, picture->data, &header, raster, err))
        return false;
    raster_turn_upright(raster, header.orientation);
    return true;
}

static void copy_raster(const struct raster *raster, const struct image *image)
{
    for (int y = 0; y < image->height; y++) {
        uint8_t *row = image_pixel(image, 0, y);
        memmove(row, raster_row(raster, 0, y, image->width, row), image_row_bytes(image));
        for (int x = 0; raster->blue_first && x < image->width; x++, row += 3) {
            uint8_t blue = row[0];
            row[0] = row[2];
            row[2] = blue;
        }
    }
}

static bool image_of_raster(struct pool *pool, const struct raster *raster, struct image *image,
                            struct error *err)
{
    if (raster_is_yuv(raster))
        return yuv_to_image(pool, raster, raster_whole(raster), image, err);
    if (!image_create(pool, raster->width, raster->height, raster->channels, image, err))
        return false;
    copy_raster(raster, image);
    return true;
}

bool picture_decode(struct pool *pool, const struct picture *picture, struct picture_limits limits,
                    struct image *image, struct error *err)
{
    struct pool scratch = {.limit = pool->limit};
    struct raster raster;
    bool ok = picture_raster(&scratch, picture, limits, &raster, err) &&
              image_of_raster(pool, &raster, image, err);
    pool_free(&scratch);
    return ok;
}

bool codec_decode_image(struct pool *pool, const struct codec *codec, struct bytes data,
                        struct image *image, struct error *err)
{
    struct pool scratch = {.limit = pool->limit};
    struct picture_header header = {.orientation = 1};
    struct raster raster;
    bool ok = codec->read_header(data, &header, err) &&
              check_limits(&header, (struct picture_limits){0}, err) &&
              codec->decode(&scratch, data, &header, &raster, err);
    if (ok)
        raster_turn_upright(&raster, header.orientation);
    ok = ok && image_of_raster(pool, &raster, image, err);
    pool_free(&scratch);
    return ok;
}
