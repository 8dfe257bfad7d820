/*
 * JPEG through libjpeg-turbo. The header is read here, because the library gives neither the
 * orientation nor the number of scans. Pictures are decoded at full size: scaling in the DCT would
 * change a network's answers.
 */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>
/* This one needs the types of the other. */
#include <jerror.h>

#include "base/endian.h"
#include "engine/image/codec.h"
#include "engine/image/jpeg_markers.h"

enum { MARKER_EXIF = 0xe1, MARKER_ADOBE = 0xee, WRITE_QUALITY = 92, MAX_STRAY_BYTES = 16 };

static bool is_frame_header(int marker)
{
    return marker >= 0xc0 && marker <= 0xcf && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
}

static bool starts_with(struct bytes body, const char *text, size_t size)
{
    return body.size >= size && memcmp(body.data, text, size) == 0;
}

static bool read_frame_header(struct bytes body, struct picture_header *header, struct error *err)
{
    if (body.size < 6 || header->components)
        return fail(err, ERR_INVALID_ARGUMENT, "the JPEG's header is damaged");
    header->height = load_be16(body.data + 1);
    header->width = load_be16(body.data + 3);
    header->components = body.data[5];
    if (body.data[0] != 8)
        return fail(err, ERR_INVALID_ARGUMENT, "the JPEG has %d bits a sample; save it with 8",
                    body.data[0]);
    if (header->components != 1 && header->components != 3 && header->components != 4)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the JPEG has %d components; save it as grey, RGB or CMYK", header->components);
    return true;
}

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    static const char exif[] = "Exif\0";
    struct jpeg_segment segment = {0};
    bool oriented = false;
    for (size_t at = 2; segment.marker != JPEG_END;) {
        if (!jpeg_next_segment(data, &at, &segment))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "the JPEG is cut short after %zu bytes; send the whole file", data.size);
        struct bytes body = segment.body;
        if (is_frame_header(segment.marker) && !read_frame_header(body, header, err))
            return false;
        header->scans += segment.marker == JPEG_SCAN;
        header->inverted |= segment.marker == MARKER_ADOBE && starts_with(body, "Adobe", 5);
        if (segment.marker == MARKER_EXIF && !oriented && starts_with(body, exif, sizeof exif)) {
            header->orientation =
                exif_orientation((struct bytes){body.data + sizeof exif, body.size - sizeof exif});
            oriented = true;
        }
    }
    if (!header->components || !header->scans)
        return fail(err, ERR_INVALID_ARGUMENT, "the JPEG holds no picture");
    /* With several scans the library keeps a 16-bit coefficient for every sample. */
    header->bytes_per_pixel = header->components * (header->scans > 1 ? 3 : 1);
    return true;
}

static void cmyk_to_rgb_in_place(uint8_t *pixels, size_t count, bool inverted)
{
    unsigned flip = inverted ? 0 : 255;
    for (size_t i = 0; i < count; i++) {
        unsigned white = pixels[4 * i + 3] ^ flip;
        for (size_t c = 0; c < 3; c++)
            pixels[3 * i + c] = (uint8_t)(((pixels[4 * i + c] ^ flip) * white + 127) / 255);
    }
}

struct errors {
    struct jpeg_error_mgr manager;
    jmp_buf exit;
    struct error *err;
    struct bytes data;
};

static void on_error(j_common_ptr codec)
{
    struct errors *errors = CONTAINER_OF(codec->err, struct errors, manager);
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    if (codec->err->msg_code == JERR_OUT_OF_MEMORY)
        error_no_memory(errors->err, errors->data.size);
    else
        error_set(errors->err, ERR_INVALID_ARGUMENT, "cannot %s the JPEG: %s",
                  codec->is_decompressor ? "decode" : "encode", text);
    longjmp(errors->exit, 1);
}

/* Whether `count` bytes of one value end at the marker that the decoder has just read. */
static bool is_padding(struct bytes data, const uint8_t *after_marker, size_t count)
{
    size_t read = (size_t)(after_marker - data.data);
    if (read > data.size || read < count + 2)
        return false;
    const uint8_t *first = after_marker - 2 - count;
    return memcmp(first + MAX_STRAY_BYTES, first + MAX_STRAY_BYTES - 1, count - MAX_STRAY_BYTES) ==
           0;
}

/*
 * Webcams pad their data and some phones fill header fields wrongly, with no harm to the pixels.
 * Many bytes left over that are not padding mean that damage made the decoder finish early.
 */
static void on_message(j_common_ptr codec, int level)
{
    const struct errors *errors = CONTAINER_OF(codec->err, struct errors, manager);
    int code = codec->err->msg_code;
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
        code == JWRN_NOT_SEQUENTIAL)
        return;
    size_t count = (unsigned)codec->err->msg_parm.i[0];
    if (code != JWRN_EXTRANEOUS_DATA ||
        (count > MAX_STRAY_BYTES &&
         !is_padding(errors->data, ((j_decompress_ptr)codec)->src->next_input_byte, count)))
        on_error(codec);
}

static struct jpeg_error_mgr *catch_errors(struct errors *errors)
{
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = on_error;
    errors->manager.emit_message = on_message;
    return &errors->manager;
}

static bool decompress(struct jpeg_decompress_struct *jpeg, struct errors *errors,
                       const struct image *image)
{
    if (setjmp(errors->exit))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, errors->data.data, errors->data.size);
    jpeg_read_header(jpeg, TRUE);
    jpeg_start_decompress(jpeg);
    if ((int)jpeg->output_width != image->width || (int)jpeg->output_height != image->height ||
        jpeg->output_components != image->channels)
        return fail(errors->err, ERR_INVALID_ARGUMENT, "the JPEG's header contradicts itself");
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[16];
        JDIMENSION count = MIN(COUNT_OF(rows), jpeg->output_height - jpeg->output_scanline);
        for (JDIMENSION i = 0; i < count; i++)
            rows[i] = image_pixel(image, 0, (int)(jpeg->output_scanline + i));
        jpeg_read_scanlines(jpeg, rows, count);
    }
    jpeg_finish_decompress(jpeg);
    return true;
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    int width = (int)header->width, height = (int)header->height, components = header->components;
    struct image image;
    if (!image_create(pool, width, height, components, &image, err))
        return false;
    struct errors errors = {.err = err, .data = data};
    struct jpeg_decompress_struct jpeg = {.err = catch_errors(&errors)};
    bool ok = decompress(&jpeg, &errors, &image);
    jpeg_destroy_decompress(&jpeg);
    if (ok && components == 4)
        cmyk_to_rgb_in_place(image.pixels, (size_t)width * (size_t)height, header->inverted);
    *raster = raster_of_pixels(image.pixels, width, height, MIN(components, 3));
    return ok;
}

const struct codec codec_jpeg = {read_header, decode};

static bool compress(struct jpeg_compress_struct *jpeg, struct errors *errors,
                     const struct image *image, FILE *file)
{
    if (setjmp(errors->exit))
        return false;
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, file);
    jpeg->image_width = (JDIMENSION)image->width;
    jpeg->image_height = (JDIMENSION)image->height;
    jpeg->input_components = image->channels;
    jpeg->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, WRITE_QUALITY, TRUE);
    /* Full chroma keeps thin coloured lines and letters sharp. */
    jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(jpeg, TRUE);
    jpeg_write_marker(jpeg, JPEG_COM, (const JOCTET *)IMAGE_MARK, sizeof IMAGE_MARK - 1);
    for (int y = 0; y < image->height; y++)
        jpeg_write_scanlines(jpeg, &(JSAMPROW){image_pixel(image, 0, y)}, 1);
    jpeg_finish_compress(jpeg);
    return true;
}

bool image_encode_jpeg(const struct image *image, struct buffer *out, struct error *err)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);
    if (!file)
        return error_no_memory(err, image_row_bytes(image)), false;
    struct errors errors = {.err = err};
    struct jpeg_compress_struct jpeg = {.err = catch_errors(&errors)};
    bool ok = compress(&jpeg, &errors, image, file);
    jpeg_destroy_compress(&jpeg);
    out->failed |= fclose(file) != 0;
    buffer_append(out, bytes, size);
    free(bytes);
    return ok && buffer_check(out, err);
}
