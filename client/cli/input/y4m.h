/* YUV4MPEG2, as ffmpeg and GStreamer write it: a line that describes the frames, and one before
 * each. */
#pragma once

#include "engine/image/picture.h"

#define Y4M_SIGNATURE "YUV4MPEG2 "

enum { Y4M_MAX_LINE = 1024 };

struct y4m {
    struct picture frame; /* i420 or gray, without data */
    int x_shift, y_shift; /* of the chroma in the file */
};

/* `line` is the first, without its newline. Y4M does not state the matrix. */
bool y4m_read_header(struct bytes line, struct y4m *y4m, struct error *err);

/* Of a frame in the file, without its line. */
uint64_t y4m_frame_bytes(const struct y4m *y4m);

/* Thins finer chroma to I420's, in place. Returns the frame's bytes. */
struct bytes y4m_to_frame(const struct y4m *y4m, uint8_t *data);
