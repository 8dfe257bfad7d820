/*
 * JPEG through TurboJPEG, from release 1.5 on. The header is read here, because the library's
 * header call gives neither the orientation nor the number of scans, and refuses rare subsamplings
 * that it can decode. Pictures are decoded at full size: scaling in the DCT would change a
 * network's answers.
 */
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

#include "engine/image/codec.h"
#include "engine/image/jpeg_markers.h"

enum { MARKER_EXIF = 0xe1, MARKER_ADOBE = 0xee, WRITE_QUALITY = 92 };

enum { MAX_STRAY_BYTES = 16, MAX_VIDEO_PIXELS = 4096 * 2160 };

/* This flag came in release 2.0, along with an error text for each handle. */
#ifdef TJFLAG_STOPONWARNING
enum { STOP_AT_WARNING = TJFLAG_STOPONWARNING };
#define library_error(handle) tjGetErrorStr2(handle)
#else
enum { STOP_AT_WARNING = 0 };
#define library_error(handle) "its data is damaged" /* the library's text is shared by threads */
#endif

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

/* Whether `count` bytes of one value stand anywhere before that marker. */
static bool is_padded(struct bytes data, size_t count, unsigned long marker)
{
    size_t run = 1;
    for (size_t i = 1; i + 1 < data.size; i++) {
        if (run >= count && data.data[i] == 0xff && data.data[i + 1] == marker)
            return true;
        run = data.data[i] == data.data[i - 1] ? run + 1 : 1;
    }
    return false;
}

/*
 * Webcams pad their data and some phones fill header fields wrongly, with no harm to the pixels.
 * Many bytes left over that are not padding mean that damage made the decoder finish early.
 */
static bool is_harmless(const char *warning, struct bytes data)
{
    static const char corrupt[] = "Corrupt JPEG data: ",
                      stray[] = " extraneous bytes before marker ";
    if (strncmp(warning, corrupt, strlen(corrupt)) != 0)
        return strstr(warning, "unknown JFIF revision") ||
               strstr(warning, "Unknown Adobe color transform") ||
               strstr(warning, "Invalid SOS parameters for sequential");
    char *rest;
    size_t count = strtoul(warning + strlen(corrupt), &rest, 10);
    return strncmp(rest, stray, strlen(stray)) == 0 &&
           (count <= MAX_STRAY_BYTES ||
            is_padded(data, count, strtoul(rest + strlen(stray), NULL, 16)));
}

/*
 * After a warning the library fails but finishes the picture, unless it is told to stop. A large
 * picture is tried that way first, so that a few damaged bytes cannot cost seconds.
 */
static bool decompress(tjhandle handle, struct bytes data, const struct image *image)
{
    int format = image->channels == 1 ? TJPF_GRAY : image->channels == 3 ? TJPF_RGB : TJPF_CMYK;
    int stop = (int64_t)image->width * image->height > MAX_VIDEO_PIXELS ? STOP_AT_WARNING : 0;
    for (;; stop = 0) {
        if (tjDecompress2(handle, data.data, data.size, image->pixels, image->width, 0,
                          image->height, format, TJFLAG_ACCURATEDCT | stop) == 0)
            return true;
        if (!is_harmless(library_error(handle), data))
            return false;
        if (!stop)
            return true;
    }
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    int width = (int)header->width, height = (int)header->height, components = header->components;
    struct image image;
    if (!image_create(pool, width, height, components, &image, err))
        return false;
    /* A handle that has seen a bad file may refuse good ones, so each picture gets a new one. */
    tjhandle handle = tjInitDecompress();
    if (!handle)
        return error_no_memory(err, data.size), false;
    bool ok = decompress(handle, data, &image);
    if (!ok && strcasestr(library_error(handle), "memory"))
        error_no_memory(err,
                        (uint64_t)width * (uint64_t)height * (uint64_t)header->bytes_per_pixel);
    else if (!ok)
        error_set(err, ERR_INVALID_ARGUMENT, "cannot decode the JPEG: %s", library_error(handle));
    tjDestroy(handle);
    if (ok && components == 4)
        cmyk_to_rgb_in_place(image.pixels, (size_t)width * (size_t)height, header->inverted);
    *raster = raster_of_pixels(image.pixels, width, height, MIN(components, 3));
    return ok;
}

const struct codec codec_jpeg = {read_header, decode};

bool image_encode_jpeg(const struct image *image, struct buffer *out, struct error *err)
{
    tjhandle handle = tjInitCompress();
    if (!handle)
        return error_no_memory(err, image_row_bytes(image)), false;
    bool grey = image->channels == 1;
    unsigned char *file = NULL;
    unsigned long size = 0;
    /* Full chroma keeps thin coloured lines and letters sharp. */
    bool ok = tjCompress2(handle, image->pixels, image->width, 0, image->height,
                          grey ? TJPF_GRAY : TJPF_RGB, &file, &size,
                          grey ? TJSAMP_GRAY : TJSAMP_444, WRITE_QUALITY, 0) == 0;
    if (ok)
        buffer_append(out, file, size);
    else
        error_set(err, ERR_INTERNAL, "cannot encode a JPEG: %s", library_error(handle));
    tjFree(file);
    tjDestroy(handle);
    return ok && buffer_check(out, err);
}
