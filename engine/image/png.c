/* PNG through libpng, which reports errors by longjmp. */
#include <png.h>
#include <string.h>
#include <zlib.h>

#include "base/endian.h"
#include "engine/image/codec.h"

enum { SIGNATURE = 8, CHUNK_FRAME = 12 /* length, type and checksum */, HEADER_BODY = 13 };

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    const uint8_t *first = data.data + SIGNATURE;
    if (data.size < SIGNATURE + CHUNK_FRAME + HEADER_BODY || memcmp(first + 4, "IHDR", 4) != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the PNG's header is damaged or cut short");
    header->width = load_be32(first + 8);
    header->height = load_be32(first + 12);
    header->components = header->bytes_per_pixel = first[17] & PNG_COLOR_MASK_COLOR ? 3 : 1;
    for (size_t at = SIGNATURE; data.size - at >= CHUNK_FRAME;) {
        size_t length = load_be32(data.data + at);
        if (length > data.size - at - CHUNK_FRAME)
            break;
        if (memcmp(data.data + at + 4, "eXIf", 4) == 0)
            header->orientation = exif_orientation((struct bytes){data.data + at + 8, length});
        at += CHUNK_FRAME + length;
    }
    return true;
}

static void on_error(png_structp png, png_const_charp message)
{
    error_set(png_get_error_ptr(png), ERR_INVALID_ARGUMENT, "bad PNG: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep into, size_t size)
{
    struct bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "it is cut short; send the whole file");
    memcpy(into, rest->data, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
}

static bool read_rows(png_structp png, png_infop info, const struct image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    /* Text and colour profiles go unread, so a small file cannot inflate into a large one. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != image_row_bytes(image))
        png_error(png, "its header contradicts itself");
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            png_read_row(png, image_pixel(image, 0, y), NULL);
    return true;
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    struct image image;
    if (!image_create(pool, (int)header->width, (int)header->height, header->components, &image,
                      err))
        return false;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (info)
        png_set_read_fn(png, &data, read_bytes);
    else
        error_no_memory(err, PNG_ZBUF_SIZE);
    bool ok = info && read_rows(png, info, &image);
    png_destroy_read_struct(&png, &info, NULL);
    *raster = raster_of_pixels(image.pixels, image.width, image.height, image.channels);
    return ok;
}

const struct codec codec_png = {read_header, decode};

static void write_bytes(png_structp png, png_bytep bytes, size_t size)
{
    buffer_append(png_get_io_ptr(png), bytes, size);
}

static void flush_nothing(png_structp png)
{
    (void)png;
}

static bool write_rows(png_structp png, png_infop info, const struct image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height, 8,
                 image->channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_text(png, info, &(png_text){PNG_TEXT_COMPRESSION_NONE, "Software", IMAGE_MARK}, 1);
    /* Searching for matches takes most of the time, and finds few in a photograph. */
    png_set_filter(png, 0, PNG_FILTER_SUB);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    for (int y = 0; y < image->height; y++)
        png_write_row(png, image_pixel(image, 0, y));
    png_write_end(png, NULL);
    return true;
}

bool image_encode_png(const struct image *image, struct buffer *out, struct error *err)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (info)
        png_set_write_fn(png, out, write_bytes, flush_nothing);
    else
        error_no_memory(err, PNG_ZBUF_SIZE);
    bool ok = info && write_rows(png, info, image);
    png_destroy_write_struct(&png, &info);
    return ok && buffer_check(out, err);
}
