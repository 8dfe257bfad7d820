/* How the bytes of a file divide into frames, and the options that say so. */
#pragma once

#include "base/options.h"
#include "engine/image/picture.h"

struct framing {
    enum {
        FRAMING_AUTO,  /* by the file's name and first bytes */
        FRAMING_WHOLE, /* one picture */
        FRAMING_MJPEG,
        FRAMING_Y4M,
        FRAMING_RAW,    /* the network's own input */
        FRAMING_CAMERA, /* bare frames like `frame` */
    } kind;
    struct picture frame; /* without data */
};

/* Any text may be NULL. */
struct framing_options {
    const char *format, *size, *matrix, *range;
    int stride;
};

/* Rows for a command's options, whose values have a struct framing_options named `framing`. */
#define FRAMING_OPTIONS(type)                                                                    \
    {"format", OPTION_TEXT, offsetof(type, framing.format), "FORMAT",                            \
     "what the input holds: y4m; mjpeg; raw for the network's own planes; or with --size nv12, " \
     "nv21, i420, yuyv, uyvy, bgr, rgb or gray (default: told from its name and first bytes)"},  \
        {"size", OPTION_TEXT, offsetof(type, framing.size), "WxH", "of a camera's frames"},      \
        {"stride",                                                                               \
         OPTION_INT,                                                                             \
         offsetof(type, framing.stride),                                                         \
         "BYTES",                                                                                \
         "of a padded row of their first plane",                                                 \
         1,                                                                                      \
         1 << 20},                                                                               \
        {"matrix", OPTION_TEXT, offsetof(type, framing.matrix), "bt601|bt709",                   \
         "of YUV frames (default bt601)"},                                                       \
    {                                                                                            \
        "color-range", OPTION_TEXT, offsetof(type, framing.range), "limited|full",               \
            "of YUV frames (default limited, or as a Y4M file says)"                             \
    }

bool framing_parse(const struct framing_options *options, struct framing *framing,
                   struct error *err);

/* Of one bare frame with its padding. */
uint64_t framing_frame_bytes(const struct picture *frame);

/* The value of --size, such as 480x200. */
bool framing_parse_size(const char *size, int64_t *width, int64_t *height, struct error *err);

/*
 * The bytes of each frame in a .y file of `size` bytes (-1 for a pipe), for a network that takes
 * `whole` and looks at the first `used` (0 for all). TI's MNIST frames leave the unused plane out,
 * but people also pad them with zeros.
 */
size_t framing_raw_bytes(const char *path, int64_t size, size_t whole, size_t used);
