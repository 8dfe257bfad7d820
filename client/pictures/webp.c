/* WebP through libwebp. */
#include <webp/decode.h>
#include <webp/demux.h>

#include "base/bytes.h"
#include "client/pictures/picture_file.h"

static int orientation_of(struct bytes data)
{
    enum { JPEG_PREFIX = 6 }; /* "Exif" and two NULs, which some programs carry over */
    WebPDemuxer *file = WebPDemux(&(WebPData){data.data, data.size});
    WebPChunkIterator chunk;
    int orientation = 1;
    if (file && WebPDemuxGetChunk(file, "EXIF", 1, &chunk)) {
        struct bytes exif = {chunk.chunk.bytes, chunk.chunk.size};
        if (bytes_start_with(exif, "Exif") && exif.size > JPEG_PREFIX)
            exif = (struct bytes){exif.data + JPEG_PREFIX, exif.size - JPEG_PREFIX};
        orientation = exif_orientation(exif);
        WebPDemuxReleaseChunkIterator(&chunk);
    }
    WebPDemuxDelete(file);
    return orientation;
}

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(data.data, data.size, &features) != VP8_STATUS_OK)
        return fail(err, ERR_INVALID_ARGUMENT, "the WebP picture's header is damaged");
    header->width = features.width;
    header->height = features.height;
    header->orientation = orientation_of(data);
    return !features.has_animation ||
           fail(err, ERR_INVALID_ARGUMENT, "the WebP picture is animated; save one frame of it");
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    struct image image;
    if (!image_create(pool, (int)header->width, (int)header->height, 3, &image, err))
        return false;
    size_t row = image_row_bytes(&image);
    *raster = raster_of_pixels(image.pixels, image.width, image.height, 3);
    return WebPDecodeRGBInto(data.data, data.size, image.pixels, row * (size_t)image.height,
                             (int)row) ||
           fail(err, ERR_INVALID_ARGUMENT, "the WebP picture is damaged or cut short");
}

const struct codec codec_webp = {read_header, decode};
