/* Splitting a stream of JPEGs, as ffmpeg, GStreamer and HTTP cameras write it, or cat of photos. */
#pragma once

#include "client/pictures/jpeg_attachments.h"

/* A zeroed one is at the start of a stream. */
struct mjpeg_splitter {
    struct jpeg_attachments expected; /* by the last picture */
    size_t scanned;                   /* bytes of the unfinished picture that hold no end */
    bool has_begun;
    bool in_video;
    uint32_t box_left; /* bytes of the video's present box */
};

/*
 * Looks for the first whole JPEG in the bytes read so far, and returns how many of them the caller
 * must drop once it has used `picture`. That is empty if more bytes are needed. Whatever lies
 * between pictures is skipped, and so are the pictures and the video that a photo has attached. A
 * picture that the next one cuts short is returned as it is, so that it fails to decode and the
 * frames keep their numbers.
 */
size_t mjpeg_next(struct mjpeg_splitter *splitter, struct bytes stream, struct bytes *picture);
