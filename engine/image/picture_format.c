/* The names of picture formats, and telling a file's by its first bytes. */
#include <string.h>
#include <strings.h>

#include "engine/image/picture.h"

static const struct {
    const char *name, *other_name;
} formats[PICTURE_FORMAT_COUNT] = {
    [PICTURE_JPEG] = {"jpeg", "jpg"},     [PICTURE_PNG] = {"png", "png"},
    [PICTURE_PNM] = {"pnm", "ppm"},       [PICTURE_NV12] = {"nv12", "nv12"},
    [PICTURE_NV21] = {"nv21", "nv21"},    [PICTURE_I420] = {"i420", "yuv420p"},
    [PICTURE_YUYV] = {"yuyv", "yuyv422"}, [PICTURE_UYVY] = {"uyvy", "uyvy422"},
    [PICTURE_BGR] = {"bgr", "bgr24"},     [PICTURE_RGB] = {"rgb", "rgb24"},
    [PICTURE_GRAY] = {"gray", "grey"},
};

const char *picture_format_name(enum picture_format format)
{
    return formats[format].name;
}

bool picture_format_named(const char *name, enum picture_format *format, struct error *err)
{
    for (*format = 0; *format < PICTURE_FORMAT_COUNT; ++*format)
        if (strcasecmp(name, formats[*format].name) == 0 ||
            strcasecmp(name, formats[*format].other_name) == 0)
            return true;
    return fail(err, ERR_INVALID_ARGUMENT,
                "unknown format '%.40s'; pictures are jpeg, png, pnm, nv12, nv21, i420, yuyv, "
                "uyvy, bgr, rgb or gray",
                name);
}

bool yuv_colour_named(const char *matrix, const char *range, struct yuv_colour *colour,
                      struct error *err)
{
    colour->matrix = matrix && strcasecmp(matrix, "bt709") == 0 ? YUV_BT709 : YUV_BT601;
    colour->full_range = range && strcasecmp(range, "full") == 0;
    if (matrix && colour->matrix == YUV_BT601 && strcasecmp(matrix, "bt601") != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "unknown matrix '%.40s'; use bt601 or bt709",
                    matrix);
    if (range && !colour->full_range && strcasecmp(range, "limited") != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "unknown range '%.40s'; use limited or full", range);
    return true;
}

static bool has_magic(struct bytes data, size_t at, const char *magic)
{
    return data.size >= at + strlen(magic) && memcmp(data.data + at, magic, strlen(magic)) == 0;
}

const char *picture_foreign_format(struct bytes data)
{
    static const struct {
        size_t at;
        const char *magic, *name;
    } known[] = {
        {0, "GIF8", "a GIF"},
        {0, "BM", "a BMP"},
        {8, "WEBP", "a WebP picture"},
        {0, "II*", "a TIFF"},
        {4, "ftyphei", "a HEIC picture"},
        {4, "ftypavif", "an AVIF picture"},
        {4, "ftyp", "a video"},
        {8, "AVI ", "a video"},
        {0, "%PDF", "a PDF"},
        {0, "<", "a web page or SVG"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (has_magic(data, known[i].at, known[i].magic))
            return known[i].name;
    return NULL;
}

bool picture_identify(struct bytes data, struct picture *picture, struct error *err)
{
    static const struct {
        const char *magic;
        enum picture_format format;
    } known[] = {{"\xff\xd8", PICTURE_JPEG}, {"\x89PNG", PICTURE_PNG}, {"P2", PICTURE_PNM},
                 {"P3", PICTURE_PNM},        {"P5", PICTURE_PNM},      {"P6", PICTURE_PNM}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (has_magic(data, 0, known[i].magic)) {
            *picture = (struct picture){known[i].format, data};
            return true;
        }
    }
    const char *foreign = picture_foreign_format(data);
    if (foreign)
        return fail(err, ERR_INVALID_ARGUMENT, "this is %s; convert it to JPEG or PNG", foreign);
    if (data.size == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the picture is empty");
    return fail(err, ERR_INVALID_ARGUMENT,
                "these %zu bytes are not a JPEG, PNG, PPM or PGM picture", data.size);
}
