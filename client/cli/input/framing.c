#include "client/cli/input/framing.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* The second name of each is ffmpeg's, and the third GStreamer's. */
static const struct format_row {
    const char *names[3];
    struct framing framing;
} formats[] = {
    {{"auto"}, {FRAMING_AUTO}},
    {{"raw"}, {FRAMING_RAW}},
    {{"mjpeg", "mpjpeg", "jpeg"}, {FRAMING_MJPEG}},
    {{"y4m", "yuv4mpegpipe"}, {FRAMING_Y4M}},
    {{"nv12"}, {FRAMING_CAMERA, {PICTURE_NV12}}},
    {{"nv21"}, {FRAMING_CAMERA, {PICTURE_NV21}}},
    {{"i420", "yuv420p"}, {FRAMING_CAMERA, {PICTURE_I420}}},
    {{"yuyv", "yuyv422", "yuy2"}, {FRAMING_CAMERA, {PICTURE_YUYV}}},
    {{"uyvy", "uyvy422"}, {FRAMING_CAMERA, {PICTURE_UYVY}}},
    {{"bgr", "bgr24"}, {FRAMING_CAMERA, {PICTURE_BGR}}},
    {{"rgb", "rgb24"}, {FRAMING_CAMERA, {PICTURE_RGB}}},
    {{"gray", "grey", "gray8"}, {FRAMING_CAMERA, {PICTURE_GRAY}}},
};

static bool find_format(const char *name, struct framing *framing, struct error *err)
{
    for (const struct format_row *row = formats; row < formats + COUNT_OF(formats); row++) {
        for (size_t i = 0; i < COUNT_OF(row->names) && row->names[i]; i++) {
            if (strcasecmp(row->names[i], name) == 0) {
                *framing = row->framing;
                return true;
            }
        }
    }
    return fail(err, ERR_INVALID_ARGUMENT,
                "--format: '%.40s' is not a choice; use y4m, mjpeg, raw, nv12, nv21, i420, "
                "yuyv, uyvy, bgr, rgb or gray",
                name);
}

bool framing_parse_size(const char *size, int64_t *width, int64_t *height, struct error *err)
{
    char width_text[16];
    size_t length = strcspn(size, "xX");
    if (!size[length] || length >= sizeof width_text)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "--size: '%.40s' is no size; write it as 480x200, width first", size);
    snprintf(width_text, sizeof width_text, "%.*s", (int)length, size);
    return (text_to_int(width_text, 1, IMAGE_MAX_SIDE, width, err) &&
            text_to_int(size + length + 1, 1, IMAGE_MAX_SIDE, height, err)) ||
           fail_within(err, "--size");
}

bool framing_parse(const struct framing_options *options, struct framing *framing,
                   struct error *err)
{
    if (!find_format(options->format ? options->format : "auto", framing, err) ||
        !yuv_colour_named(options->matrix, options->range, &framing->frame.colour, err))
        return false;
    framing->frame.layout.strides[0] = options->stride;
    if (framing->kind != FRAMING_CAMERA)
        return (!options->size && !options->stride) ||
               fail(err, ERR_INVALID_ARGUMENT,
                    "%s goes with the --format of a camera's bare frames, such as nv12",
                    options->size ? "--size" : "--stride");
    if (!options->size)
        return fail(err, ERR_INVALID_ARGUMENT, "--format %s needs --size WIDTHxHEIGHT",
                    options->format);
    return framing_parse_size(options->size, &framing->frame.width, &framing->frame.height, err);
}

/* A planar frame is as long as an unpadded one that is as wide as its stride. */
uint64_t framing_frame_bytes(const struct picture *frame)
{
    int64_t stride = frame->layout.strides[0];
    bool is_planar = frame->format >= PICTURE_NV12 && frame->format <= PICTURE_I420;
    if (stride && !is_planar)
        return (uint64_t)(stride * frame->height);
    return picture_frame_bytes(frame->format, (int)(stride ? stride : frame->width),
                               (int)frame->height);
}

size_t framing_raw_bytes(const char *path, int64_t size, size_t whole, size_t used)
{
    if (!used || size < 0)
        return whole;
    FILE *file = (uint64_t)size % whole == 0 ? fopen(path, "rbe") : NULL;
    if (!file)
        return used;
    bool is_padded = fseek(file, (long)used, SEEK_SET) == 0;
    for (size_t i = used; is_padded && i < whole; i++)
        is_padded = getc(file) == 0;
    fclose(file);
    return is_padded ? whole : used;
}
