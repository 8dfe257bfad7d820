/* --format and --size. */
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "client/cli/input/input_reader.h"

/* The second name of each is ffmpeg's, and the third GStreamer's. */
static const struct format_row {
    const char *names[3];
    struct framing framing;
} formats[] = {
    {{"auto"}, {FRAMING_AUTO}},
    {{"raw"}, {FRAMING_RAW}},
    {{"mjpeg", "mpjpeg", "jpeg"}, {FRAMING_MJPEG}},
    {{"nv12"}, {FRAMING_CAMERA, PICTURE_NV12}},
    {{"yuyv", "yuyv422", "yuy2"}, {FRAMING_CAMERA, PICTURE_YUYV}},
    {{"bgr", "bgr24"}, {FRAMING_CAMERA, PICTURE_BGR}},
    {{"rgb", "rgb24"}, {FRAMING_CAMERA, PICTURE_RGB}},
    {{"gray", "grey", "gray8"}, {FRAMING_CAMERA, PICTURE_GRAY}},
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
                "--format: '%.40s' is not a choice; use mjpeg, raw, nv12, yuyv, bgr, rgb or gray",
                name);
}

static bool parse_size(const char *size, struct framing *framing, struct error *err)
{
    char width_text[16];
    size_t length = strcspn(size, "xX");
    if (!size[length] || length >= sizeof width_text)
        return fail(err, ERR_INVALID_ARGUMENT, "--size: '%.40s' is not like 1280x720", size);
    snprintf(width_text, sizeof width_text, "%.*s", (int)length, size);
    int64_t width, height;
    if (!text_to_int(width_text, 1, IMAGE_MAX_SIDE, &width, err) ||
        !text_to_int(size + length + 1, 1, IMAGE_MAX_SIDE, &height, err))
        return fail_within(err, "--size");
    framing->width = (int)width;
    framing->height = (int)height;
    return true;
}

bool framing_parse(const char *format, const char *size, struct framing *framing, struct error *err)
{
    if (!find_format(format ? format : "auto", framing, err))
        return false;
    if (framing->kind != FRAMING_CAMERA)
        return !size || fail(err, ERR_INVALID_ARGUMENT,
                             "--size goes with --format nv12, yuyv, bgr, rgb or gray");
    if (!size)
        return fail(err, ERR_INVALID_ARGUMENT, "--format %s needs --size WIDTHxHEIGHT", format);
    return parse_size(size, framing, err);
}
