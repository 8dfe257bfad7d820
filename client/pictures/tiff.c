/* A TIFF's first page, through libtiff. */
#include <stdio.h>
#include <string.h>
#include <tiffio.h>

#include "client/pictures/picture_file.h"

struct memory_file {
    struct bytes data;
    uint64_t at;
    struct error *err;
};

static tmsize_t read_bytes(thandle_t handle, void *into, tmsize_t wanted)
{
    struct memory_file *file = handle;
    uint64_t from = MIN(file->at, file->data.size);
    size_t size = (size_t)MIN((uint64_t)wanted, file->data.size - from);
    memcpy(into, file->data.data + from, size);
    file->at += size;
    return (tmsize_t)size;
}

static toff_t size_of(thandle_t handle)
{
    return ((struct memory_file *)handle)->data.size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    struct memory_file *file = handle;
    return file->at = offset + (whence == SEEK_CUR   ? file->at
                                : whence == SEEK_END ? size_of(file)
                                                     : 0);
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

static int on_error(TIFF *tiff, void *err, const char *module, const char *format,
                    va_list arguments)
{
    (void)tiff, (void)module;
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    error_set(err, ERR_INVALID_ARGUMENT, "cannot decode the TIFF (%s); save it as PNG", text);
    return 1;
}

static TIFF *open_tiff(struct memory_file *file, struct error *ignored_warning)
{
    error_set(file->err, ERR_INVALID_ARGUMENT, "cannot decode the TIFF; save it as PNG");
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, file->err);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_error, ignored_warning);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, 4 * (tmsize_t)PICTURE_DEFAULT_MAX_PIXELS);
    TIFF *tiff = TIFFClientOpenExt("TIFF", "r", file, read_bytes, read_bytes, seek, close_nothing,
                                   size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    struct memory_file file = {data, .err = err};
    struct error warning;
    TIFF *tiff = open_tiff(&file, &warning);
    if (!tiff)
        return false;
    uint32_t width = 0, height = 0;
    uint16_t orientation = ORIENTATION_TOPLEFT;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff, TIFFTAG_ORIENTATION, &orientation);
    TIFFClose(tiff);
    *header = (struct picture_header){width, height, CLAMP(orientation, 1, 8)};
    return true;
}

/* Alpha is dropped, as in a PNG. libtiff would first multiply by it, unless told that is done. */
static void keep_colours(TIFF *tiff)
{
    uint16_t count = 0, *kinds = NULL;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count == 1 &&
        kinds[0] == EXTRASAMPLE_UNASSALPHA)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){EXTRASAMPLE_ASSOCALPHA});
}

/* Asking for the file's own orientation leaves the rows as stored; the caller turns them. */
static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    uint32_t width = (uint32_t)header->width, height = (uint32_t)header->height;
    uint32_t *pixels = POOL_NEW(pool, uint32_t, (uint64_t)width * height, err);
    struct memory_file file = {data, .err = err};
    struct error warning;
    TIFF *tiff = pixels ? open_tiff(&file, &warning) : NULL;
    if (!tiff)
        return false;
    keep_colours(tiff);
    bool ok = TIFFReadRGBAImageOriented(tiff, width, height, pixels, header->orientation, 1);
    TIFFClose(tiff);
    *raster = raster_of_pixels((const uint8_t *)pixels, (int)width, (int)height, 4);
    raster->channels = 3;
    return ok;
}

const struct codec codec_tiff = {read_header, decode};
